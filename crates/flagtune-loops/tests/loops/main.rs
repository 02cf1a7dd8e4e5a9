//! Real sources: Clang parses them, and the system's compilers build the patches.

mod fusion;
mod nests;
mod support;
