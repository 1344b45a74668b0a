//! Tests of the engine through its public interface.

mod answers;
mod building;
mod built;
mod concurrency;
mod crashes;
mod damage;
mod dense;
mod examples;
mod execution;
mod log;
mod memory;
mod model;
mod reduced;
mod sparse;
mod spec;
mod values;
mod words;
mod writing;
