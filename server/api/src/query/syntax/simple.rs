//! The syntax of `simple_query_string`, in which no text is an error: what makes no sense is skipped.
//!
//! Operators apply from left to right, so `a | b + c` is `(a | b) + c`.

use std::collections::HashMap;

use nostos_engine::{Bool, Operator, Query};

use super::lexer::{unescape, unescaped};
use super::{Fields, Leaves};
use crate::query::MAX_DEPTH;
use crate::{Error, Json, Result};

/// The characters that are operators. A space stands for all white space, and `s` for a slop.
#[derive(Clone, Copy)]
pub(super) struct Flags(u128);

const NAMES: [(&str, &str); 13] = [
    ("ALL", "+|-\"*()\\ ~s"),
    ("NONE", ""),
    ("AND", "+"),
    ("OR", "|"),
    ("NOT", "-"),
    ("PHRASE", "\""),
    ("PREFIX", "*"),
    ("PRECEDENCE", "()"),
    ("ESCAPE", "\\"),
    ("WHITESPACE", " "),
    ("FUZZY", "~"),
    ("NEAR", "s"),
    ("SLOP", "s"),
];

impl Flags {
    pub const ALL: Self = Self(u128::MAX);

    pub fn parse(json: &Json) -> Result<Self> {
        let flag = |flags: Self, name: &str| {
            let (_, operators) =
                NAMES.iter().find(|own| own.0.eq_ignore_ascii_case(name.trim()))?;
            Some(Self(operators.bytes().fold(flags.0, |bits, byte| bits | 1 << byte)))
        };
        match &*json.text()? {
            "-1" => Ok(Self::ALL),
            text => text
                .split('|')
                .try_fold(Self(0), flag)
                .ok_or_else(|| json.wrong("flags such as AND|OR|PREFIX")),
        }
    }

    fn has(self, c: char) -> bool {
        self.0 >> u32::from(c) & 1 == 1
    }

    /// The operator that `c` is outside of a word.
    fn operator(self, c: char) -> Option<char> {
        let c = if matches!(c, '\t' | '\n' | '\r') { ' ' } else { c };
        Some(c).filter(|&c| "+|-\"() ".contains(c) && self.has(c))
    }
}

struct Parser<'p, 'a> {
    text: &'p str,
    flags: Flags,
    leaves: &'p mut Leaves<'a>,
    fields: Fields<'p>,
    /// Where each parenthesis that is closed opens, and where it closes.
    pairs: HashMap<usize, usize>,
}

/// The query of the operands so far.
#[derive(Default)]
struct Tree {
    query: Option<Query>,
    /// The operator that joins the outermost clauses, and the one that came since the last of them.
    joint: Option<Operator>,
    next_joint: Option<Operator>,
    negates: bool,
    depth: usize,
}

pub(super) fn parse(
    text: &str,
    flags: Flags,
    leaves: &mut Leaves,
    fields: Fields,
) -> Result<Option<Query>> {
    if text.trim() == "*" {
        return Ok(Some(Query::All));
    }
    let mut parser = Parser { text, flags, leaves, fields, pairs: HashMap::new() };
    let (mut open, mut at) = (Vec::new(), 0);
    while let Some(found) = parser.find(at, text.len(), |c| c == '(' || c == ')') {
        match text.as_bytes()[found] {
            b'(' => open.push(found),
            _ => parser.pairs.extend(open.pop().map(|start| (start, found))),
        }
        at = found + 1;
    }
    Ok(parser.operands(0, text.len(), 0)?.query)
}

impl Parser<'_, '_> {
    fn operands(&mut self, mut at: usize, end: usize, depth: usize) -> Result<Tree> {
        let mut tree = Tree::default();
        while let Some(first) = self.text[at..end].chars().next() {
            if depth + tree.depth > MAX_DEPTH {
                return Err(Error::argument(format!(
                    "the operators nest more than {MAX_DEPTH} deep"
                )));
            }
            let (operator, start) = (self.flags.operator(first), at);
            at += first.len_utf8();
            let operand = match operator {
                Some('-') => {
                    tree.negates ^= true;
                    continue;
                }
                Some(joint @ ('+' | '|')) if tree.query.is_some() => {
                    tree.next_joint.get_or_insert(if joint == '+' {
                        Operator::And
                    } else {
                        Operator::Or
                    });
                    None
                }
                Some('(')
                    if let Some(&close) = self.pairs.get(&start).filter(|&&close| close < end) =>
                {
                    let inner = self.operands(at, close, depth + 1)?;
                    (at, tree.depth) = (close + 1, tree.depth.max(inner.depth + 1));
                    inner.query
                }
                Some('"') if let Some(close) = self.find(at, end, |c| c == '"') => {
                    let (text, slop);
                    (text, (slop, at)) = (self.plain(at, close), self.tilde('s', close + 1, end));
                    self.leaves.phrase(self.fields, &text, slop)?
                }
                Some(_) => None,
                None => self.word(start, end, &mut at)?,
            };
            if let Some(operand) = operand {
                tree.add(operand, self.leaves.wording.operator);
            }
            tree.negates = false;
        }
        Ok(tree)
    }

    /// Reads the word at `start`, and moves `at` past it.
    fn word(&mut self, start: usize, end: usize, at: &mut usize) -> Result<Option<Query>> {
        let last = self.word_end(start, end);
        let tilde =
            self.find(start, last, |c| c == '~').filter(|&at| at > start && self.flags.has('~'));
        *at = last;
        if let Some(tilde) = tilde {
            let (word, edits) =
                (self.plain(start, tilde), self.tilde('~', tilde, end).0.unwrap_or(0));
            return match edits {
                0 => self.leaves.words(self.fields, &word),
                _ => self.leaves.fuzzy(self.fields, &word, self.leaves.fuzziness.with_edits(edits)),
            };
        }
        let stem = self.text[start..last].strip_suffix('*').filter(|stem| {
            let escapes = stem.bytes().rev().take_while(|&byte| byte == b'\\').count();
            self.flags.has('*') && !stem.is_empty() && (escapes % 2 == 0 || !self.flags.has('\\'))
        });
        match stem {
            Some(_) => self.leaves.prefix(self.fields, &self.plain(start, last - 1)),
            None => self.leaves.words(self.fields, &self.plain(start, last)),
        }
    }

    /// The number after a `~` at `at`, if `flag` is on, and where it ends.
    fn tilde(&self, flag: char, at: usize, end: usize) -> (Option<u32>, usize) {
        if !self.flags.has(flag) || !self.text[at..end].starts_with('~') {
            return (None, at);
        }
        let last = self.word_end(at, end);
        (Some(if last == at + 1 { 2 } else { self.text[at + 1..last].parse().unwrap_or(0) }), last)
    }

    fn word_end(&self, start: usize, end: usize) -> usize {
        self.find(start, end, |c| c != '-' && self.flags.operator(c).is_some()).unwrap_or(end)
    }

    fn find(&self, start: usize, end: usize, wanted: impl Fn(char) -> bool) -> Option<usize> {
        let text = &self.text[start..end];
        let found = if self.flags.has('\\') { unescaped(text, wanted) } else { text.find(wanted) };
        found.map(|at| start + at)
    }

    fn plain(&self, start: usize, end: usize) -> String {
        let text = &self.text[start..end];
        if self.flags.has('\\') { unescape(text) } else { text.to_owned() }
    }
}

impl Tree {
    fn add(&mut self, mut operand: Query, default: Operator) {
        if self.negates {
            operand = Bool { must_not: vec![operand], should: vec![Query::All], ..Bool::default() }
                .into();
        }
        let joint = self.next_joint.take().unwrap_or(default);
        let (mut clauses, earlier) = match self.query.take() {
            None => return self.query = Some(operand),
            Some(Query::Bool(clauses)) if self.joint == Some(joint) => (clauses, None),
            earlier => (Bool::default(), earlier),
        };
        self.depth += usize::from(earlier.is_some() && self.joint.is_some());
        let list = if joint == Operator::And { &mut clauses.must } else { &mut clauses.should };
        list.extend(earlier.into_iter().chain([operand]));
        (self.query, self.joint) = (Some(clauses.into()), Some(joint));
    }
}
