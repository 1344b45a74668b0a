//! Many short byte strings in one allocation.

#[derive(Default)]
pub(crate) struct Strings {
    bytes: Vec<u8>,
    ends: Vec<usize>,
}

impl Strings {
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    pub fn memory(&self) -> usize {
        self.bytes.capacity() + size_of::<usize>() * self.ends.capacity()
    }

    pub fn clear(&mut self) {
        self.bytes.clear();
        self.ends.clear();
    }

    pub fn push(&mut self, string: &[u8]) {
        self.bytes.extend_from_slice(string);
        self.ends.push(self.bytes.len());
    }

    #[inline]
    pub fn get(&self, index: usize) -> &[u8] {
        let start = index.checked_sub(1).map_or(0, |before| self.ends[before]);
        &self.bytes[start..self.ends[index]]
    }

    /// The indexes of the strings in byte order. Equal strings keep their order.
    pub fn sorted(&self) -> Vec<u32> {
        let mut keys: Vec<u128> = (0..self.len() as u128).collect();
        // Sorts by eleven bytes at a time, held beside the index, so comparing touches no string.
        let mut pending = vec![(0..keys.len(), 0)];
        while let Some((range, depth)) = pending.pop() {
            let mut start = range.start;
            let keys = &mut keys[range];
            for key in keys.iter_mut() {
                let (index, mut bytes) = (*key as u32, [0; 16]);
                let rest = &self.get(index as usize)[depth..];
                let len = rest.len().min(11);
                bytes[..len].copy_from_slice(&rest[..len]);
                bytes[11] = len as u8;
                *key = u128::from_be_bytes(bytes) | u128::from(index);
            }
            keys.sort_unstable();
            for run in keys.chunk_by(|a, b| a >> 32 == b >> 32) {
                if run.len() > 1 && (run[0] >> 32) as u8 == 11 {
                    pending.push((start..start + run.len(), depth + 11));
                }
                start += run.len();
            }
        }
        keys.into_iter().map(|key| key as u32).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sorting_is_stable_and_by_bytes() {
        let mut rng = fastrand::Rng::with_seed(2);
        let mut strings = Strings::default();
        for _ in 0..5000 {
            let mut string = vec![0; rng.usize(..30)];
            string.extend((0..rng.usize(..4)).map(|_| rng.u8(..3)));
            strings.push(&string);
        }
        let mut expected: Vec<u32> = (0..5000).collect();
        expected.sort_by_key(|&index| strings.get(index as usize));
        assert_eq!(strings.sorted(), expected);
    }
}
