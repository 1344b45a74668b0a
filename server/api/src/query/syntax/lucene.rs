//! Lucene's query syntax, as `query_string` reads it.
//!
//! Its operators have no precedence: each only changes whether the clauses beside it are required.

use nostos_engine::{Bool, Operator, Query};

use super::lexer::{self, Token, unescape, unescaped};
use super::{Fields, Leaves};
use crate::query::MAX_DEPTH;
use crate::query::field_list::matching_fields;
use crate::query::patterns::edits;
use crate::{Error, Result};

struct Parser<'p, 'a> {
    text: &'p str,
    tokens: &'p [(usize, Token<'p>)],
    leaves: &'p mut Leaves<'a>,
    allows_leading_wildcard: bool,
    depth: usize,
}

/// The fields that a clause is about.
#[derive(Clone, Copy)]
struct Scope<'f> {
    fields: Fields<'f>,
    /// The name before a colon, if there is one.
    name: Option<&'f str>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Occur {
    Must,
    Should,
    MustNot,
}

pub(super) fn parse(
    text: &str,
    leaves: &mut Leaves,
    fields: Fields,
    allows_leading_wildcard: bool,
) -> Result<Option<Query>> {
    let tokens = lexer::tokens(text)?;
    if tokens.is_empty() {
        return Ok(None);
    }
    let mut parser = Parser { text, tokens: &tokens, leaves, allows_leading_wildcard, depth: 0 };
    let query = parser.clauses(Scope { fields, name: None })?;
    parser.peek(0).map_or(Ok(query), |_| Err(parser.error("no parenthesis is open")))
}

impl<'p> Parser<'p, '_> {
    /// Reads up to the end, or to a closing parenthesis.
    fn clauses(&mut self, scope: Scope) -> Result<Option<Query>> {
        let needs_all = self.leaves.wording.operator == Operator::And;
        let default = if needs_all { Occur::Must } else { Occur::Should };
        let (mut clauses, mut is_first): (Vec<(Occur, Query)>, _) = (Vec::new(), true);
        while is_first || !matches!(self.peek(0), None | Some(Token::Close)) {
            let joint = if std::mem::take(&mut is_first) {
                None
            } else {
                self.take_any(&[Token::And, Token::Or])
            };
            if joint.is_none()
                && let Some(text) = self.plain_words(scope)
            {
                match self.leaves.words(scope.fields, &text)? {
                    Some(Query::Bool(Bool { must, should, .. })) if scope.fields.len() == 1 => {
                        clauses
                            .extend(must.into_iter().chain(should).map(|query| (default, query)));
                    }
                    query => clauses.extend(query.map(|query| (default, query))),
                }
                continue;
            }
            let joined = match joint {
                Some(Token::And) => Some(Occur::Must),
                Some(_) if needs_all => Some(Occur::Should),
                _ => None,
            };
            if let Some((last @ (Occur::Must | Occur::Should), _)) = clauses.last_mut() {
                *last = joined.unwrap_or(*last);
            }
            let occur = match self.take_any(&[Token::Not, Token::Plus]) {
                Some(Token::Not) => Occur::MustNot,
                Some(_) if !needs_all => Occur::Must,
                _ => joined.unwrap_or(default),
            };
            clauses.extend(self.clause(scope)?.map(|query| (occur, query)));
        }
        if clauses.len() < 2 && clauses.iter().all(|clause| clause.0 == default) {
            return Ok(clauses.pop().map(|clause| clause.1));
        }
        let mut all = Bool::default();
        for (occur, query) in clauses {
            match occur {
                Occur::Must => all.must.push(query),
                Occur::Should => all.should.push(query),
                Occur::MustNot => all.must_not.push(query),
            }
        }
        Ok(Some(all.into()))
    }

    /// Takes two or more words that no operator touches. They are analyzed as one text.
    fn plain_words(&mut self, scope: Scope) -> Option<String> {
        use Token::{And, Boost, Colon, Or, Tilde, Word};
        let words = (0..).map_while(|index| match (self.peek(index)?, self.peek(index + 1)) {
            (_, Some(And | Or | Colon | Boost(_) | Tilde(_))) => None,
            (Word(word), _) if scope.name.is_none() || !word.starts_with(['<', '>']) => {
                Some(unescape(word))
            }
            _ => None,
        });
        let words = Some(words.collect::<Vec<_>>())
            .filter(|words| words.len() > 1 && !matches!(scope.name, Some("_exists_" | "_id")))?;
        self.tokens = &self.tokens[words.len()..];
        Some(words.join(" "))
    }

    fn clause(&mut self, scope: Scope) -> Result<Option<Query>> {
        let (Some(Token::Word(name) | Token::Wild(name)), Some(Token::Colon)) =
            (self.peek(0), self.peek(1))
        else {
            return self.operand(scope);
        };
        let name = unescape(name);
        if name == "_index" {
            return Err(self.error("a query on [_index] is not supported"));
        }
        self.tokens = &self.tokens[2..];
        let named = matching_fields(self.leaves.compiler.mapping, &name)?;
        let fields: Vec<_> = named.into_iter().map(|field| (field, 1.0)).collect();
        let was_lenient = self.leaves.wording.lenient;
        self.leaves.wording.lenient |= name == "*";
        let query = self.operand(Scope { fields: &fields, name: Some(&name) });
        self.leaves.wording.lenient = was_lenient;
        query
    }

    fn operand(&mut self, scope: Scope) -> Result<Option<Query>> {
        let first = self.peek(0).filter(|token| {
            matches!(
                token,
                Token::Open | Token::Word(_) | Token::Wild(_) | Token::Quoted(_) | Token::Range(_)
            )
        });
        let first = first.ok_or_else(|| self.error("a word, a phrase or a group has to follow"))?;
        self.tokens = &self.tokens[1..];
        let group = if first == Token::Open { Some(self.group(scope)?) } else { None };
        let (mut tilde, mut boost) = (None, None);
        loop {
            match self.peek(0) {
                Some(Token::Tilde(text)) if tilde.is_none() && group.is_none() => {
                    tilde = Some(text)
                }
                Some(Token::Boost(text)) if boost.is_none() => {
                    let number = text.parse().ok().filter(|n| (0.0..f32::INFINITY).contains(n));
                    boost = Some(number.ok_or_else(|| self.error("a boost has to be a number"))?);
                }
                _ => break,
            }
            self.tokens = &self.tokens[1..];
        }
        let query = group.map_or_else(|| self.leaf(scope, first, tilde), Ok)?;
        Ok(query.map(|query| query.boosted(boost.unwrap_or(1.0))))
    }

    fn group(&mut self, scope: Scope) -> Result<Option<Query>> {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return Err(self.error(&format!("parentheses nest more than {MAX_DEPTH} deep")));
        }
        let query = self.clauses(scope)?;
        self.depth -= 1;
        self.take_any(&[Token::Close])
            .map(|_| query)
            .ok_or_else(|| self.error("a parenthesis is not closed"))
    }

    fn leaf(&mut self, scope: Scope, token: Token, tilde: Option<&str>) -> Result<Option<Query>> {
        let fields = scope.fields;
        match (token, tilde) {
            (Token::Word(name) | Token::Wild(name) | Token::Quoted(name), _)
                if scope.name == Some("_exists_") =>
            {
                self.leaves.exists(&unescape(name))
            }
            (Token::Word(id) | Token::Quoted(id), None) if scope.name == Some("_id") => {
                self.leaves.counted(Some(self.leaves.compiler.value("_id", &unescape(id))?))
            }
            (Token::Wild("*"), _) => match scope.name {
                None | Some("*") => self.leaves.counted(Some(Query::All)),
                Some(name) => self.leaves.exists(name),
            },
            (Token::Wild(text), _)
                if text.starts_with(['*', '?']) && !self.allows_leading_wildcard =>
            {
                Err(self
                    .error("a word starts with a wildcard, and [allow_leading_wildcard] is off"))
            }
            (Token::Wild(text), _) => {
                match text.split_at(unescaped(text, |c| c == '*' || c == '?').unwrap_or(0)) {
                    (start, "*") => self.leaves.prefix(fields, &unescape(start)),
                    _ => self.leaves.wildcard(fields, text),
                }
            }
            (Token::Word(word), Some(tilde)) => {
                let how = self.leaves.fuzziness;
                let how = if tilde.is_empty() { Some(how) } else { edits(tilde, how) };
                let how =
                    how.ok_or_else(|| self.error("the edits after ~ have to be 0, 1 or 2"))?;
                self.leaves.fuzzy(fields, &unescape(word), how)
            }
            (Token::Word(word), None) => match comparison(word).filter(|_| scope.name.is_some()) {
                Some(ends) => self.range(fields, ends),
                None => self.leaves.words(fields, &unescape(word)),
            },
            (Token::Quoted(text), _) => {
                let slop = tilde.filter(|text| !text.is_empty()).map(str::parse).transpose();
                let slop =
                    slop.map_err(|_| self.error("the slop after ~ has to be a whole number"))?;
                self.leaves.phrase(fields, &unescape(text), slop)
            }
            (Token::Range(text), None) => {
                let ends = range_ends(text)
                    .ok_or_else(|| self.error("a range has to be like [a TO b]"))?;
                self.range(fields, ends)
            }
            _ => Err(self.error("~ has to follow a word or a phrase")),
        }
    }

    fn range(&mut self, fields: Fields, [low, high]: Ends) -> Result<Option<Query>> {
        self.leaves
            .range(fields, (low.as_ref().map(String::as_str), high.as_ref().map(String::as_str)))
    }

    fn peek(&self, ahead: usize) -> Option<Token<'p>> {
        self.tokens.get(ahead).map(|&(_, token)| token)
    }

    fn take_any(&mut self, wanted: &[Token]) -> Option<Token<'p>> {
        let token = self.peek(0).filter(|token| wanted.contains(token))?;
        self.tokens = &self.tokens[1..];
        Some(token)
    }

    fn error(&self, problem: &str) -> Error {
        lexer::error(self.text, self.tokens.first().map_or(self.text.len(), |next| next.0), problem)
    }
}

/// The lower and the upper end of a range.
type Ends = [std::ops::Bound<String>; 2];

fn end(text: &str, is_included: bool) -> std::ops::Bound<String> {
    let value =
        || unescape(text.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or(text));
    match text {
        "*" => std::ops::Bound::Unbounded,
        _ if is_included => std::ops::Bound::Included(value()),
        _ => std::ops::Bound::Excluded(value()),
    }
}

/// Reads a word such as `>=10`.
fn comparison(word: &str) -> Option<Ends> {
    let rest = word.strip_prefix(['<', '>']).filter(|rest| !rest.is_empty())?;
    let own = rest.strip_prefix('=').map_or_else(|| end(rest, false), |value| end(value, true));
    Some(if word.starts_with('>') { [own, end("*", true)] } else { [end("*", true), own] })
}

fn range_ends(text: &str) -> Option<Ends> {
    let (low, high) = text[1..text.len() - 1].split_once(" TO ")?;
    Some([end(low.trim(), text.starts_with('[')), end(high.trim(), text.ends_with(']'))])
}
