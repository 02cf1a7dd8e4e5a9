//! The form that an export takes when the user names none.

use std::path::Path;

use flagtune_toolchain::export::Format;

use super::{Study, best_variant};
use crate::error::Result;

impl Study {
    /// Bare flags if they can say the answer, or else what the build in `folder` takes.
    pub fn simplest_format(&self, folder: &Path) -> Result<Format> {
        let campaign = self.campaign()?;
        let answer = campaign.setup.answer(&best_variant(&self.store, &campaign)?);
        Ok(answer.map_or(Format::Flags, |answer| answer.simplest_format(folder)))
    }
}
