//! Builds small real programs with real compilers.

mod cargo;
mod cargo_choices;
mod exports;
mod folders;
mod held;
mod interfaces;
mod passes;
mod plain;
mod profiles;
mod projects;
mod replacements;
mod reuse;
mod rig;
mod routes;
mod samples;
mod sources;
mod workspace;
