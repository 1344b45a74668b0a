//! The section "Values" of `format-spec/segment.md`.

use std::collections::BTreeSet;

use super::{Bytes, Document, Reader};

impl Reader<'_> {
    /// Adds the values of all fields to `documents`, which are by ordinal.
    pub(super) fn value_columns(&mut self, directory: &mut Bytes, documents: &mut [Document]) {
        let mut names = Vec::new();
        while !directory.0.is_empty() {
            let (name, codes) = (directory.text(), directory.varint());
            let meaning = self.coding(directory, &name, codes, documents);
            for _ in 0..directory.varint() {
                for (ordinal, code) in self.chunk_codes(directory) {
                    assert!(code < codes);
                    documents[ordinal].values.entry(name.clone()).or_default().push(meaning(code));
                }
            }
            names.push(name);
        }
        assert!(names.is_sorted_by(|a, b| a < b));
    }

    /// What each code stands for, as text.
    fn coding(
        &mut self,
        directory: &mut Bytes,
        name: &str,
        codes: usize,
        documents: &[Document],
    ) -> Box<dyn Fn(usize) -> String> {
        let coding = directory.int(1);
        if self.uses("number steps", coding == 1) {
            let (base, step) = (directory.int(8) as i64, directory.int(8));
            return Box::new(move |code| (base + (step * code) as i64).to_string());
        }
        let table: Vec<String> = if self.uses("number table", coding == 2) {
            let floors = self.extent(directory.varint(), 8 * codes).ints(codes, 8);
            let number = |(bits, excess)| match f64::from_bits(bits as u64) {
                floor if floor.fract() == 0.0 && floor.abs() < 1e19 => {
                    (floor as i128 + excess as i128).to_string()
                }
                floor => format!("{floor:?}"),
            };
            floors.into_iter().zip(self.column(directory, codes)).map(number).collect()
        } else {
            let terms = documents.iter().filter_map(|document| document.fields.get(name));
            BTreeSet::from_iter(terms.flat_map(|terms| terms.keys().cloned())).into_iter().collect()
        };
        assert!(coding <= 2 && table.len() == codes);
        Box::new(move |code| table[code].clone())
    }

    /// Each value's ordinal and code.
    fn chunk_codes(&mut self, directory: &mut Bytes) -> Vec<(usize, usize)> {
        let [chunk, smallest, largest, holders, listed] = [(); 5].map(|()| directory.varint());
        let [first, documents, _] = self.chunks[chunk];
        let dense = if self.uses("sparse values", directory.int(1) == 0) { 0 } else { documents };
        self.uses("listed values", dense > 0 && listed > 0);
        let width = (1 + largest - smallest).ilog2() as usize + 1;
        let len = (dense * width).div_ceil(8) + 2 * listed + (listed * width).div_ceil(8);
        let mut body = self.extent(directory.varint(), len);
        let mut values: Vec<_> = body.packed(dense, width).into_iter().enumerate().collect();
        values.retain(|&(_, stored)| stored > 0);
        values.extend(body.ints(listed, 2).into_iter().zip(body.packed(listed, width)));
        assert_eq!(BTreeSet::from_iter(values.iter().map(|&(place, _)| place)).len(), holders);
        values.into_iter().map(|(place, stored)| (first + place, smallest + stored - 1)).collect()
    }
}
