//! Taking each hot function through the policy, one action at a time.

use std::collections::BTreeMap;
use std::time::Duration;

use flagtune_measure::Instant;
use flagtune_predict::{Dynamic, Opinion, Policy, State};
use serde::{Deserialize, Serialize};

use super::{Extractor, ModelStates};
use crate::error::Result;
use crate::lab::SampledFunction;

/// A hot function that the build compiles.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Hot {
    pub name: String,
    pub symbol: String,
    pub unit: String,
    pub share: f64,
    pub dynamic: Option<Dynamic>,
}

impl Hot {
    /// `None` for code that no flag can reach, such as the C library's.
    pub fn new(function: &SampledFunction) -> Option<Self> {
        let SampledFunction { name, symbol, share, unit, .. } = function.clone();
        Some(Self {
            unit: unit.filter(|_| !symbol.is_empty())?,
            name,
            symbol,
            share,
            dynamic: None,
        })
    }
}

/// Where the policy took one function.
pub(super) struct Walk {
    pub opinion: Opinion,
    /// The static features at each state that the policy looked at.
    pub seen: Vec<(State, Vec<f64>)>,
}

/// What the policy makes of a program.
pub(super) struct Advice {
    /// One for each hot function, hottest first.
    pub walks: Vec<Walk>,
    /// Each file with the state of its hottest function.
    pub files: BTreeMap<String, State>,
    /// The hottest function's state, then others to try on the whole program.
    pub shortlist: Vec<State>,
    /// The time that the policy itself took.
    pub thinking: Duration,
}

pub(super) struct Walker<'a> {
    pub policy: &'a Policy<'a>,
    pub model_states: &'a ModelStates<'a>,
    pub extractor: Extractor<'a>,
    /// Features cost a compile at each step, so they are extracted only if someone reads them.
    pub wants_features: bool,
}

impl Walker<'_> {
    /// `allowed` says of each state whether a function may end there, and holds for the origin.
    pub fn advise(&mut self, functions: &[Hot], allowed: &[bool], count: usize) -> Result<Advice> {
        let (started, extracted_before) = (Instant::now(), self.extractor.spent);
        let (mut walks, mut files) = (Vec::<Walk>::new(), BTreeMap::new());
        for function in functions {
            // The hottest function settles whatever must be the same in every file.
            let agrees = |state| {
                walks.first().is_none_or(|lead| {
                    self.model_states.agree_on_the_program(lead.opinion.end, state)
                })
            };
            let own: Vec<bool> =
                allowed.iter().enumerate().map(|(state, &is)| is && agrees(state)).collect();
            let walk = self.walk(function, &own)?;
            files.entry(function.unit.clone()).or_insert(walk.opinion.end);
            walks.push(walk);
        }
        let opinions = functions.iter().zip(&walks);
        let opinions: Vec<_> = opinions.map(|(hot, walk)| (hot.share, &walk.opinion)).collect();
        let lead = walks.first().map(|walk| walk.opinion.end);
        let shortlist = self.policy.shortlist(lead, &opinions, allowed, count);
        let thinking = started.elapsed().saturating_sub(self.extractor.spent - extracted_before);
        Ok(Advice { walks, files, shortlist, thinking })
    }

    fn walk(&mut self, function: &Hot, allowed: &[bool]) -> Result<Walk> {
        let mut seen = Vec::new();
        let look = |states: &[State]| -> Result<_> {
            if !self.wants_features {
                return Ok(vec![None; states.len()]);
            }
            let flags: Vec<_> =
                states.iter().map(|&state| self.model_states.flags(state)).collect();
            let sight = self.extractor.features(function, &flags)?;
            seen.extend(states.iter().zip(&sight).filter_map(|(at, it)| Some((*at, it.clone()?))));
            Ok(sight)
        };
        let opinion = self.policy.walk(look, function.dynamic.as_ref(), allowed)?;
        // A step that may not be taken here shows nothing new.
        seen.dedup_by_key(|(state, _)| self.model_states.settings(*state));
        Ok(Walk { opinion, seen })
    }
}
