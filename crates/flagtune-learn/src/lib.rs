//! Statistics and models for flagtune.
