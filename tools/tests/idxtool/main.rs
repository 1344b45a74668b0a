//! Tests of `idxtool` as a real process, on real files.

mod building;
mod reading;
mod shell;
