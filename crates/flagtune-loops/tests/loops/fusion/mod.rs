//! Making one loop of several.

mod adjacent;
mod generated;
mod random;
mod staged;
mod text;
mod traps;
