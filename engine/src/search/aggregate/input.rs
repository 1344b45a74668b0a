//! Reads the values of an aggregation's rows, one segment after another.

use super::{Input, Rows};
use crate::kernels::Kernels;
use crate::segment::{Numbers, ValueColumn, Values};
use crate::{Error, FieldKind, Number, Result, Snapshot, Value};

pub(super) struct Reader<'a> {
    pub snapshot: &'a Snapshot,
    pub input: &'a Input,
    pub kind: Option<FieldKind>,
    /// The segment that is being read, and the field's values there.
    pub part: Option<usize>,
    column: Option<&'a ValueColumn>,
    pub numbers: Option<Numbers<'a>>,
    /// The values of the last rows.
    pub values: Values,
}

impl<'a> Reader<'a> {
    pub fn new(snapshot: &'a Snapshot, input: &'a Input, needs_numbers: bool) -> Result<Self> {
        let by_missing = input.missing.as_ref().map(|missing| match missing {
            Value::Number(_) => FieldKind::Number,
            Value::Text(_) => FieldKind::Keyword,
        });
        let kind = snapshot.column_kind(&input.field)?.or(by_missing);
        let has_terms = |kind: Option<FieldKind>| kind.map(FieldKind::has_terms);
        let problem = match has_terms(kind) {
            Some(true) if needs_numbers => {
                "holds keywords, and this aggregation needs numbers or dates"
            }
            own if by_missing.is_some() && own != has_terms(by_missing) => {
                "cannot hold the value for [missing]"
            }
            _ => {
                let (part, column, numbers, values) = Default::default();
                return Ok(Self { snapshot, input, kind, part, column, numbers, values });
            }
        };
        Err(Error::InvalidQuery(format!("field [{}] {problem}", input.field)))
    }

    /// Whether a chunk is in another segment than the one that is being read.
    pub fn leaves(&self, chunk: usize) -> bool {
        self.part != Some(self.snapshot.chunks[chunk].part)
    }

    /// Moves to the segment of a chunk.
    pub fn enter(&mut self, chunk: usize) {
        let segment = self.snapshot.segment_of(chunk);
        self.part = Some(self.snapshot.chunks[chunk].part);
        self.column = segment.column(self.snapshot.column_name(&self.input.field));
        self.numbers = self.column.and_then(|column| column.numbers(&segment.file));
    }

    /// The code of a document without a value, which is one past all others.
    pub fn missing_code(&self) -> u32 {
        self.column.map_or(0, |column| column.codes)
    }

    pub fn read(&mut self, rows: Rows, kernels: &Kernels) -> Result<()> {
        let values = self
            .column
            .and_then(|column| column.chunk(self.snapshot.number_in_segment(rows.chunk)));
        let codes = values
            .map(|values| values.codes(&self.snapshot.segment_of(rows.chunk).file))
            .transpose()?;
        let missing = self.input.missing.as_ref().map(|_| self.missing_code());
        self.values.read(kernels, codes.as_ref(), rows.places, missing);
        Ok(())
    }

    /// The number of a code that was read.
    #[inline]
    pub fn number(&self, code: u32) -> Result<Number> {
        match (&self.numbers, &self.input.missing) {
            (Some(numbers), _) if code < numbers.codes => numbers.get(code),
            (_, Some(Value::Number(missing))) => Ok(*missing),
            _ => {
                let file = &self.snapshot.parts[self.part.unwrap_or(0)].segment.file;
                Err(file.damaged(format!("its field {:?} should hold numbers", self.input.field)))
            }
        }
    }
}
