//! From samples to a profile.

use super::next::next_steps;
use super::{Caller, HotFunction, Profile, TimeShare, lines, loops, machine};
use crate::error::Result;
use crate::lab::{Accounts, Depth, Lab, Sampled, SampledFunction, hot};

/// With fewer samples a share may be off by 5 points.
const FEW_SAMPLES: u64 = 400;

/// The hot functions, with their loops. `stage` is told what is being done.
pub(super) fn in_full(lab: &Lab, sampled: &Sampled, stage: &dyn Fn(&str)) -> Result<Profile> {
    let threshold = lab.config.threshold();
    // Sampling again may lift a function over the threshold.
    let warm = hot(lab.functions(&lab.baseline, sampled)?, threshold / 2.0);
    stage("finding the hot lines");
    let with_lines = lines::build_with_lines(lab, &warm)?;
    let program = with_lines.as_ref().unwrap_or(&lab.baseline);
    let has_other_code = program.key != lab.baseline.key;
    let again = has_other_code.then(|| lab.sample(program, Depth::Callers)).transpose()?;
    let sampled = again.as_ref().unwrap_or(sampled);
    let all = lab.functions(program, sampled)?;
    let accounts = lab.accounts(sampled, &all);
    let (mut profile, functions) = outline(lab, sampled, all, &accounts);
    profile.roofline = machine::roofline(&lab.config.options, stage, &mut profile.notes);
    if let Some(peaks) = profile.peaks().cloned() {
        stage("examining the loops");
        let loops = loops::hot_loops(lab, &functions, &peaks, &mut profile.notes)?;
        profile.functions.iter_mut().zip(loops).for_each(|(it, loops)| it.loops = loops);
        profile.next = next_steps(&accounts, &profile.functions);
    }
    Ok(profile)
}

/// The hot functions alone, which needs no compiler.
pub(super) fn shares(lab: &Lab, sampled: &Sampled) -> Result<Profile> {
    let all = lab.functions(&lab.baseline, sampled)?;
    let accounts = lab.accounts(sampled, &all);
    Ok(outline(lab, sampled, all, &accounts).0)
}

/// The profile without its loops, and those of `all` the sampled functions that are in it.
fn outline(
    lab: &Lab,
    sampled: &Sampled,
    all: Vec<SampledFunction>,
    accounts: &Accounts,
) -> (Profile, Vec<SampledFunction>) {
    let threshold = lab.config.threshold();
    let shares = accounts.largest_first().into_iter();
    let shares = shares.map(|(account, share)| TimeShare { name: account.to_string(), share });
    let functions = hot(all, threshold);
    let mut notes = Vec::new();
    match sampled.samples() {
        0 => notes.push("No sample was taken: give the program more work.".into()),
        1..FEW_SAMPLES => notes.push("With so few samples the shares are rough.".into()),
        _ => {}
    }
    let seen = sampled.sampled_seconds() / sampled.wall_seconds();
    if seen < 0.5 && sampled.samples() > 0 {
        notes.push(format!(
            "The samples cover {:.0}% of the run's time. In the rest it was starting, waiting, in \
             the kernel, or in processes that a daemon started.",
            100.0 * seen
        ));
    }
    if functions.first().is_some_and(|hottest| hottest.share < threshold) {
        notes.push("No function reaches the threshold; lower --threshold to see more.".into());
    }
    let profile = Profile {
        accounts: shares.collect(),
        functions: functions.iter().map(|function| without_loops(lab, function)).collect(),
        threshold,
        samples: sampled.samples(),
        cpu_seconds: sampled.seconds(),
        cores: ((sampled.seconds() / sampled.wall_seconds()).round() as usize).max(1),
        roofline: None,
        notes,
        next: next_steps(accounts, &[]),
    };
    (profile, functions)
}

fn without_loops(lab: &Lab, function: &SampledFunction) -> HotFunction {
    let callers = function.callers.iter().map(|caller| {
        let (file, line) = lines::of_call(lab, caller).unzip();
        Caller { name: caller.name.clone(), share: caller.share, file, line }
    });
    HotFunction {
        name: function.name.clone(),
        // Rounding can take a sum of shares past 1.
        share: function.share.min(1.0),
        unit: function.unit.clone(),
        image: function.image.file_name().unwrap_or_default().to_string_lossy().into_owned(),
        callers: callers.collect(),
        loops: Vec::new(),
    }
}
