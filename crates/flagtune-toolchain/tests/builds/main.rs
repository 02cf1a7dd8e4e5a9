//! Builds small real programs with real compilers.

mod rig;
mod sources;
mod workspace;
