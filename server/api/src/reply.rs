//! A reply, written front to back into one buffer.

use serde::Serialize;

use crate::{Error, Result};

/// The most bytes of documents that one reply may hold.
const MAX_BYTES: usize = 512 << 20;

/// The member `_shards` of the reply to a read.
pub(crate) const READ_SHARDS: &str =
    r#""_shards":{"total":1,"successful":1,"skipped":0,"failed":0}"#;

/// A status and a JSON body.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Reply {
    /// The HTTP status.
    pub status: u16,
    /// The JSON text.
    pub body: Vec<u8>,
}

/// A reply of status 200 whose body is JSON already.
impl From<Vec<u8>> for Reply {
    fn from(body: Vec<u8>) -> Self {
        Self { status: 200, body }
    }
}

impl Reply {
    pub(crate) fn new(status: u16) -> Self {
        Self { status, body: Vec::with_capacity(256) }
    }

    /// A reply of status 200 that holds `value`.
    pub fn of(value: &impl Serialize) -> Self {
        let mut reply = Self::new(200);
        reply.value(value);
        reply
    }

    /// This reply, which is an object, with one more member.
    #[must_use]
    pub fn with(mut self, name: &str, value: &(impl Serialize + ?Sized)) -> Self {
        self.body.pop();
        self.comma().value(name).raw(":").value(value).raw("}");
        self
    }

    /// Appends text that is JSON already.
    #[inline]
    pub(crate) fn raw(&mut self, json: &str) -> &mut Self {
        self.body.extend_from_slice(json.as_bytes());
        self
    }

    #[inline]
    pub(crate) fn value(&mut self, value: &(impl Serialize + ?Sized)) -> &mut Self {
        serde_json::to_writer(&mut self.body, value).expect("replies have only string keys");
        self
    }

    /// Appends `text` inside a string that is open.
    pub(crate) fn text(&mut self, text: &str) -> &mut Self {
        if !text.is_empty() {
            let quote = self.body.len();
            self.value(text).body.remove(quote);
            self.body.pop();
        }
        self
    }

    /// Appends the comma before an item or member, unless it is the first.
    #[inline]
    pub(crate) fn comma(&mut self) -> &mut Self {
        if matches!(self.body.last(), Some(b'[' | b'{')) { self } else { self.raw(",") }
    }

    /// Opens the object of a document, with its index and id.
    #[inline]
    pub(crate) fn document(&mut self, index: &str, id: &(impl Serialize + ?Sized)) -> &mut Self {
        self.raw(r#"{"_index":"#).value(index).raw(r#","_id":"#).value(id)
    }

    /// Appends a document's sequence number. These never repeat, so one primary term serves.
    #[inline]
    pub(crate) fn sequence(&mut self, seq_no: u64) -> &mut Self {
        self.raw(r#","_seq_no":"#).value(&seq_no).raw(r#","_primary_term":1"#)
    }

    /// Refuses a reply that has grown too large. It is called after each document.
    #[inline]
    pub(crate) fn check_size(&self) -> Result<()> {
        check_size(self.body.len())
    }

    /// This reply, indented. Numbers and the order of members stay as they are.
    #[must_use]
    pub fn pretty(self) -> Self {
        let mut body = Vec::with_capacity(2 * self.body.len());
        let (mut bytes, mut depth) = (self.body.into_iter(), 0usize);
        while let Some(byte) = bytes.next() {
            let closes = matches!(byte, b'}' | b']');
            if byte.is_ascii_whitespace() {
                continue;
            }
            depth = depth.saturating_sub(closes.into());
            let follows_opening = matches!(body.last(), Some(b'{' | b'['));
            if closes != follows_opening || body.last() == Some(&b',') {
                body.push(b'\n');
                body.resize(body.len() + 2 * depth, b' ');
            }
            body.push(byte);
            match byte {
                b'{' | b'[' => depth += 1,
                b':' => body.push(b' '),
                b'"' => copy_string(&mut bytes, &mut body),
                _ => {}
            }
        }
        body.push(b'\n');
        Self { body, ..self }
    }
}

/// Refuses a reply that would have this many bytes.
#[inline]
pub(crate) fn check_size(bytes: usize) -> Result<()> {
    if bytes > MAX_BYTES {
        let advice = "ask for fewer documents, or for less of their [_source]";
        return Err(Error::argument(format!("the reply is over {MAX_BYTES} bytes; {advice}")));
    }
    Ok(())
}

/// Copies a string, from after its opening quote.
fn copy_string(bytes: &mut impl Iterator<Item = u8>, body: &mut Vec<u8>) {
    while let Some(byte) = bytes.next() {
        body.push(byte);
        match byte {
            b'"' => break,
            b'\\' => body.extend(bytes.next()),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Reply;

    #[test]
    fn indenting_changes_only_the_space_between_values() {
        let mut reply = Reply::new(200);
        reply.raw(r#"{"z":[ ],"a" :[1.50,{"b":"\\\" ,{"}]}"#);
        let expected = "{\n  \"z\": [],\n  \"a\": [\n    1.50,\n    {\n      \
                        \"b\": \"\\\\\\\" ,{\"\n    }\n  ]\n}\n";
        assert_eq!(String::from_utf8(reply.pretty().body).unwrap(), expected);
    }
}
