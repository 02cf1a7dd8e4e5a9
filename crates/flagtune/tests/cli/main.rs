//! The `flagtune` command, run as a user would on real compilers and processes.

mod bad_input;
mod explain;
mod firmware;
mod formats;
mod fuse;
mod handover;
mod objectives;
mod output;
mod parameters;
mod passes;
mod profile;
mod projects;
mod resuming;
mod sources;
mod support;
mod unruly;
mod workloads;
