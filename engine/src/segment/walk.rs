//! Visits the terms of a dictionary that an automaton accepts, and seeks past all others.

use std::ops::ControlFlow;

use super::{Dictionary, PagedFile, TermEntry};
use crate::Result;
use crate::query::Automaton;

/// A text that the automaton can go on from, with its state after each character.
struct Trail<'a, A: Automaton> {
    automaton: &'a A,
    text: String,
    states: Vec<A::State>,
}

impl Dictionary<TermEntry> {
    /// Visits each accepted term in order, with its number of edits and its entry.
    pub fn walk<A: Automaton>(
        &self,
        file: &PagedFile,
        automaton: &A,
        mut visit: impl FnMut(&str, usize, TermEntry) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        let mut trail = Trail { automaton, text: String::new(), states: vec![automaton.start()] };
        trail.descend();
        let mut cursor = self.from(file, trail.text.as_bytes())?;
        while let Some(key) = cursor.key() {
            let term = str::from_utf8(key).map_err(|_| file.damaged("a term is not UTF-8"))?;
            if let Some(refused) = trail.follow(term) {
                if !trail.pass(refused) {
                    break;
                }
                cursor.skip_to(trail.text.as_bytes())?;
                continue;
            }
            if let Some(edits) = automaton.accept(trail.state(), term)
                && visit(term, edits, cursor.value())?.is_break()
            {
                break;
            }
            cursor.advance()?;
        }
        Ok(())
    }
}

impl<A: Automaton> Trail<'_, A> {
    #[inline]
    fn state(&self) -> &A::State {
        &self.states[self.states.len() - 1]
    }

    #[inline]
    fn push(&mut self, c: char) -> bool {
        let Some(state) = self.automaton.step(self.state(), c) else { return false };
        self.states.push(state);
        self.text.push(c);
        true
    }

    #[inline]
    fn pop(&mut self) -> Option<char> {
        self.text.pop().inspect(|_| _ = self.states.pop())
    }

    /// Becomes as much of `term` as it can, and returns the character that it cannot take.
    #[inline]
    fn follow(&mut self, term: &str) -> Option<char> {
        let shared = self.text.bytes().zip(term.bytes()).take_while(|(a, b)| a == b).count();
        while self.text.len() > shared {
            self.pop();
        }
        term[self.text.len()..].chars().find(|&c| !self.push(c))
    }

    /// Becomes a text that is greater than all that go on with `refused`, and no greater than the
    /// next match. False if there is none.
    #[inline]
    fn pass(&mut self, mut refused: char) -> bool {
        loop {
            let next = (refused..=char::MAX).nth(1);
            if let Some(c) =
                next.and_then(|least| self.automaton.next_character(self.state(), least))
            {
                self.push(c);
                self.descend();
                return true;
            }
            let Some(last) = self.pop() else { return false };
            refused = last;
        }
    }

    /// Adds the least characters that have to follow, so that a seek goes as far as it can.
    #[inline]
    fn descend(&mut self) {
        while self.automaton.accept(self.state(), &self.text).is_none()
            && let Some(c @ '\u{1}'..) = self.automaton.next_character(self.state(), '\0')
            && self.push(c)
        {}
    }
}
