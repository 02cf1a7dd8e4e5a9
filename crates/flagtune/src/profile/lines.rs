//! Finding the source lines of samples.
//!
//! Debug information can change Clang's and rustc's code, so the baseline has none. It is added in
//! a second build, which is sampled again only if its code differs.

use std::path::Path;

use flagtune_analyze::is_library;
use flagtune_measure::{Frame, demangle, frames};
use flagtune_toolchain::{Compilation, Family, Method};

use super::matching::stem;
use crate::error::Result;
use crate::lab::{Candidate, Lab, SampledCaller, SampledFunction, blame};
use crate::variant::Variant;

/// What makes GCC and Clang write down the line of each instruction.
pub(crate) const LINE_TABLES: [&str; 2] = ["-g1", "-gno-split-dwarf"];

/// How many bytes before an instruction are searched for a line, if it has none of the user's.
const LOOK_BACK: u64 = 64;

/// An instruction that has samples.
pub(crate) struct Spot {
    /// Its line, then those of the calls that were inlined to put it there.
    pub frames: Vec<Frame>,
    pub share: f64,
}

/// The baseline with line tables for at least these functions and their callers; `None` if none of
/// them is its own.
pub(super) fn build_with_lines(
    lab: &Lab,
    functions: &[SampledFunction],
) -> Result<Option<Candidate>> {
    let own: Vec<_> = functions.iter().filter(|it| it.built_file.is_some()).collect();
    let callers = functions.iter().flat_map(|it| &it.callers);
    let calling: Vec<_> = callers.filter_map(|it| it.unit.clone()).collect();
    let facts = lab.facts().filter(|_| !own.is_empty() || !calling.is_empty());
    let Some((facts, compiler)) = facts.and_then(|it| Some((it, it.compiler.as_ref()?))) else {
        return Ok(None);
    };
    let flags = line_tables(compiler.family);
    let mut variant = lab.baseline.variant.clone();
    let units = own.iter().filter(|it| !it.symbol.is_empty()).map(|it| it.unit.clone());
    match units.collect::<Option<Vec<_>>>().filter(|_| facts.method == Method::Replay) {
        Some(units) => variant
            .delta
            .files
            .extend(units.into_iter().chain(calling).map(|it| (it, flags.to_vec()))),
        None => variant.delta.flags.extend(flags),
    }
    blame(lab.build_unguarded(variant), "the program cannot be built with line tables").map(Some)
}

/// The variant with line tables for every file, and without a new layout, which would lose them.
pub(crate) fn with_line_tables(lab: &Lab, variant: &Variant) -> Variant {
    let compiler = lab.facts().and_then(|facts| facts.compiler.as_ref());
    let mut variant = variant.clone();
    variant.delta.layout = None;
    variant.delta.flags.extend(compiler.into_iter().flat_map(|it| line_tables(it.family)));
    variant
}

fn line_tables(family: Family) -> [String; 2] {
    let flags = match family {
        Family::Gcc | Family::Clang => LINE_TABLES,
        Family::Rustc => ["-Cdebuginfo=1", "-Cstrip=none"],
    };
    flags.map(String::from)
}

/// Empty where the function has no line tables that can be read.
pub(crate) fn spots(function: &SampledFunction) -> Vec<Spot> {
    let read = |offsets: &[u64]| {
        function.built_file.as_ref().and_then(|file| frames(file, offsets).ok()).unwrap_or_default()
    };
    let has_users_line = |frames: &[Frame]| frames.iter().any(is_users);
    let offsets: Vec<u64> = function.offsets.keys().copied().collect();
    let mut found = read(&offsets);

    // LLVM gives no line to some instructions, such as a counter's increment. One of those may have
    // most of a loop's samples, since they land just after the slow instruction.
    let lost: Vec<usize> = (0..found.len()).filter(|&it| !has_users_line(&found[it])).collect();
    let behind = |&index: &usize| {
        let offset = offsets[index];
        (1..=LOOK_BACK).map(move |bytes| offset.saturating_sub(bytes))
    };
    let earlier = read(&lost.iter().flat_map(behind).collect::<Vec<_>>());
    let is_in_function = |frames: &[Frame]| {
        let outermost = frames.last().and_then(|frame| frame.function.as_deref());
        outermost.is_some_and(|name| stem(&demangle(name)) == stem(&function.name))
    };
    for (index, earlier) in lost.into_iter().zip(earlier.chunks(LOOK_BACK as usize)) {
        if let Some(nearest) = earlier.iter().find(|it| has_users_line(it) && is_in_function(it)) {
            found[index].clone_from(nearest);
        }
    }
    let spots = found.into_iter().zip(function.offsets.values());
    let spots = spots.map(|(frames, &share)| Spot { frames, share });
    spots.filter(|spot| !spot.frames.is_empty()).collect()
}

/// The file and line of a caller's hottest call.
pub(super) fn of_call(lab: &Lab, caller: &SampledCaller) -> Option<(String, u32)> {
    let home = lab.compilations(caller.unit.as_ref()?).into_iter().next()?;
    let frame = frames(&caller.file, &[caller.offset]).ok()?.pop()?.into_iter().find(is_users)?;
    Some((shown_file(&frame.file, &home, &lab.config.root), frame.line))
}

/// A file that a compile named, relative to the user's folder if it is in it.
pub(super) fn shown_file(named: &Path, home: &Compilation, root: &Path) -> String {
    let file = home.user_file(named).unwrap_or_else(|| named.into());
    file.strip_prefix(root).unwrap_or(&file).to_string_lossy().into_owned()
}

fn is_users(frame: &Frame) -> bool {
    !is_library(&frame.file.to_string_lossy())
}
