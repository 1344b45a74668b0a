//! The encodings of `format-spec/README.md`, and the two algorithms that it takes from elsewhere.

/// The unread rest of some bytes.
pub struct Bytes<'a>(pub &'a [u8]);

impl<'a> Bytes<'a> {
    pub fn take(&mut self, len: usize) -> &'a [u8] {
        self.0.split_off(..len).expect("enough bytes")
    }

    /// An unsigned integer of `len` bytes.
    pub fn int(&mut self, len: usize) -> usize {
        self.take(len).iter().rev().fold(0, |value, &byte| value << 8 | usize::from(byte))
    }

    pub fn ints(&mut self, count: usize, len: usize) -> Vec<usize> {
        (0..count).map(|_| self.int(len)).collect()
    }

    pub fn f32(&mut self) -> f32 {
        f32::from_bits(self.int(4) as u32)
    }

    pub fn varint(&mut self) -> usize {
        let last = self.0.iter().take(9).position(|&byte| byte < 0x80).expect("a varint ends");
        self.take(last + 1)
            .iter()
            .rev()
            .fold(0, |value, &byte| value << 7 | usize::from(byte & 127))
    }

    pub fn string(&mut self) -> &'a [u8] {
        let len = self.varint();
        self.take(len)
    }

    pub fn text(&mut self) -> String {
        String::from_utf8(self.string().to_vec()).unwrap()
    }

    pub fn packed(&mut self, count: usize, width: usize) -> Vec<usize> {
        let bytes = self.take((count * width).div_ceil(8));
        let bit = |index: usize| usize::from(bytes[index / 8] >> (index % 8) & 1);
        assert!((count * width..8 * bytes.len()).all(|spare| bit(spare) == 0));
        (0..count).map(|index| (0..width).map(|at| bit(index * width + at) << at).sum()).collect()
    }

    /// The indexes of the set bits among the next `len` bytes.
    pub fn set_bits(&mut self, len: usize) -> Vec<usize> {
        let bits = self.packed(8 * len, 1);
        (0..bits.len()).filter(|&index| bits[index] == 1).collect()
    }
}

pub fn crc32(bytes: &[u8]) -> usize {
    let step = |crc: u32, _| (crc >> 1) ^ ((crc & 1) * 0xedb8_8320);
    !bytes.iter().fold(!0, |crc, &byte| (0..8).fold(crc ^ u32::from(byte), step)) as usize
}

pub fn decompress_lz4(block: &[u8]) -> Vec<u8> {
    fn length(nibble: usize, input: &mut Bytes) -> usize {
        let (mut len, mut more) = (nibble, nibble == 15);
        while more {
            let byte = input.int(1);
            (len, more) = (len + byte, byte == 255);
        }
        len
    }
    let (mut input, mut out) = (Bytes(block), Vec::new());
    loop {
        let token = input.int(1);
        let literals = length(token >> 4, &mut input);
        out.extend(input.take(literals));
        if input.0.is_empty() {
            return out;
        }
        let distance = input.int(2);
        for _ in 0..4 + length(token & 15, &mut input) {
            out.push(out[out.len() - distance]);
        }
    }
}
