//! SWTuner: the AUC bandit over the general techniques, a forest that skips poor candidates, and
//! rounds that each leave fewer options in play.

mod analysis;
mod prune;

use std::collections::{BTreeSet, HashSet};

use rand::rngs::StdRng;

use self::analysis::{Gate, Pruning, Request, Running};
use crate::bandit::Bandit;
use crate::driver::Method;
use crate::history::History;
use crate::sample::Sample;
use crate::techniques::{NAMES, NELDER_MEAD, Scope, Techniques};
use crate::{Observation, Point, Proposal, Report, Round, Settings, Space, SwtunerSettings};

/// The most trials that the forest is fitted to.
const SAMPLE: usize = 1000;
/// The fewest results between two fits, and so in a round.
const SHORTEST_ROUND: usize = 8;
/// The most candidates that are skipped for one that is tried.
const MOST_SKIPS: usize = 20;

pub(crate) struct Swtuner {
    settings: SwtunerSettings,
    seed: u64,
    bandit: Bandit,
    techniques: Techniques,
    sample: Sample,
    /// The options in play. The others are at their defaults.
    options: BTreeSet<usize>,
    /// The best point that sets no other options, which need not be the caller's best.
    base: Point,
    round_length: usize,
    rounds: Vec<Round>,
    gate: Option<Gate>,
    running: Option<Running>,
    /// How many results were in when the latest analysis started.
    analysed_at: usize,
    /// The digests of the skipped candidates, so that each is counted once.
    skipped: HashSet<u64>,
    skipped_cost: f64,
}

impl Swtuner {
    pub(crate) fn new(
        space: &Space,
        settings: &Settings,
        seed: u64,
        expected_trials: usize,
    ) -> Self {
        // The options that survive the last round get a stretch of their own.
        let round_length = (expected_trials / (settings.swtuner.rounds + 1)).max(SHORTEST_ROUND);
        Self {
            settings: settings.swtuner.clone(),
            seed,
            bandit: Bandit::new(NAMES, &settings.bandit),
            techniques: Techniques::new(&settings.bandit),
            sample: Sample::new(SAMPLE),
            options: (0..space.dimensions().len()).collect(),
            base: Point::default(),
            round_length,
            rounds: Vec::new(),
            gate: None,
            running: None,
            analysed_at: 0,
            skipped: HashSet::new(),
            skipped_cost: 0.0,
        }
    }

    /// Whether the forest predicts `proposal` to be a waste of time.
    fn skips(&mut self, proposal: &Proposal) -> bool {
        // A simplex cannot go on without the cost, and a prediction must not pass for one.
        let gate = self.gate.as_ref().filter(|_| proposal.technique != NELDER_MEAD);
        let Some(predicted) = gate.and_then(|gate| gate.rejects(&proposal.point)) else {
            return false;
        };
        if self.skipped.insert(proposal.point.digest()) {
            self.skipped_cost += predicted;
        }
        true
    }

    fn follow_best(&mut self, history: &History, observation: &Observation) {
        let point = &observation.point;
        let trails = || self.base != *history.best();
        let is_cheaper = || {
            observation
                .outcome
                .measured()
                .zip(history.cost(&self.base))
                .is_some_and(|(new, old)| new < old)
        };
        if observation.leads
            || (trails() && is_cheaper() && self.restricted(history, point) == *point)
        {
            self.base = self.restricted(history, point);
        }
    }

    fn restricted(&self, history: &History, point: &Point) -> Point {
        let in_play = point.settings().iter().filter(|setting| self.options.contains(&setting.0));
        history.space().with(&Point::default(), in_play.copied())
    }

    /// Starts an analysis at the end of a round, and whenever the trials have grown by a quarter.
    fn start_analysis(&mut self, history: &History) {
        let (told, round) = (history.told(), self.rounds.len());
        let ends_round = round < self.settings.rounds && told >= (round + 1) * self.round_length;
        let is_stale = told >= self.analysed_at + (self.analysed_at / 4).max(SHORTEST_ROUND);
        if ends_round || (is_stale && self.settings.skip) {
            let request = Request {
                space: history.space().clone(),
                sample: self.sample.clone(),
                settings: self.settings.clone(),
                seed: self.seed.wrapping_add(told as u64),
                prune: ends_round.then(|| self.likeliest_first(history.space())),
            };
            (self.running, self.analysed_at) = (Some(request.start(told + history.out())), told);
        }
    }

    /// The options in play, in the order that settles ties between those that no trial has moved.
    fn likeliest_first(&self, space: &Space) -> Vec<usize> {
        let mut options: Vec<usize> = self.options.iter().copied().collect();
        let weight = |option: usize| space.dimensions()[option].weight;
        options.sort_by(|&a, &b| weight(b).total_cmp(&weight(a)));
        options
    }

    fn prune(&mut self, history: &History, Pruning { mut kept, r2 }: Pruning) {
        let required = kept.iter().flat_map(|&option| history.space().requirements(option));
        let parents: Vec<usize> = required.map(|parent| parent.0).collect();
        kept.extend(parents);
        self.rounds.push(Round { options: self.options.len(), kept: kept.len(), r2 });
        self.options = kept;
        self.base = self.restricted(history, &self.base);
    }
}

impl Method for Swtuner {
    fn propose(&mut self, history: &History, rng: &mut StdRng) -> Option<Proposal> {
        let base = &self.base.clone();
        if history.is_new(base) {
            return Some(Proposal::new(base.clone(), "pruning"));
        }
        let free = history.space().free_at(base).filter(|option| self.options.contains(option));
        let scope =
            Scope { history, base, dimensions: &free.collect::<Vec<_>>(), reach: usize::MAX };
        let mut skips = 0;
        loop {
            let mut order = self.bandit.order(|_| 1.0, rng).into_iter();
            let proposal = order.find_map(|arm| self.techniques.propose(arm, &scope, rng))?;
            if skips == MOST_SKIPS || !self.skips(&proposal) {
                return Some(proposal);
            }
            skips += 1;
        }
    }

    fn learn(&mut self, history: &History, observation: &Observation) {
        self.bandit.reward(&observation.technique, history.has_just_gained());
        self.techniques.learn(observation);
        self.sample.add(observation);
        self.follow_best(history, observation);
        if let Some(running) = self.running.take_if(|running| history.told() >= running.due) {
            let analysis = running.finish();
            self.gate = analysis.gate;
            analysis.pruning.into_iter().for_each(|pruning| self.prune(history, pruning));
        }
        if self.running.is_none() {
            self.start_analysis(history);
        }
    }

    fn describe(&self, report: &mut Report) {
        report.rounds.clone_from(&self.rounds);
        (report.skipped, report.skipped_cost) = (self.skipped.len(), self.skipped_cost);
    }
}
