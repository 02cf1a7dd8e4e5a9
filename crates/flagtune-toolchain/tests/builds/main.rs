//! Builds small real programs with real compilers.

mod cargo;
mod exports;
mod passes;
mod profiles;
mod projects;
mod rig;
mod samples;
mod sources;
mod workspace;
