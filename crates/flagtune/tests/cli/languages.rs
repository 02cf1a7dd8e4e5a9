//! Python extensions, and C inside a Rust crate.
