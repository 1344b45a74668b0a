//! Checks that a segment's parts agree with one another, beyond their checksums.

use super::postings::{Bounds, Decoder, encode_body};
use super::{
    Attribute, Cursor, Dictionary, FieldIndex, Segment, TermEntry, dictionary, scored_byte,
};
use crate::Result;

/// Mapped pages are given back after about this many bytes, so that a check's memory stays small.
const RELEASE_BYTES: u64 = 32 << 20;

impl Segment {
    /// Verifies every checksum, and decodes every part.
    pub fn check(&self) -> Result<()> {
        self.file.verify()?;
        self.check_documents()?;
        let mut tokens = vec![0; self.len() as usize];
        let mut length_bytes = vec![0; self.directory.layout.address_limit()];
        for field in &self.directory.fields {
            self.check_field(field, &mut tokens, &mut length_bytes)?;
        }
        for column in &self.directory.columns {
            self.expect(self.is_column_sound(column)?, || {
                format!("the values of field {:?} contradict one another", column.name)
            })?;
        }
        for column in &self.directory.dense {
            self.expect(column.is_sound(self)?, || {
                format!("the vectors of field {:?} contradict themselves", column.name)
            })?;
        }
        Ok(())
    }

    fn expect(&self, holds: bool, complaint: impl FnOnce() -> String) -> Result<()> {
        if holds { Ok(()) } else { Err(self.file.damaged(complaint())) }
    }

    /// Visits a dictionary's entries, checking that they ascend and that a look-up finds each.
    fn check_dictionary<V: dictionary::Value>(
        &self,
        dictionary: &Dictionary<V>,
        mut visit: impl FnMut(&str, &Cursor<V>) -> Result<()>,
    ) -> Result<()> {
        let mut cursor = dictionary.at(&self.file, 0)?;
        while let Some(key) = cursor.key() {
            let found = dictionary.get(&self.file, key)?.map(|(ordinal, _)| ordinal);
            let key = self.text(key)?;
            self.expect(found == Some(cursor.ordinal()), || {
                format!("a dictionary's index misses {key:?}")
            })?;
            visit(key, &cursor)?;
            cursor.advance()?;
        }
        Ok(())
    }

    fn check_documents(&self) -> Result<()> {
        let mut slots = Vec::new();
        self.check_dictionary(&self.directory.ids, |id, cursor| {
            let rank = cursor.ordinal();
            let [sequence, version, slot] = Attribute::ALL.map(|name| self.attribute(name, rank));
            slots.push((sequence.and(version).and(slot)?, rank));
            self.expect(self.rank(self.ordinal(rank)?)? == rank, || {
                format!("the rank of {id:?} is wrong")
            })
        })?;
        if !self.directory.sources.is_empty() {
            slots.sort_unstable();
            let (mut sources, mut read) = (self.directory.sources.reader(&self.file), 0);
            for (slot, rank) in slots {
                read += self.whole_source(rank, sources.get(slot)?)?.len() as u64;
                self.release_after(&mut read);
            }
        }
        Ok(())
    }

    fn release_after(&self, read: &mut u64) {
        if *read > RELEASE_BYTES {
            self.file.release();
            *read = 0;
        }
    }

    /// `tokens` by ordinal and `length_bytes` by address are all 0 before and after.
    fn check_field(
        &self,
        field: &FieldIndex,
        tokens: &mut [u32],
        length_bytes: &mut [u8],
    ) -> Result<()> {
        let (layout, name) = (&self.directory.layout, &field.name);
        let (mut addresses, mut total, mut sound) = (Vec::new(), 0, true);
        for lengths in &field.lengths {
            let body = lengths.length_bytes(&self.file)?;
            lengths.for_each(
                &self.file,
                self.chunks()[lengths.chunk as usize],
                |length, byte| {
                    let shared = if body.sparse {
                        0
                    } else {
                        body.body.u8(length.address as usize >> 8 & 0xff)
                    };
                    sound &= byte == scored_byte(length.tokens, field.scoring.norms)
                        && (lengths.range[0]..=lengths.range[1]).contains(&byte)
                        && [0, byte].contains(&shared);
                    tokens[layout.ordinal(length.address) as usize] = length.tokens;
                    length_bytes[length.address as usize] = byte;
                    total += u64::from(length.tokens);
                    addresses.push(length.address);
                },
            )?;
        }
        sound &= addresses.len() == field.docs as usize && total == field.tokens;
        self.expect(sound, || format!("the lengths of field {name:?} contradict one another"))?;

        let bounds = Bounds::new(length_bytes, field.saturation(), field.scoring.is_weighted);
        let (mut decoder, mut read) = (Decoder::default(), 0);
        self.check_dictionary(&field.terms, |term, cursor| {
            let entry = cursor.value();
            let sound = self.check_term(&entry, &bounds, &mut decoder, tokens)?;
            read += entry.postings.len + entry.positions.len.min(RELEASE_BYTES);
            self.release_after(&mut read);
            self.expect(sound, || format!("the postings of {name}:{term} contradict themselves"))
        })?;
        addresses.iter().for_each(|&address| length_bytes[address as usize] = 0);
        let complete =
            addresses.iter().all(|&address| tokens[layout.ordinal(address) as usize] == 0);
        self.expect(complete, || format!("field {name:?} has fewer postings than tokens"))
    }

    /// Takes a term's occurrences off `tokens`, and tells whether encoding them again gives the
    /// same ranks, samples and bounds.
    fn check_term(
        &self,
        entry: &TermEntry,
        bounds: &Bounds,
        decoder: &mut Decoder,
        tokens: &mut [u32],
    ) -> Result<bool> {
        let (mut containers, mut docs, mut sound) = (self.containers(entry)?, 0, true);
        while let Some((number, container)) = containers.next()? {
            let chunk = self.chunks()[number];
            decoder.decode(&self.file, &container, chunk, |place| (number << 16 | place) as u32)?;
            for occurrence in &decoder.occurrences {
                let left = &mut tokens[(chunk.first + (occurrence >> 32 & 0xffff) as u32) as usize];
                sound &= *left > 0;
                *left = left.saturating_sub(1);
            }
            let (body, max_bound) = encode_body(container.shape(), &decoder.occurrences, bounds);
            sound &= body == container.set.body.bytes() && max_bound == container.max_bound;
            docs += u64::from(container.set.len);
        }
        Ok(sound && docs == u64::from(entry.docs))
    }
}
