//! The last step of a build whose code is reordered. It follows the guard, which could not read its result.

use flagtune_toolchain::{Built, Profile};

use super::setup::candidate;
use super::{Attempt, Candidate, Lab};

impl Lab {
    /// Gives a candidate the layout that its variant asks for: the `exported` one, or else a new one.
    pub(super) fn lay_out(
        &self,
        linked: Candidate,
        exported: Option<Profile>,
    ) -> Attempt<Candidate> {
        let Candidate { variant, built, .. } = &linked;
        let (Some(image), Some(built)) = (&variant.delta.layout, built) else { return Ok(linked) };
        let train = |instrumented: &Built| self.train(variant, instrumented);
        let layout = exported.map_or_else(|| self.reorderer.train(built, image, &train), Ok)?;
        let reordered = self.reorderer.apply(built, image, &layout)?;
        let reordered = candidate(variant.clone(), Some(reordered), &self.config.workloads);
        self.refuse_lost_parts(&reordered).map(|()| reordered)
    }
}
