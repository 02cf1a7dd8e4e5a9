//! Finds the compiler options that make a program fastest or smallest, and proves the gain.
