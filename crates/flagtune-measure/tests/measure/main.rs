//! Tests on real processes and a real C compiler.

mod probes;
mod support;
mod tracing;
