//! The folder that hands an answer over to the user's project, and verifying an answer from it.
//!
//! The folder is made to be committed. It needs no study, and works in a clone at any path.

mod folder;
mod markdown;
mod paths;
mod recipe_file;
mod refresh;
mod stale;
mod verify;
mod write;

use flagtune_toolchain::export::Answer;

pub use self::folder::ExportFolder;
pub use self::refresh::Refreshed;
pub use self::stale::Stale;
pub use self::verify::Verification;
pub(crate) use self::verify::{Claim, verify};
pub use self::write::Written;
use crate::config::Options;
use crate::recipe::Rung;
use crate::record::{Proof, Setup};

/// Everything that an export folder is made from.
pub(crate) struct Handover<'a> {
    pub options: &'a Options,
    pub setup: &'a Setup,
    /// `None` if nothing beat the baseline, which is then what the folder builds.
    pub proof: Option<&'a Proof>,
    pub steps: Vec<Rung>,
}

impl Handover<'_> {
    /// What the build's files are made from; `None` if nothing is built.
    fn answer(&self) -> Option<Answer> {
        match self.proof {
            Some(proof) => {
                Some(Answer { profile: proof.profile.clone(), ..self.setup.printed_answer(proof)? })
            }
            None => self.setup.answer(&self.setup.baseline),
        }
    }
}
