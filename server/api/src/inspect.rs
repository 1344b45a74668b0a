//! `_inspect`: what an index holds, or which documents hold a term.

use nostos_engine::{FieldKind, Posting, Snapshot, Tokens};

use crate::{Error, Reply, Result};

/// Describes the index or, given `FIELD:TERM`, lists that term's postings by id.
pub fn inspect(snapshot: &Snapshot, term: Option<&str>) -> Result<Reply> {
    let Some(term) = term else { return Ok(Reply::of(&snapshot.describe()?)) };
    let (field, term) = term
        .split_once(':')
        .ok_or_else(|| Error::argument(format!("[term] has to be FIELD:TERM, not [{term:.80}]")))?;
    let (term, postings) = look_up(snapshot, field, term)?;
    let with_id = |posting: Posting| Ok((snapshot.id(posting.doc)?, posting.positions));
    let mut postings = postings.into_iter().map(with_id).collect::<Result<Vec<_>>>()?;
    postings.sort_unstable();

    let mut reply = Reply::new(200);
    reply.raw(r#"{"field":"#).value(field).raw(r#","term":"#).value(&term);
    reply.raw(r#","documents":"#).value(&postings.len()).raw(r#","postings":["#);
    let kind = snapshot.mapping().field(field).map(|field| field.kind);
    for (id, positions) in &postings {
        reply.comma().raw(r#"{"id":"#).value(id).raw(r#","frequency":"#).value(&positions.len());
        match kind {
            Some(FieldKind::SparseVector) => {
                reply.raw(r#","weight":"#).value(&f32::from_bits(positions[0]))
            }
            _ => reply.raw(r#","positions":"#).value(positions),
        };
        reply.raw("}").check_size()?;
    }
    reply.raw("]}");
    Ok(reply)
}

/// The postings of `word`, or else of the one term that the field's analyzer makes of it.
fn look_up(snapshot: &Snapshot, field: &str, word: &str) -> Result<(String, Vec<Posting>)> {
    let Some(mapped) = snapshot.mapping().field(field) else {
        return Err(Error::argument(format!("the index has no field [{field:.80}]")));
    };
    let (postings, mut tokens) = (snapshot.postings(field, word)?, Tokens::default());
    mapped.analyzer.analyze(word, &mut tokens);
    match tokens.iter().next().filter(|_| postings.is_empty() && tokens.len() == 1) {
        Some((_, term)) => Ok((term.to_owned(), snapshot.postings(field, term)?)),
        None => Ok((word.to_owned(), postings)),
    }
}
