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
            let mut suspects: Vec<_> = counts
                .filter(|(setting, count)| is_common(**count) && !self.passed.contains(setting))
                .map(|(setting, count)| (Reverse(count), *setting))
                .collect();
            suspects.sort();
            let spell = |(_, (axis, bits)): &(_, Setting)| axes[*axis].spell(f64::from_bits(*bits));
            Failure {
                cause: first.cause.to_string(),
                trials: *trials,
                example: first.detail.clone(),
                suspects: suspects.iter().take(MOST_SUSPECTS).map(spell).collect(),
            }
        };
        groups.iter().map(failure).collect()
    }
}
