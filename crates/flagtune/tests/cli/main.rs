//! The `flagtune` command, run as a user would on real compilers and processes.

#[path = "../../src/bin/flagtune/arguments.rs"]
#[expect(dead_code, reason = "the tests parse commands, and do not act on them")]
mod arguments;
mod bad_input;
mod browser;
mod explain;
mod export_folder;
mod extras;
mod figures;
mod firmware;
mod formats;
mod fuse;
mod handover;
mod hardening;
mod help;
mod hosts;
mod instruction_sets;
mod isolation;
mod languages;
mod loops;
mod manual;
mod objectives;
mod obstacles;
mod output;
mod own_files;
mod packages;
mod parameters;
mod passes;
mod pausing;
mod predict;
mod profile;
mod projects;
mod recipes;
mod report;
mod resuming;
mod rounding;
mod run_files;
mod secrets;
mod sources;
mod standard_input;
mod support;
mod train;
mod unruly;
mod untuned;
mod workloads;
