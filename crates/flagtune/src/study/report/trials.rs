//! What a report needs of the trials, gathered in one pass over them.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};

use flagtune_report::{Failure, Technique, TrialResult};

use crate::lab::Cause;
use crate::record::{Axis, Standing};
use crate::store::{Stage, Trial};
use crate::study::Rejections;

const MOST_SUSPECTS: usize = 5;

/// An axis, and the bits of its value.
type Setting = (usize, u64);

#[derive(Default)]
pub(super) struct Tally {
    pub trials: Vec<flagtune_report::Trial>,
    /// The score of the latest leader.
    lead: f64,
    techniques: BTreeMap<String, Technique>,
    passed: HashSet<Setting>,
    rejected: BTreeMap<Cause, HashMap<Setting, usize>>,
}

impl Tally {
    pub fn add(&mut self, Trial { stage, technique, ended, point, verdict, .. }: &Trial) {
        if *stage == Stage::Baseline {
            return;
        }
        let result = match (&verdict.win, &verdict.standing) {
            (Some(win), _) => TrialResult::Led(win.leader.score.speedup()),
            (_, Standing::Measured(score)) if score.excess > 0.0 => {
                TrialResult::OverLimit(score.speedup())
            }
            (_, Standing::Measured(score)) => TrialResult::Measured(score.speedup()),
            (_, Standing::CutShort(score)) => TrialResult::CutShort((-score).exp()),
            (_, Standing::Rejected(_)) => TrialResult::Rejected,
        };
        self.trials.push(flagtune_report::Trial { ended: *ended, result });

        let settings = point.settings().iter().map(|(axis, value)| (*axis, value.to_bits()));
        match &verdict.standing {
            Standing::Rejected(rejection) if *stage == Stage::Search => {
                let counts = self.rejected.entry(rejection.cause).or_default();
                settings.for_each(|setting| *counts.entry(setting).or_default() += 1);
            }
            Standing::Rejected(_) => {}
            _ => self.passed.extend(settings),
        }
        // The leader's own code with fewer options takes the lead, but is no new best.
        let lead = verdict.win.as_ref().map_or(self.lead, |win| win.leader.score.total);
        let has_gained = std::mem::replace(&mut self.lead, lead) != lead;
        if *stage == Stage::Search {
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

    pub fn failures(&self, groups: &[Rejections], axes: &[Axis]) -> Vec<Failure> {
        let failure = |Rejections { trials, first }: &Rejections| {
            // A trial changes many options, so one failure says nothing of any of them.
            let is_common = |count: usize| count >= (trials / 4).max(2);
            let counts = self.rejected.get(&first.cause).into_iter().flatten();
            // An option of which no value passed is blamed as one, whichever values were tried.
            let mut suspects = BTreeMap::<(usize, Option<u64>), (usize, String)>::new();
            for (&(axis, bits), count) in counts.filter(|(it, _)| !self.passed.contains(it)) {
                let has_passed = self.passed.iter().any(|(passed, _)| *passed == axis);
                let several = |known: &mut (usize, String)| {
                    *known = (known.0 + count, axes[axis].dimension.name.clone());
                };
                let alone = || (*count, axes[axis].spell(f64::from_bits(bits)));
                let key = (axis, has_passed.then_some(bits));
                suspects.entry(key).and_modify(several).or_insert_with(alone);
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
    use flagtune_search::{Dimension, Domain};

    use super::*;
    use crate::lab::Rejection;

    #[test]
    fn an_option_whose_every_value_failed_is_blamed_before_its_companions() {
        let axis = |name: &str| Axis {
            dimension: Dimension::new(name, Domain::Choice { count: 3 }, 0.0),
            labels: ["", "a", "b"].map(|value| format!("{name}={value}")).into(),
            exact: None,
        };
        let setting = |axis, value: f64| (axis, value.to_bits());
        let counts = [
            (setting(0, 1.0), 2),
            (setting(1, 1.0), 2),
            (setting(1, 2.0), 1),
            (setting(2, 1.0), 3),
        ];
        let tally = Tally {
            passed: [setting(2, 1.0)].into(),
            rejected: [(Cause::Build, counts.into())].into(),
            ..Tally::default()
        };
        let group = Rejections { trials: 3, first: Rejection::new(Cause::Build, "") };
        let failures = tally.failures(&[group], &["-funroll", "-march", "-O"].map(axis));
        assert_eq!(failures[0].suspects[0], "-march");
        assert_eq!(failures[0].suspects.len(), 2);
    }
}
