//! What a user can say about the inputs, where they do not speak for themselves.

use clap::{Args, ValueEnum};
use encoding_rs::Encoding;
use glob::Pattern;

/// How inputs are read. By default, all of it is found out from the inputs.
#[derive(Args, Clone, Debug, Default)]
#[command(next_help_heading = "Reading")]
pub struct Reading {
    /// The format of every input [default: by extension, or else by content]
    #[arg(long)]
    pub format: Option<Format>,
    /// The encoding of files without a byte-order mark, such as windows-1252 [default: utf-8]
    #[arg(long, value_name = "NAME", value_parser = encoding)]
    pub encoding: Option<&'static Encoding>,
    /// In folders, leave out the files and folders with this name or relative path
    #[arg(long, value_name = "GLOB")]
    pub exclude: Vec<Pattern>,
    /// What separates the cells of a table: one character, or "tab"
    #[arg(long, value_name = "CHAR", value_parser = delimiter)]
    pub delimiter: Option<u8>,
    /// What a quote at the start of a table's cell means
    #[arg(long, value_name = "MEANING")]
    pub quotes: Option<Quotes>,
    /// The line that a table's header is on
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    pub header_line: Option<u64>,
    /// The names of the columns, for a table without a header or in place of --header-line's
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    pub columns: Vec<String>,
    /// Columns to keep as text, however they look
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    pub text: Vec<String>,
    /// The decimal mark of a table's numbers
    #[arg(long, value_name = "MARK")]
    pub decimal: Option<Decimal>,
    /// The order of day and month in a table's dates
    #[arg(long, value_name = "ORDER")]
    pub dates: Option<DateOrder>,
    /// The field for the rows of .npy and .fvecs [default: the only dense_vector, or "vector"]
    #[arg(long, value_name = "F")]
    pub vector_field: Option<String>,
    /// The id of the first row of .npy and .fvecs, from which the others count up [default: 0]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(..1 << 62))]
    pub first_id: Option<u64>,
}

/// The format of an input.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Format {
    /// One JSON object on each line.
    Jsonl,
    /// An array of objects, or objects one after another.
    Json,
    /// A table.
    Csv,
    /// A table with tabs.
    Tsv,
    /// A web page.
    Html,
    /// A page, which may have front matter.
    Markdown,
    /// A page of plain text.
    Text,
    /// TREC documents.
    Trec,
    /// A NumPy array, with a vector in each row.
    Npy,
    /// Vectors of 32-bit floats, each after its length.
    Fvecs,
}

/// What a quote at the start of a cell means.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Quotes {
    /// It encloses the cell, which may then have delimiters and line ends.
    Enclose,
    /// It is text, and each line is a row.
    Text,
}

/// What sets off a number's fraction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Decimal {
    /// 1,234.5
    Point,
    /// 1.234,5
    Comma,
}

/// How to read a date that ends in its year.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum DateOrder {
    /// 31/01/2024
    Dmy,
    /// 01/31/2024
    Mdy,
}

pub(crate) fn encoding(label: &str) -> Result<&'static Encoding, &'static str> {
    Encoding::for_label_no_replacement(label.as_bytes())
        .ok_or("known encodings include utf-8, utf-16le, windows-1252, shift_jis and gbk")
}

fn delimiter(text: &str) -> Result<u8, &'static str> {
    match text.as_bytes() {
        b"tab" | b"\\t" => Ok(b'\t'),
        &[byte] if !b"\"\r\n".contains(&byte) => Ok(byte),
        _ => Err("it has to be one ASCII character other than a quote or a line end"),
    }
}
