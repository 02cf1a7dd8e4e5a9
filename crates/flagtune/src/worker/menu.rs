//! Finding which steps can be tried on this program, and why the others cannot.

use std::collections::BTreeMap;

use flagtune_measure::are_numeric;
use flagtune_pipeline::Aim;
use flagtune_toolchain::{Class, Method, why_no_profiles};

use super::extras;
use crate::error::Result;
use crate::lab::{Accounts, Lab, SampledFunction};
use crate::menu::{CompilerMenu, Menu};
use crate::recipe::{Kind, Step};
use crate::record::NotTried;
use crate::space::{Branch, PassChoice, TuningSpace};

/// The code of a few hot loops fits in this many cache lines.
const LOOP_LINES: usize = 16;
const CACHE_LINE: u64 = 64;

/// Numeric code spends at least this share of its time on the arithmetic itself.
const NUMERIC_SHARE: f64 = 0.1;

/// `unfit` says why each of some installed compilers is not among the space's. `functions` are those
/// of a sampled run, and may be none; `accounts` says where the rest of its time went.
pub(super) fn menu(
    lab: &Lab,
    space: &TuningSpace,
    unfit: Vec<String>,
    functions: &[SampledFunction],
    accounts: Option<&Accounts>,
) -> Result<Menu> {
    let Some(own) = space.branches.first() else {
        return Ok(Menu { compilers: vec![CompilerMenu::default()], ..Menu::default() });
    };
    let config = &lab.config;
    let (concentration, is_scalar) = (concentration(functions), is_scalar(functions));
    let mut menu = Menu { concentration, is_scalar, ..Menu::default() };
    let (mut profile_faults, mut order_faults) = (Vec::new(), Vec::new());
    let defers_profile = needs_whole_vectors(lab, functions)?;
    for (index, branch) in space.branches.iter().enumerate() {
        let mut compiler = space.menu(index, config)?;
        compiler.defers_profile = defers_profile;
        match profile_obstacle(lab, branch) {
            None => compiler.big_steps.push(Step::Profile),
            Some(why) => profile_faults.push(why),
        }
        match pass_order(lab, branch) {
            Ok(aim) => compiler.pass_order = Some(aim),
            Err(why) => order_faults.extend(why),
        }
        menu.compilers.push(compiler);
    }
    // Loops are patched for speed, so for a size there is nothing to explain.
    let wants_loops = config.tries(Kind::Loops) && !config.objective.quantity.is_static();
    let loops_fault = crate::loops::obstacle(lab).filter(|_| wants_loops);
    menu.has_loops = wants_loops && loops_fault.is_none();

    let left_out = |kind| {
        let is_of_kind = |name: &str| Kind::of_option(name) == kind;
        let is_offered = own.catalogue.knobs.iter().any(|knob| is_of_kind(&knob.name));
        let options =
            own.catalogue.left_out.iter().filter(|it| !is_offered && is_of_kind(&it.name));
        // Each architecture names its instruction set with another option.
        let option = options.min_by_key(|it| it.reason.ends_with("architecture"));
        Vec::from_iter(option.map(|it| format!("{}: {}", it.name, it.reason)))
    };
    let faults = [
        (Kind::Compiler, unfit),
        (Kind::Isa, left_out(Kind::Isa)),
        (Kind::Flags, Vec::new()),
        (Kind::Passes, order_faults),
        (Kind::Lto, left_out(Kind::Lto)),
        (Kind::Pgo, profile_faults),
        (Kind::Loops, Vec::from_iter(loops_fault)),
    ];
    for (kind, mut reasons) in faults {
        if !config.tries(kind) {
            reasons = vec![NotTried::UNWANTED.into()];
        }
        reasons.dedup();
        menu.unavailable.extend(reasons.into_iter().map(|reason| NotTried { kind, reason }));
    }
    extras::add(&mut menu, lab, space, accounts)?;
    Ok(menu)
}

/// Whether most of the time is in files that must keep their vector maths calls. With a profile they are
/// held, and lose all that the stack would have gained there.
fn needs_whole_vectors(lab: &Lab, functions: &[SampledFunction]) -> Result<bool> {
    let files = &lab.freedoms(None)?.whole_vectors;
    let own = functions.iter().filter(|it| it.unit.as_ref().is_some_and(|it| files.contains(it)));
    Ok(own.map(|it| it.share).sum::<f64>() > 0.5)
}

/// Why a compiler cannot be given a profile of the workloads.
fn profile_obstacle(lab: &Lab, branch: &Branch) -> Option<String> {
    let (config, runs_here) = (&lab.config, lab.baseline.image().is_some_and(|it| it.runs_here));
    let is_asked_for = config.allow.contains(&Class::Pgo);
    if !config.tries(Kind::Pgo) {
        Some(NotTried::UNWANTED.into())
    } else if !is_asked_for && config.objective.quantity.is_static() {
        Some("a profile seldom helps a size; --allow pgo tries one".into())
    } else if !is_asked_for && !runs_here {
        Some("the program is built for another processor; --allow pgo tries one anyway".into())
    } else {
        why_no_profiles(&branch.compiler, &lab.supervisor)
    }
}

/// What a compiler's passes would be ordered for, or why they cannot be if that is worth saying.
fn pass_order(lab: &Lab, branch: &Branch) -> Result<Aim, Option<String>> {
    let is_replayed = lab.facts().is_some_and(|facts| facts.method == Method::Replay);
    match &branch.passes {
        Some(PassChoice::Tuned { aim, .. }) if is_replayed => Ok(*aim),
        Some(PassChoice::Tuned { .. }) => Err(Some("the build's steps cannot be replayed".into())),
        Some(PassChoice::Impossible(why)) => Err(Some(why.clone())),
        Some(PassChoice::Excluded) | None => Err(None),
    }
}

/// The share of the program's own time that is spent in as much code as a few loops have. One large
/// function, such as an interpreter's, spreads its time as widely as many small ones do.
fn concentration(functions: &[SampledFunction]) -> Option<f64> {
    let mut lines = BTreeMap::<_, f64>::new();
    for function in functions.iter().filter(|function| function.built_file.is_some()) {
        for (offset, share) in &function.offsets {
            *lines.entry((&function.image, offset / CACHE_LINE)).or_default() += share;
        }
    }
    let mut shares: Vec<f64> = lines.into_values().collect();
    shares.sort_by(|a, b| b.total_cmp(a));
    let total: f64 = shares.iter().sum();
    (total > 0.0).then(|| shares.iter().take(LOOP_LINES).sum::<f64>() / total)
}

/// Whether little of the program's own time is in floating-point or vector instructions.
fn is_scalar(functions: &[SampledFunction]) -> bool {
    let mut files = BTreeMap::<_, Vec<(u64, f64)>>::new();
    for function in functions {
        let Some(file) = &function.built_file else { continue };
        files.entry(file).or_default().extend(function.offsets.clone());
    }
    let (mut numeric, mut total) = (0.0, 0.0);
    for (file, samples) in files {
        let Ok(kinds) = are_numeric(file, samples.iter().map(|(offset, _)| *offset)) else {
            return false;
        };
        for ((_, share), is_numeric) in samples.iter().zip(kinds) {
            total += share;
            numeric += if is_numeric { *share } else { 0.0 };
        }
    }
    numeric < NUMERIC_SHARE * total
}
