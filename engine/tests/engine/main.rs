//! Tests of the engine through its public interface.

mod answers;
mod building;
mod built;
mod damage;
mod spec;
