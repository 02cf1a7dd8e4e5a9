//! Fusion of real sources: Clang parses them, and the system's compiler builds the patches.

mod adjacent;
mod generated;
mod nests;
mod staged;
mod support;
mod text;
mod traps;
