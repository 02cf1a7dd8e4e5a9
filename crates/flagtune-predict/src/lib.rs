//! Predicts compiler options for a function from its features. Nothing here does I/O, and all
//! randomness is seeded.
//!
//! A policy takes one [`Action`] at a time and looks at the function again after each, or compares
//! its code after several. The sequences that it may take form a [`Tree`], and a [`Record`] holds
//! the measured speedup of each of a program's hot functions at every state of that tree. So a
//! policy never names a combination that nobody has run, and validating one is a matter of looking
//! up where it ends.
//!
//! [`Model::fit`] turns records into a [`Model`], which holds one predictor for each [`Learner`] and
//! kind of [`Inputs`], ranked by how it did on programs that were left out.

mod features;
mod file;
mod forest;
mod judge;
mod learner;
mod model;
mod network;
mod policy;
mod record;
mod statics;
mod tree;
mod validate;

pub use features::{Dynamic, FeatureSet, Inputs};
pub use file::FileError;
pub use learner::Learner;
pub use model::{FitError, Model};
pub use policy::{Opinion, Policy, Sight};
pub use record::{Example, Record};
pub use statics::{static_features, static_names};
pub use tree::{Action, ORIGIN, State, Tree};
pub use validate::Score;
