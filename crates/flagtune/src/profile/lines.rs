//! Finding the source lines of samples.
//!
//! Debug information can change Clang's and rustc's code, so the baseline has none. It is added in
//! a second build, which is sampled again only if its code differs.

use flagtune_measure::{Frame, frames};
use flagtune_toolchain::{Family, Method};

use crate::error::Result;
use crate::lab::{Contestant, Rig, SampledFunction, blame};

/// An instruction that has samples.
pub(super) struct Spot {
    /// Its line, then those of the calls that were inlined to put it there.
    pub frames: Vec<Frame>,
    pub share: f64,
}

/// The baseline with line tables for at least these functions; `None` if none of them is its own.
pub(super) fn build_with_lines(
    rig: &Rig,
    functions: &[SampledFunction],
) -> Result<Option<Contestant>> {
    let own: Vec<_> = functions.iter().filter(|it| it.built_file.is_some()).collect();
    let facts = rig.facts().filter(|_| !own.is_empty());
    let Some((facts, compiler)) = facts.and_then(|it| Some((it, it.compiler.as_ref()?))) else {
        return Ok(None);
    };
    let flags = match compiler.family {
        Family::Gcc | Family::Clang => ["-g1", "-gno-split-dwarf"],
        Family::Rustc => ["-Cdebuginfo=1", "-Cstrip=none"],
    };
    let flags = flags.map(String::from);
    let mut variant = rig.baseline.variant.clone();
    let units = own.iter().filter(|it| !it.symbol.is_empty()).map(|it| it.unit.clone());
    match units.collect::<Option<Vec<_>>>().filter(|_| facts.method == Method::Replay) {
        Some(units) => {
            variant.recipe.files.extend(units.into_iter().map(|it| (it, flags.to_vec())))
        }
        None => variant.recipe.flags.extend(flags),
    }
    blame(rig.build_unguarded(variant), "the program cannot be built with line tables").map(Some)
}

/// Empty where the function has no line tables that can be read.
pub(super) fn spots(function: &SampledFunction) -> Vec<Spot> {
    let offsets: Vec<u64> = function.offsets.keys().copied().collect();
    let found = function.built_file.as_ref().and_then(|file| frames(file, &offsets).ok());
    let spots = found.into_iter().flatten().zip(function.offsets.values());
    let spots = spots.map(|(frames, &share)| Spot { frames, share });
    spots.filter(|spot| !spot.frames.is_empty()).collect()
}
