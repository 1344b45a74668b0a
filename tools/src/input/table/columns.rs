//! A table's columns, and how a row becomes a document.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use nostos_engine::{Error, FieldKind, Result};

use super::kind::{Cell, Kind, is_missing};
use super::layout::SampleRow;
use super::rows::cells;
use crate::Options;
use crate::input::json::{push_comma, push_key};
use crate::input::{Decimal, NAME_ENCODING};

struct Column {
    /// Empty if the column has no name, and must have no values.
    name: String,
    /// The name as the start of a JSON member.
    key: Vec<u8>,
    kind: Kind,
    /// Whether the user has been told of a cell that is not of the kind.
    has_misfit: AtomicBool,
}

pub(crate) struct Columns {
    columns: Vec<Column>,
    /// How many cells a row needs: up to the last column with a name.
    needed: usize,
    /// The column that is called `id` in another case.
    id: Option<usize>,
    /// Whether the user has been told of a row of totals.
    has_total: AtomicBool,
}

impl Columns {
    /// Judges each column by `rows`, and tells `note` what may surprise.
    pub(super) fn new(
        names: &[String],
        rows: &[SampleRow],
        delimiter: u8,
        options: &Options,
        note: &dyn Fn(u64, String),
    ) -> io::Result<Self> {
        let (names, reading) = (respell(names, options), &options.reading);
        let needed = names.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1);
        let rows: Vec<_> = rows.iter().filter(|row| is_regular(row, &names, needed)).collect();
        let cells_of = |column: usize| -> Vec<Cell> {
            let rows = if column < needed { &rows[..] } else { &[] };
            let cells = rows.iter().map(|row| (row.line, &*row.cells[column]));
            cells.filter(|(_, cell)| !cell.is_empty()).collect()
        };
        let given = [Kind::Number(reading.decimal), Kind::Date(reading.dates)];
        let judge = |(column, name): (usize, &String)| {
            if is_text(name, options) {
                return Kind::Text;
            }
            let cells = cells_of(column);
            let (kind, misfit) = Kind::of(&cells, given);
            let has_commas = kind == Kind::Number(Some(Decimal::Comma)) && kind != given[0];
            if let Some((line, cell)) = misfit {
                note(line, format!("column {name:?} is read as text, because of \"{cell:.40}\""));
            } else if has_commas && delimiter == b',' {
                let advice = "if they are lists, give --text";
                note(cells[0].0, format!("column {name:?} is read with decimal commas; {advice}"));
            } else if let Some(doubt) = doubt(name, kind, &cells) {
                note(cells[0].0, format!("column {name:?} {doubt}"));
            }
            kind
        };
        let kinds: Vec<_> = names.iter().enumerate().map(judge).collect();
        let mut columns = Vec::new();
        for (column, (name, kind)) in names.iter().zip(&kinds).enumerate() {
            let (cells, mut key) = (cells_of(column), Vec::new());
            let kind = settle(*kind, &kinds, &cells, delimiter);
            if let Some((line, problem)) =
                cells.iter().find_map(|(line, cell)| Some((line, kind.read(cell).err()?)))
            {
                let advice = "or --text to keep the column as it is";
                return Err(io::Error::other(format!(
                    "line {line}: column {name:?}: {problem}, {advice}"
                )));
            }
            push_key(&mut key, name);
            columns.push(Column { name: name.clone(), key, kind, has_misfit: false.into() });
        }
        let id = names.iter().position(|name| name.eq_ignore_ascii_case("id"));
        Ok(Self { columns, needed, id, has_total: false.into() })
    }

    /// Writes the members of a row, and returns its id.
    pub(in crate::input) fn write<'a>(
        &self,
        row: &'a [u8],
        json: &mut Vec<u8>,
        note: impl Fn(String),
    ) -> Result<Option<&'a str>> {
        let (mut count, mut id) = (0, None);
        for (index, cell) in cells(row).enumerate() {
            count += 1;
            let Some(column) = self.columns.get(index).filter(|column| !column.name.is_empty())
            else {
                cell.is_empty().then_some(()).ok_or_else(|| self.wrong_width(row, index))?;
                continue;
            };
            let refuse =
                |problem| Error::InvalidDocument(format!("column {:?}: {problem}", column.name));
            let cell = simdutf8::basic::from_utf8(cell);
            let cell =
                cell.map_err(|_| refuse(format!("this is not UTF-8; {NAME_ENCODING}")))?.trim();
            if cell.is_empty() || (column.kind != Kind::Text && is_missing(cell)) {
                continue;
            }
            push_comma(json);
            json.extend_from_slice(&column.key);
            if !column.kind.write(cell, json).map_err(refuse)?
                && !column.has_misfit.swap(true, Relaxed)
            {
                let (name, advice) = (&column.name, "give --text to keep all its cells so");
                note(format!(
                    "column {name:?}: \"{cell:.40}\" is unlike the first cells, and is kept as text; {advice}"
                ));
            }
            id = id.or((self.id == Some(index)).then_some(cell));
        }
        if is_total(row) && !self.has_total.swap(true, Relaxed) {
            note("this looks like a row of totals, but is loaded like any other".into());
        }
        if count < self.needed { Err(self.wrong_width(row, count)) } else { Ok(id) }
    }

    #[cold]
    fn wrong_width(&self, row: &[u8], index: usize) -> Error {
        Error::InvalidDocument(match (cells(row).count(), self.columns.len()) {
            (count, width) if count == width => {
                format!("column {} has a value, but no name", index + 1)
            }
            (count, width) => format!("the header has {width} cells, but this row has {count}"),
        })
    }
}

/// Where the cells of a column look like something that they are not read as.
fn doubt(name: &str, kind: Kind, cells: &[Cell]) -> Option<&'static str> {
    let all =
        |test: &dyn Fn(&str) -> bool| !cells.is_empty() && cells.iter().all(|(_, cell)| test(cell));
    let is_amount = |cell: &str| {
        let bare = cell.replace(['$', '€', '£', '¥', '%'], "");
        bare.len() < cell.len() && !matches!(Kind::Number(None).read(bare.trim()), Ok(None))
    };
    // A spreadsheet counts days from 1900. These are the years 1954 to 2091.
    let is_day_count = |cell: &str| cell.parse().is_ok_and(|day: f64| (2e4..7e4).contains(&day));
    match kind {
        Kind::Text if all(&is_amount) => Some("is read as text, because its numbers have units"),
        Kind::Number(_) if name.to_lowercase().contains("date") && all(&is_day_count) => Some(
            "is read as numbers; if they are a spreadsheet's dates, format them as dates there",
        ),
        _ => None,
    }
}

/// Whether a row will load, and is not the header over again.
fn is_regular(row: &SampleRow, names: &[String], needed: usize) -> bool {
    row.cells.len() >= needed
        && row.cells[needed..].iter().all(String::is_empty)
        && !row.cells.iter().zip(names).all(|(cell, name)| cell.eq_ignore_ascii_case(name))
}

fn is_total(row: &[u8]) -> bool {
    let is_label = |first: &[u8]| {
        ["total", "totals", "grand total", "sum"]
            .iter()
            .any(|label| first.eq_ignore_ascii_case(label.as_bytes()))
    };
    cells(row).next().is_some_and(is_label) && cells(row).any(<[u8]>::is_empty)
}

/// The names, in the case that `--id` or the mapping has them in.
fn respell(names: &[String], options: &Options) -> Vec<String> {
    let mut names = names.to_vec();
    let declared = options.mapping.fields().map(|(name, _)| name);
    for wanted in options.id_field.as_deref().into_iter().chain(["_id"]).chain(declared) {
        if !names.iter().any(|name| name == wanted)
            && let Some(name) = names.iter_mut().find(|name| name.eq_ignore_ascii_case(wanted))
        {
            wanted.clone_into(name);
        }
    }
    names
}

/// Whether a column is text, however its cells look.
fn is_text(name: &str, options: &Options) -> bool {
    let stated = options.reading.text.iter().chain(&options.id_field).map(String::as_str);
    let declared = options.mapping.field(name).map(|field| field.kind);
    stated.chain(["id", "_id"]).any(|text| text.eq_ignore_ascii_case(name))
        || matches!(declared, Some(FieldKind::Text | FieldKind::Keyword))
}

/// Gives a column that proves no convention the one that the other columns agree on.
fn settle(kind: Kind, all: &[Kind], cells: &[Cell], delimiter: u8) -> Kind {
    let mut proven = all.iter().filter(|other| {
        matches!(
            (kind, other),
            (Kind::Number(None), Kind::Number(Some(_))) | (Kind::Date(None), Kind::Date(Some(_)))
        )
    });
    match proven.next() {
        Some(first) if proven.all(|other| other == first) => *first,
        // Where commas part the cells, 1.234 is what it is in any program.
        None if kind == Kind::Number(None)
            && delimiter == b','
            && !cells.iter().any(|(_, cell)| cell.contains(',')) =>
        {
            Kind::Number(Some(Decimal::Point))
        }
        _ => kind,
    }
}
