//! Tests of `idxtool` as a real process, on real files.

mod building;
mod changing;
mod reading;
mod shell;
