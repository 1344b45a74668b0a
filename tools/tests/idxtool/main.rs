//! Tests of `idxtool` as a real process, on real files.

mod building;
mod changing;
mod experiments;
mod pages;
mod reading;
mod records;
mod reducing;
mod shell;
mod tables;
mod vectors;
