//! Restructuring a nest.

mod generated;
mod random;
mod written;
