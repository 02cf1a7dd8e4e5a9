//! Builds small real programs with real compilers.

mod cargo;
mod rig;
mod sources;
mod workspace;
