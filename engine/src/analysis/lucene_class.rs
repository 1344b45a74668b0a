//! The classes that characters had in Unicode 12.1, which Lucene's tokenizer is generated from.

use std::sync::LazyLock;

use regex_syntax::hir::{self, ClassUnicodeRange, HirKind};

use super::class::{self, Class};
use super::table::CharTable;

pub(super) static CLASSES: CharTable<Class> = CharTable::new(classify);

fn classify(c: char) -> Class {
    match c {
        _ if c.is_ascii() => Class::of(c),
        '\u{b8}' | '\u{2e5}'..='\u{2eb}' | '\u{55a}' | '\u{55f}' | '\u{58a}' => Class::Other,
        '\u{a708}'..='\u{a716}' => Class::Other,
        '\u{600}'..='\u{605}' | '\u{6dd}' | '\u{70f}' | '\u{8e2}' => Class::Extend,
        '\u{110bd}' | '\u{110cd}' => Class::Extend,
        '\u{19da}' => Class::Unspaced,
        '\u{fe10}' | '\u{fe14}' => Class::MidDigit,
        '\u{16fe2}' => Class::Other,
        _ => match if is_assigned(c) { Class::of(c) } else { Class::Other } {
            Class::Other if is_pictograph(c) => Class::Pictograph,
            class => class,
        },
    }
}

/// Besides today's pictographs, these are many other symbols and all the room kept for new emoji.
pub(super) fn is_pictograph(c: char) -> bool {
    class::is_pictograph(c)
        || matches!(u32::from(c),
            0x2388 | 0x2605 | 0x2607..=0x2612 | 0x2614..=0x2685 | 0x2690..=0x2705
            | 0x2708..=0x2712 | 0x2763..=0x2767 | 0x1f000..=0x1f0ff | 0x1f10d..=0x1f10f | 0x1f12f
            | 0x1f16c..=0x1f16f | 0x1f1ad..=0x1f1e5 | 0x1f249..=0x1f3fa | 0x1f400..=0x1f53d
            | 0x1f546..=0x1f64f | 0x1f680..=0x1f6ff | 0x1f774..=0x1f77f | 0x1f7d5..=0x1f7ff
            | 0x1f80c..=0x1f80f | 0x1f848..=0x1f84f | 0x1f85a..=0x1f85f | 0x1f888..=0x1f88f
            | 0x1f8ae..=0x1f8ff | 0x1f90c..=0x1f93a | 0x1f947..=0x1fffd)
}

fn is_assigned(c: char) -> bool {
    // ICU4X does not have the Age property.
    static ASSIGNED: LazyLock<Vec<ClassUnicodeRange>> =
        LazyLock::new(|| match regex_syntax::parse(r"\p{Age=12.1}").map(hir::Hir::into_kind) {
            Ok(HirKind::Class(hir::Class::Unicode(class))) => class.ranges().to_vec(),
            other => unreachable!("the pattern is a class, not {other:?}"),
        });
    let index = ASSIGNED.partition_point(|range| range.end() < c);
    ASSIGNED.get(index).is_some_and(|range| range.start() <= c)
}
