//! What `auto` takes from the model: its first candidates, and which options tend to matter.

use std::collections::{BTreeMap, BTreeSet};

use flagtune_predict::{Inputs, Model};
use flagtune_toolchain::Values;

use super::walk::Walker;
use super::{Extractor, Hot, ModelStates};
use crate::error::Result;
use crate::lab::Lab;
use crate::space::Branch;

/// How many predictions `auto` tries.
const FIRST_CANDIDATES: usize = 5;

/// The model's advice, by knob.
#[derive(Default)]
pub(crate) struct Foresight {
    /// A name and settings for each candidate. They also reset the other candidates' knobs, so
    /// that each can be put on top of whatever leads.
    pub candidates: Vec<(String, Vec<(usize, i64)>)>,
    /// A factor on the weight of some knobs.
    pub prior: BTreeMap<usize, f64>,
}

impl Foresight {
    /// It costs a few compiles of one file: a trial has one set of options, so only the hottest
    /// function's file is read, and only static features, since others need more runs.
    pub fn of(
        lab: &Lab,
        branch: &Branch,
        model: &Model,
        hot: impl FnOnce() -> Vec<Hot>,
    ) -> Result<Self> {
        let statics = model.scores().filter(|score| score.inputs == Inputs::Static);
        let best_of_several = statics.reduce(|a, b| if b.top_five > a.top_five { b } else { a });
        let Some((_, policy)) = model.policy(|score| Some(score) == best_of_several) else {
            return Ok(Self::default());
        };
        let wants_features = policy.reads_features();
        let mut hot = if wants_features { hot() } else { Vec::new() };
        let hottest = hot.first().map(|function| function.unit.clone());
        hot.retain(|function| Some(&function.unit) == hottest.as_ref());
        let (model_states, catalogue) =
            (&ModelStates::new(policy.tree(), branch), &branch.catalogue);
        let states = model_states.tree.states();
        // Passes are not among the search's dimensions.
        let allowed: Vec<bool> = states
            .clone()
            .map(|state| model_states.open[state] && !model_states.has_passes(state))
            .collect();
        let mut walker = Walker {
            policy: &policy,
            model_states,
            extractor: Extractor::new(lab),
            wants_features,
        };
        let shortlist = walker.advise(&hot, &allowed, FIRST_CANDIDATES)?.shortlist;

        let knobs: BTreeSet<usize> =
            states.flat_map(|state| model_states.settings(state).keys().copied()).collect();
        let candidates = shortlist.into_iter().map(|state| {
            let value = |knob: usize| match (
                model_states.settings(state).get(&knob),
                &catalogue.knobs[knob].values,
            ) {
                (Some(value), _) | (None, Values::Integer { default: value, .. }) => *value,
                (None, Values::Choice(_)) => 0,
            };
            let name = format!("predicted {}", model_states.steps(state).join(" + "));
            (name, knobs.iter().map(|&knob| (knob, value(knob))).collect())
        });
        let mut prior = BTreeMap::new();
        for (action, factor) in model.prior() {
            for knob in catalogue.settings(&action.flags).into_keys() {
                prior.entry(knob).and_modify(|known| *known = factor.max(*known)).or_insert(factor);
            }
        }
        Ok(Self { candidates: candidates.collect(), prior })
    }
}
