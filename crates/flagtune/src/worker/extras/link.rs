//! Options that make calls between a program and its shared libraries direct, and ThinLTO.

use crate::axes::Axes;
use crate::error::Result;
use crate::lab::{Account, Accounts, is_library};
use crate::menu::{CompilerMenu, Extra};
use crate::recipe::{Kind, Recipe};
use crate::space::TuningSpace;

/// The share of the time in shared libraries that a call through the PLT is likely to add.
const PLT_COST: f64 = 0.1;

/// The share of a library's own time that it is likely to save once it may inline its own functions.
const INTERPOSITION_COST: f64 = 0.2;

/// ThinLTO is seldom faster than the full form, so it gets only time that the search can spare.
const THIN_GAIN: f64 = 0.005;

/// ThinLTO with lld, if the compiler with this index has that as well as its usual form.
pub(super) fn thin_lto(
    space: &TuningSpace,
    index: usize,
    compiler: &CompilerMenu,
) -> Option<Extra> {
    let mut others = space.forms_of_lto(index).filter(|step| !compiler.big_steps.contains(step));
    let thin = others.find(|step| step.to_string().starts_with("-flto=thin"))?;
    Some(Extra { steps: Recipe::from_iter([thin]), likely_gain: THIN_GAIN })
}

/// The allowed link options of a compiler, all together, if any of the time is in shared libraries.
pub(super) fn offer(
    space: &TuningSpace,
    compiler: Option<&str>,
    accounts: &Accounts,
) -> Result<Option<Extra>> {
    let own = accounts.share(|it| matches!(it, Account::Built(name) if is_library(name)));
    let others = accounts.share(|it| matches!(it, Account::Library(_) | Account::Allocator));
    let axes = Axes::of(&space.axes, compiler)?;
    let steps = axes.all().iter().filter(|axis| axis.is_option()).map(|axis| axis.step(1.0));
    let gains = steps.filter(|step| step.kind() == Kind::Link).map(|step| match step.to_string() {
        flag if flag == "-fno-plt" => (step, PLT_COST * (own + others)),
        flag if flag == "-fplt" => (step, 0.0),
        _ => (step, INTERPOSITION_COST * own),
    });
    let (steps, gains): (Vec<_>, Vec<_>) = gains.filter(|(_, gain)| *gain > 0.0).unzip();
    let likely_gain = gains.into_iter().reduce(f64::max);
    Ok(likely_gain.map(|likely_gain| Extra { steps: Recipe::from_iter(steps), likely_gain }))
}
