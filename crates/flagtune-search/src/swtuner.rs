//! SWTuner's search.

use rand::rngs::StdRng;

use crate::bandit::Bandit;
use crate::driver::Method;
use crate::history::History;
use crate::techniques::{NAMES, Scope, Techniques};
use crate::{Observation, Proposal, Settings};

/// The AUC bandit over the general techniques.
pub(crate) struct Swtuner {
    bandit: Bandit,
    techniques: Techniques,
}

impl Swtuner {
    pub(crate) fn new(settings: &Settings) -> Self {
        let bandit = Bandit::new(NAMES, &settings.bandit);
        Self { bandit, techniques: Techniques::new(&settings.bandit) }
    }
}

impl Method for Swtuner {
    fn propose(&mut self, history: &History, rng: &mut StdRng) -> Option<Proposal> {
        let base = history.best();
        let dimensions: Vec<usize> = history.space().free_at(base).collect();
        let scope = Scope { history, base, dimensions: &dimensions, reach: usize::MAX };
        self.bandit
            .order(|_| 1.0, rng)
            .into_iter()
            .find_map(|arm| self.techniques.propose(arm, &scope, rng))
    }

    fn learn(&mut self, _history: &History, observation: &Observation) {
        self.bandit.reward(observation);
        self.techniques.learn(observation);
    }
}
