//! Remembers a function of a character, so that text costs one look-up a character.

use std::sync::OnceLock;

const PAGE_CHARS: usize = 128;

/// The values of a function on the Basic Multilingual Plane, worked out a page at a time, when a
/// script is first seen.
pub(super) struct CharTable<T> {
    function: fn(char) -> T,
    pages: [OnceLock<Box<[T; PAGE_CHARS]>>; 0x1_0000 / PAGE_CHARS],
}

impl<T: Copy> CharTable<T> {
    pub(super) const fn new(function: fn(char) -> T) -> Self {
        Self { function, pages: [const { OnceLock::new() }; _] }
    }

    #[inline]
    pub(super) fn get(&self, c: char) -> T {
        let (page, index) = (c as usize / PAGE_CHARS, c as usize % PAGE_CHARS);
        match self.pages.get(page) {
            Some(values) => values.get_or_init(|| self.page(page))[index],
            None => (self.function)(c),
        }
    }

    fn page(&self, page: usize) -> Box<[T; PAGE_CHARS]> {
        // The page of a character holds no surrogate, so each of its codes is a character.
        let character = |index| char::from_u32((page * PAGE_CHARS + index) as u32);
        Box::new(std::array::from_fn(|index| (self.function)(character(index).unwrap_or('\0'))))
    }
}
