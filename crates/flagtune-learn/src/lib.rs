//! Statistics and models for flagtune.

pub mod estimate;
