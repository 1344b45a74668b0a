//! Makes a copy of an index in which one field has fewer dimensions.

mod rebuild;
mod terms;

use std::path::Path;

use nostos_engine::{DenseVector, Field, FieldKind, Mapping, Projection, Similarity, Snapshot};
use nostos_reduction::{Matrix, Method, Metric, Reduction, Row};

use crate::location::Reader;
use crate::{Error, Location, Observer, Progress, Result};
use terms::Vocabulary;

/// The rows beyond this are kept in a temporary file.
const MATRIX_BYTES: usize = 256 << 20;

/// Each method, after its name.
pub const METHODS: [(&str, Method); 5] = [
    ("qr", Method::Qr),
    ("svd", Method::Svd),
    ("cov", Method::Cov),
    ("nmf", Method::Nmf),
    ("cluster", Method::Cluster),
];

/// What to reduce, and how.
pub struct ReduceOptions<'a> {
    /// A `dense_vector` or a text field.
    pub field: &'a str,
    /// A name among [`METHODS`].
    pub method: &'a str,
    /// How many dimensions are left.
    pub dims: usize,
    /// How many threads build the new index.
    pub threads: usize,
    /// Where progress goes.
    pub observer: &'a dyn Observer,
}

/// What a reduction made.
#[derive(Debug)]
#[non_exhaustive]
pub struct Reduced {
    /// The documents of the new index.
    pub documents: u64,
    /// The size of its segment and its projection.
    pub bytes: u64,
    /// The dimensions that the field had, or the terms that were used.
    pub from_dims: usize,
    /// Whether the field is text.
    pub is_text: bool,
    /// How well the projection serves.
    pub reduction: Reduction,
}

/// Builds in `folder` a fully merged copy of `source`, with a projection for one field.
///
/// After an error, `folder` is as it was.
pub fn reduce(source: &Location, folder: &Path, options: &ReduceOptions) -> Result<Reduced> {
    let &ReduceOptions { field: name, dims, observer, .. } = options;
    let method = METHODS.iter().find(|(known, _)| *known == options.method);
    let &(_, method) = method.ok_or_else(|| Error::Argument("the method is not known".into()))?;
    // Making a builder finds an occupied or unwritable folder before any work is done.
    drop(rebuild::builder(folder, Mapping::default(), 1)?);
    let absolute = std::path::absolute(folder).map_err(Error::input(folder))?;
    let scratch = absolute.ancestors().find(|path| path.is_dir()).unwrap_or(&absolute);
    check(&source.mapping()?, name, dims)?;
    let index = match source.reader()? {
        Reader::Folder(index) => *index,
        Reader::Url(daemon) if daemon.is_reduced()? => {
            let reason = "the index is reduced already, and a daemon sends no projection";
            return Err(Error::Argument(format!("{reason}; give the original, or a folder")));
        }
        Reader::Url(_) => rebuild::download(source, scratch, options)?,
    };
    let field = check(index.mapping(), name, dims)?;

    let (matrix, metric, vocabulary) = match &field.dense {
        Some(dense) => vectors(&index, dense, scratch, options).map(|(all, by)| (all, by, None))?,
        None => {
            let vocabulary = Vocabulary::new(&index, name, dims)?;
            (vocabulary.matrix(&index, scratch, options)?, Metric::Cosine, Some(vocabulary))
        }
    };
    let watch = |stage, done| observer.is_to_go_on(stage, done);
    let reduction = nostos_reduction::reduce(&matrix, method, dims, metric, &watch)?;
    let from_dims = matrix.width();
    drop(matrix);
    let projection = match vocabulary {
        Some(vocabulary) => vocabulary.projection(options.method, dims, &reduction.basis)?,
        None => Projection::new(options.method, dims, &reduction.basis, &[])?,
    };
    let mapping = index.mapping().with_projection(name, projection)?;
    let documents = rebuild::copy(&index, folder, mapping, options)?;
    let sizes =
        folder.read_dir().and_then(|files| files.map(|file| Ok(file?.metadata()?.len())).sum());
    let (bytes, is_text) = (sizes.map_err(Error::input(folder))?, field.kind == FieldKind::Text);
    Ok(Reduced { documents, bytes, from_dims, is_text, reduction })
}

fn check<'m>(mapping: &'m Mapping, name: &str, dims: usize) -> Result<&'m Field> {
    let is_fit = |field: &Field| matches!(field.kind, FieldKind::Text | FieldKind::DenseVector);
    let problem = match mapping.field(name).filter(|field| is_fit(field)) {
        None => {
            let names = mapping.fields().filter(|(_, field)| is_fit(field)).map(|(name, _)| name);
            let names = names.collect::<Vec<_>>().join(", ");
            format!("the index has no text or dense_vector field {name:?}; it has [{names:.400}]")
        }
        Some(field) if field.projection().is_some() => {
            format!("field {name:?} is reduced already; reduce the original index")
        }
        Some(_) if !mapping.stores_source() => {
            "the index keeps no sources, so its documents cannot be copied".to_owned()
        }
        Some(_) if dims > DenseVector::MAX_DIMS => {
            format!("a vector has at most {} dimensions", DenseVector::MAX_DIMS)
        }
        Some(field) => return Ok(field),
    };
    Err(Error::Argument(problem))
}

/// A field's vectors. Where only their angles count, each gets the length 1.
fn vectors(
    index: &Snapshot,
    dense: &DenseVector,
    scratch: &Path,
    options: &ReduceOptions,
) -> Result<(Matrix, Metric)> {
    let metric = match dense.similarity {
        Similarity::Cosine | Similarity::DotProduct => Metric::Cosine,
        Similarity::MaxInnerProduct => Metric::InnerProduct,
        Similarity::L2Norm => Metric::Distance,
    };
    let (mut matrix, mut row) =
        (Matrix::new(dense.dims.unwrap_or(0), MATRIX_BYTES, scratch), vec![]);
    let mut counter = Counter::new("reading", index, options.observer);
    index.for_each_vector(options.field, |_, vector| {
        vector.clone_into(&mut row);
        if metric == Metric::Cosine {
            nostos_reduction::normalise(&mut row);
        }
        matrix.push(Row::dense(&row))?;
        counter.count()
    })?;
    Ok((matrix, metric))
}

/// Reports how far a pass over an index has come, and notices an interrupt.
struct Counter<'a> {
    stage: &'static str,
    observer: &'a dyn Observer,
    done: u64,
    total: u64,
}

impl<'a> Counter<'a> {
    fn new(stage: &'static str, index: &Snapshot, observer: &'a dyn Observer) -> Self {
        Self { stage, observer, done: 0, total: index.len() }
    }

    fn count(&mut self) -> Result<()> {
        self.done += 1;
        let share = self.done as f64 / self.total as f64;
        let goes_on = self.done % 256 != 1 || self.observer.is_to_go_on(self.stage, share);
        if goes_on { Ok(()) } else { Err(Error::Interrupted) }
    }
}

impl dyn Observer + '_ {
    fn is_to_go_on(&self, stage: &'static str, done: f64) -> bool {
        self.progress(Progress::Reducing { stage, done });
        !self.is_interrupted()
    }
}

impl From<nostos_reduction::Error> for Error {
    fn from(error: nostos_reduction::Error) -> Self {
        match error {
            nostos_reduction::Error::Cancelled => Self::Interrupted,
            error => Self::Argument(error.to_string()),
        }
    }
}
