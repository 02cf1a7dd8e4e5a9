//! Lowering a leader's instruction set as far as its gain allows.
//!
//! The search uses all of this processor's instructions, which would crash on an older one. So the
//! leader is tried with none of them, and then with each standard level in turn, until one keeps the
//! gain. No budget cuts this short.

use std::collections::{HashSet, VecDeque};

use flagtune_toolchain::InstructionSet;

use super::{Brief, Estimate, Proposal, ProposedTrial, Situation, Stage, Worth};
use crate::error::Result;
use crate::evaluate::{Errand, Finding, Leader, Substitute, Test};
use crate::history::History;
use crate::recipe::{Kind, Recipe};
use crate::record::{Track, Trial};

const TECHNIQUE: &str = "instruction set";

pub(super) struct Lowering<'a> {
    brief: &'a Brief,
    track: Track,
    /// The instruction sets that are as low as they can be, each with the big moves beside it.
    settled: HashSet<Recipe>,
    descent: Option<Descent>,
}

/// How far one leader has been lowered.
struct Descent {
    leader: Leader,
    /// What its instruction set gains; infinite until a build without it has been measured.
    gain: f64,
    /// `None` until a worker has been asked for them.
    substitutes: Option<VecDeque<Substitute>>,
}

impl<'a> Lowering<'a> {
    pub fn new(brief: &'a Brief, track: Track) -> Self {
        Self { brief, track, settled: HashSet::new(), descent: None }
    }

    /// The leader, if it needs more of a processor than it has been shown to.
    fn unsettled<'h>(&self, history: &'h History) -> Option<&'h Leader> {
        let leader = history.leader(self.track);
        let flags = leader.recipe.step(Kind::Isa)?.to_string();
        InstructionSet::needed_by(&Vec::from_iter(flags.split(' ').map(String::from)))?;
        // A patch on top of the plain leader keeps what the plain track has settled on.
        let own = key(&leader.recipe);
        let is_plains =
            self.track == Track::Whole && own == key(&history.leader(Track::Plain).recipe);
        (!is_plains && !self.settled.contains(&own)).then_some(leader)
    }

    fn trial(&self, recipe: Recipe, gain: Option<f64>) -> Proposal {
        Proposal::Trial(ProposedTrial::new(TECHNIQUE, self.track, recipe, Test::Lower { gain }))
    }
}

fn key(recipe: &Recipe) -> Recipe {
    recipe.big_moves().with(recipe.step(Kind::Isa))
}

impl Stage for Lowering<'_> {
    fn activity(&self) -> &'static str {
        "finding the lowest instruction set that keeps the gain"
    }

    fn estimate(&self, now: &Situation) -> Option<Estimate> {
        let leader = self.unsettled(now.history).filter(|_| now.busy == 0)?;
        Some(Estimate::new(Worth::Required, self.brief.lowering_once(&leader.recipe)))
    }

    fn propose(&mut self, now: &Situation) -> Result<Option<Proposal>> {
        let leader = now.history.leader(self.track);
        let each = self.brief.lowering_once(&leader.recipe);
        let Some(descent) = self.descent.as_mut().filter(|it| it.leader.recipe == leader.recipe)
        else {
            self.descent =
                Some(Descent { leader: leader.clone(), gain: f64::INFINITY, substitutes: None });
            return Ok(Some(self.trial(leader.recipe.without(Kind::Isa), None)));
        };
        let Some(left) = &mut descent.substitutes else {
            descent.substitutes = Some(VecDeque::new());
            let errand = Errand::ListInstructionSets(leader.recipe.clone());
            return Ok(Some(Proposal::Errand(errand, None)));
        };
        let needed = left.iter().filter(|it| !it.is_optional).count();
        if each * (needed + 1) as f64 > now.seconds {
            left.retain(|it| !it.is_optional);
        }
        let Some(Substitute { step, .. }) = left.pop_front() else {
            self.settled.insert(key(&leader.recipe));
            return Ok(None);
        };
        // JSON has no infinity.
        let gain = descent.gain.min(f64::MAX);
        Ok(Some(self.trial(leader.recipe.with([&step]), Some(gain))))
    }

    fn observe(&mut self, trial: &Trial, leads: [bool; 2]) {
        if trial.technique != TECHNIQUE {
            return;
        }
        self.settled.extend(leads.contains(&true).then(|| key(&trial.recipe)));
        let descent = self.descent.as_mut().filter(|it| it.leader.recipe == trial.parent);
        if let Some(descent) = descent.filter(|_| !trial.recipe.has(Kind::Isa)) {
            let score = trial.measurement.standing.score();
            descent.gain = score.map_or(f64::INFINITY, |it| it.total - descent.leader.score.total);
        }
    }

    fn hear(&mut self, finding: &Finding) {
        if let (Some(descent), Finding::InstructionSets(recipe, substitutes)) =
            (&mut self.descent, finding)
            && *recipe == descent.leader.recipe
        {
            descent.substitutes = Some(substitutes.clone().into());
        }
    }

    fn reserve(&self, history: &History) -> f64 {
        self.unsettled(history).map_or(0.0, |leader| self.brief.lowering(&leader.recipe))
    }

    fn track(&self) -> Option<Track> {
        Some(self.track)
    }
}
