//! What a report needs of the trials, gathered in one pass over them.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};

use flagtune_report::{Failure, Technique, TrialResult};

use crate::recipe::Step;
use crate::record::{Purpose, Standing, Trial};
use crate::rejection::Cause;
use crate::study::Rejections;

const MOST_SUSPECTS: usize = 5;

#[derive(Default)]
pub(super) struct Tally {
    pub trials: Vec<flagtune_report::Trial>,
    /// The score of each track's latest winner.
    leads: [f64; 2],
    techniques: BTreeMap<String, Technique>,
    passed: HashSet<Step>,
    rejected: BTreeMap<Cause, HashMap<Step, usize>>,
}

impl Tally {
    /// `leads` says whether it took the lead of the whole track.
    pub fn add(&mut self, trial: &Trial, leads: bool) {
        let Trial { purpose, track, technique, ended, recipe, measurement, .. } = trial;
        if *purpose == Purpose::Baseline {
            return;
        }
        let result = match &measurement.standing {
            Standing::Measured(score) if leads => TrialResult::Led(score.speedup()),
            Standing::Measured(score) if score.excess > 0.0 => {
                TrialResult::OverLimit(score.speedup())
            }
            Standing::Measured(score) => TrialResult::Measured(score.speedup()),
            Standing::CutShort(score) => TrialResult::CutShort((-score).exp()),
            Standing::Rejected(_) => TrialResult::Rejected,
        };
        self.trials.push(flagtune_report::Trial { ended: *ended, result });

        match &measurement.standing {
            Standing::Rejected(rejection) if *purpose == Purpose::Search => {
                let counts = self.rejected.entry(rejection.cause).or_default();
                recipe.steps().for_each(|step| *counts.entry(step.clone()).or_default() += 1);
            }
            Standing::Rejected(_) => {}
            _ => {
                let new: Vec<_> = recipe.steps().filter(|it| !self.passed.contains(it)).collect();
                self.passed.extend(new.into_iter().cloned());
            }
        }
        // The leader's own code with fewer options takes the lead, but is no new best.
        let won = measurement.standing.score().filter(|_| measurement.win.is_some());
        let lead = &mut self.leads[*track as usize];
        let has_gained = won.is_some_and(|it| std::mem::replace(lead, it.total) != it.total);
        if matches!(purpose, Purpose::Search | Purpose::Move) {
            let name = flagtune_search::Share::technique_of(technique);
            let share = self.techniques.entry(name.into()).or_default();
            share.trials += 1;
            share.wins += usize::from(has_gained);
        }
    }

    /// Most used first.
    pub fn techniques(&self) -> Vec<Technique> {
        let named =
            self.techniques.iter().map(|(name, it)| Technique { name: name.clone(), ..*it });
        let mut techniques: Vec<_> = named.collect();
        techniques.sort_by_key(|technique| Reverse(technique.trials));
        techniques
    }

    pub fn failures(&self, groups: &[Rejections]) -> Vec<Failure> {
        let failure = |Rejections { trials, first }: &Rejections| {
            // A trial changes many options, so one failure says nothing of any of them.
            let is_common = |count: usize| count >= (trials / 4).max(2);
            let counts = self.rejected.get(&first.cause).into_iter().flatten();
            // An option of which no value passed is blamed as one, whichever values were tried.
            let mut suspects = BTreeMap::<String, (usize, String)>::new();
            for (step, count) in counts.filter(|(it, _)| !self.passed.contains(it)) {
                let has_passed = self.passed.iter().any(|passed| passed.name() == step.name());
                let key = step.name().filter(|_| !has_passed).map_or(step.to_string(), Into::into);
                let several = |known: &mut (usize, String)| *known = (known.0 + count, key.clone());
                suspects
                    .entry(key.clone())
                    .and_modify(several)
                    .or_insert((*count, step.to_string()));
            }
            let mut suspects: Vec<_> =
                suspects.into_values().filter(|it| is_common(it.0)).collect();
            suspects.sort_by_key(|(count, _)| Reverse(*count));
            Failure {
                cause: first.cause.to_string(),
                trials: *trials,
                example: first.detail.clone(),
                suspects: suspects.into_iter().take(MOST_SUSPECTS).map(|it| it.1).collect(),
            }
        };
        groups.iter().map(failure).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rejection::Rejection;

    #[test]
    fn an_option_whose_every_value_failed_is_blamed_before_its_companions() {
        let step = |flag: &str| Step::option(flag.split('=').next().unwrap(), flag);
        let counts = [("-funroll=a", 2), ("-march=a", 2), ("-march=b", 1), ("-O=a", 3)];
        let tally = Tally {
            passed: [step("-O=a")].into(),
            rejected: [(Cause::Build, counts.map(|(flag, count)| (step(flag), count)).into())]
                .into(),
            ..Tally::default()
        };
        let group = Rejections { trials: 3, first: Rejection::new(Cause::Build, "") };
        let failures = tally.failures(&[group]);
        assert_eq!(failures[0].suspects[0], "-march");
        assert_eq!(failures[0].suspects.len(), 2);
    }
}
