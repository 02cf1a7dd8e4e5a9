//! Compilers, their options and candidate builds for flagtune.
