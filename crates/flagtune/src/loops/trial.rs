//! Building, checking and timing patches.

use std::time::Duration;

use flagtune_measure::Instant;

use super::diff::{Patch, by_file, patched};
use crate::config::Config;
use crate::error::Result;
use crate::lab::{Attempt, Bench, Rounds, Stop, Workloads, blame};
use crate::observer::{Observer, Progress};
use crate::plan::FEWEST_ROUNDS;
use crate::record::Gain;

/// Without a `--budget`, no patch is started after the first, and none is timed for longer than
/// the second once it has had its fewest rounds.
const USUAL_BUDGET: Duration = Duration::from_secs(300);
const USUAL_CONFIRMATION: Duration = Duration::from_secs(20);

const MOST_ROUNDS: usize = 40;

pub(super) fn deadline(config: &Config) -> Option<Instant> {
    Instant::now().checked_add(config.options.budget.map_or(USUAL_BUDGET, |budget| budget.0))
}

/// What became of one patch.
pub(super) struct Timing {
    pub measured: Option<Gain>,
    /// `None` if its gain is confirmed.
    pub left_out: Option<String>,
}

pub(super) struct Kept {
    /// The diffs of the patches that pay, and their speedup together.
    pub patch: Vec<u8>,
    pub gain: Gain,
    /// One for each patch that was offered.
    pub timings: Vec<Timing>,
}

impl Timing {
    fn untimed(why: impl ToString) -> Self {
        Self { measured: None, left_out: Some(why.to_string()) }
    }

    fn speedup(&self) -> f64 {
        self.measured.unwrap_or_default().speedup
    }
}

/// Times each candidate alone, and then together those that gain and do not overlap.
pub(super) fn keep_those_that_pay(
    bench: &mut Bench,
    candidates: &[&Patch],
    deadline: Option<Instant>,
    observer: &dyn Observer,
) -> Result<Kept> {
    let stage = |stage: &str| observer.progress(&Progress::at(stage));
    let has_budget = bench.lab().config.options.budget.is_some();
    // What is left is shared among the patches still to time.
    let time_for_one_of = |patches: usize| {
        let left = deadline.map(|it| it.saturating_duration_since(Instant::now()) / patches as u32);
        let left = left.unwrap_or(USUAL_CONFIRMATION);
        if has_budget { left } else { left.min(USUAL_CONFIRMATION) }
    };
    let is_one_of_many = candidates.len() > 1;
    let mut timings = Vec::new();
    for (number, candidate) in candidates.iter().enumerate() {
        let time = time_for_one_of(candidates.len() - number + usize::from(is_one_of_many));
        timings.push(if time.is_zero() && number > 0 {
            Timing::untimed("the --budget ran out before its turn")
        } else {
            stage(&format!("timing the change at {}", candidate.place()));
            judge(bench, &[candidate], time, is_one_of_many)?
        });
    }

    let mut gaining: Vec<usize> =
        (0..candidates.len()).filter(|&it| timings[it].left_out.is_none()).collect();
    gaining.sort_by(|&a, &b| timings[b].speedup().total_cmp(&timings[a].speedup()));
    let mut chosen: Vec<&Patch> = Vec::new();
    for &number in &gaining {
        match chosen.iter().any(|it| it.overlaps(candidates[number])) {
            true => timings[number].left_out = Some("a faster patch changes the same loops".into()),
            false => chosen.push(candidates[number]),
        }
    }
    let mut gain = gaining.first().and_then(|&best| timings[best].measured).unwrap_or_default();
    if chosen.len() > 1 {
        stage("timing the changes together");
        match judge(bench, &chosen, time_for_one_of(1), false)? {
            Timing { measured: Some(together), left_out: None } => gain = together,
            Timing { left_out, .. } => {
                chosen.truncate(1);
                let why = format!("together with the others: {}", left_out.unwrap_or_default());
                for &number in &gaining[1..] {
                    timings[number].left_out.get_or_insert_with(|| why.clone());
                }
            }
        }
    }

    let diffs = by_file(&chosen).unwrap_or_default().into_iter().map(|it| it.diff);
    Ok(Kept { patch: String::from_iter(diffs).into(), gain, timings })
}

fn judge(bench: &mut Bench, patch: &[&Patch], time: Duration, screens: bool) -> Result<Timing> {
    match measure(bench, patch, time, screens) {
        Err(Stop::Rejected(rejection, _)) => {
            Ok(Timing::untimed(bench.lab().as_the_user_sees(&format!("it {rejection}"))))
        }
        other => blame(other, "the patch fails"),
    }
}

/// If it `screens`, a few runs come first, and end it there unless they show some gain.
fn measure(bench: &mut Bench, patch: &[&Patch], time: Duration, screens: bool) -> Attempt<Timing> {
    let until = Instant::now().checked_add(time);
    let baseline = bench.lab().baseline.clone();
    let Some(variant) = patched(baseline.variant.clone(), patch) else {
        return Ok(Timing::untimed("a line that it changes is not UTF-8"));
    };
    let candidate = bench.lab().build_for_release(variant, None)?;
    if candidate.key == baseline.key {
        return Ok(Timing::untimed("it compiles to the same code"));
    }
    let no_gain = || Some("it is not measurably better".into());
    if screens {
        let rounds = Rounds::exactly(FEWEST_ROUNDS);
        let gain =
            bench.compare(&baseline, &candidate, Workloads::Tuning, rounds)?.gain(bench.scorer());
        if gain.centre <= 0.0 {
            return Ok(Timing { measured: Some(gain.into()), left_out: no_gain() });
        }
    }
    let evidence =
        bench.prove(&candidate, Rounds::between(2 * FEWEST_ROUNDS, MOST_ROUNDS, until))?;
    let left_out = match evidence.holds {
        true => None,
        false if evidence.breaks_limits => Some("it breaks a --limit".into()),
        false => no_gain(),
    };
    Ok(Timing { measured: Some(evidence.proof.gain), left_out })
}
