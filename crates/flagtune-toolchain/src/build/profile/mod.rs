//! Profile-guided optimisation.
//!
//! A build with a profile takes three steps: an instrumented build, a run of the workloads, and a
//! build that reads their counts. The first two are dear, so profiles are [kept](kept) and reused.

mod data;
mod flags;
pub(crate) mod gcc;
mod kept;
mod tools;
mod trainer;

pub use data::Profile;
pub(crate) use flags::Phase;
pub(crate) use kept::PROFILE_SHARE;
pub use tools::why_no_profiles;
pub(crate) use tools::{clang_merger, merge_command};
pub(crate) use trainer::{Fit, Profiles, Trainer};

/// The file that LLVM's raw profiles are merged into, which is also where it looks by default.
pub(crate) const MERGED: &str = "default.profdata";

/// The subfolder of a Cargo project's profile that is for the C and C++ of its build scripts.
pub(crate) const C_FOLDER: &str = "c-profile";

/// Where an export has a profile written, beside itself.
pub(crate) const DEFAULT_FOLDER: &str = "flagtune-profile";

/// The variable that names another folder to an export.
pub(crate) const FOLDER_VARIABLE: &str = "FLAGTUNE_PROFILE";

/// The variable that makes an export build the instrumented program.
pub(crate) const TRAIN_VARIABLE: &str = "FLAGTUNE_TRAIN";

/// The variable that makes an export let GCC name each function that its profile does not fit.
pub(crate) const WARN_VARIABLE: &str = "FLAGTUNE_PROFILE_WARNINGS";
