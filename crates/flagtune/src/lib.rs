//! flagtune finds the compiler options that make a program fastest or smallest, proves the gain,
//! and says why.
//!
//! This library does everything that the `flagtune` command does. [`Options`] holds what the command
//! line or `flagtune.toml` would; a [`Tuner`] runs a study; a [`Study`] reads one.
//!
//! ```
//! use flagtune::{Config, Options, Outcome, Tuner, Value};
//!
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let folder = tempfile::tempdir()?;
//! # let folder = folder.path();
//! let options = Options::from_toml(
//!     r#"
//!     run = "echo cost $(( ({size} - 12) * ({size} - 12) + 1 ))"
//!     metric = 'cost (\d+)'
//!     trials = 10
//!
//!     [[parameter]]
//!     name = "size"
//!     values = [4, 8, 12, 16]
//!     "#,
//! )?;
//! let summary = Tuner::new(Config::new(options, folder)?).run(&())?;
//! assert_eq!(summary.outcome, Outcome::Improved);
//! assert_eq!(summary.parameters["size"], Value::Integer(12));
//! # Ok(())
//! # }
//! ```
//!
//! To search over a Rust closure, with no processes and no study, use [`search`].

mod axes;
mod blame;
mod cluster;
mod compare;
mod config;
mod error;
mod evaluate;
mod front;
mod handover;
mod history;
mod init;
mod lab;
mod listing;
mod loops;
mod menu;
mod objective;
mod observer;
mod own_file;
mod plan;
mod predict;
mod profile;
mod provenance;
mod recipe;
mod record;
mod rejection;
mod saving;
mod schedule;
pub mod secrets;
mod space;
mod stages;
mod store;
mod study;
mod text;
mod train;
mod tune;
pub mod units;
mod values;
mod variant;
mod why;
mod worker;

/// Runs the manual's examples.
#[cfg(doctest)]
#[doc = include_str!("../../../docs/library.md")]
struct Manual;

pub use flagtune_measure::{Cache, Peaks, Roofline, handle_pauses};
pub use flagtune_predict::{FeatureSet, Inputs, Learner, Score};
pub use flagtune_search as search;
pub use flagtune_toolchain::Class;
pub use flagtune_toolchain::export::Format;

pub use crate::blame::Obstacle;
pub use crate::cluster::{serve_worker, submit};
pub use crate::compare::{MeasuredRecipe, Ranking, RejectedRecipe};
pub use crate::config::{
    Bytes, Cluster, Config, FILE_NAME, Options, ParameterTable, Server, Share, Span,
    USUAL_EXPORT_FOLDER, Value, Workload,
};
pub use crate::error::{Error, Result};
pub use crate::handover::{ExportFolder, Refreshed, Stale, Verification, Written};
pub use crate::init::{Initialised, init};
pub use crate::listing::{LeftOut, Listing, Tried};
pub use crate::loops::{
    Fused, FusionKind, HotNest, Loops, ProvedFusion, RefusedFusion, Restructured, Rewritten,
    Transformation,
};
pub use crate::objective::{Limit, Quantity};
pub use crate::observer::{Observer, Progress};
pub use crate::predict::{PredictOptions, PredictedFunction, Prediction, PredictionOutcome};
pub use crate::profile::{Advice, Bound, Caller, HotFunction, HotLoop, Profile, TimeShare};
pub use crate::recipe::{Kind as StepKind, Rung, UnknownKind};
pub use crate::record::{
    Aside, Effort, Footprint, Gain, NotTried, Prospect, TradeOff, WorkloadGain,
};
pub use crate::rejection::{Cause, Rejection};
pub use crate::saving::{Reason, ReasonKind, Saving, SourceLine};
pub use crate::study::{
    Explanation, Inconclusive, Outcome, REPORT_NAME, RecipeOutcome, RecipeSummary, Rejections,
    Study, Summary, WorkerTrials,
};
pub use crate::train::{TrainOptions, Training};
pub use crate::tune::{Stopper, Tuner};
