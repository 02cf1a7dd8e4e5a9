//! Steering any strategy around settings that keep failing.
//!
//! Such settings are taken out of its proposals. Trials of our own find the culprit where that is in
//! doubt, and try again what else a failed lever had, so that its gain is not lost with it.

use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};

use flagtune_search::{Ask, Observation, Outcome, Point, Proposal, Space, Strategy};

use crate::blame::{Blame, Failure, RETRY};

/// One trial in this many may test whether a suspended setting is harmless by itself.
const REVIEW_EVERY: usize = 6;

/// A strategy that makes this many futile proposals in a row is taken to have no others.
const MOST_FUTILE: usize = 500;

/// The technique under which a strategy hears of a proposal that was not worth a trial.
pub(super) const AVOIDED: &str = "avoided";

#[derive(Default)]
pub(super) struct Detour {
    /// The hashes of the points that have been tried or proposed, which take less memory than they do.
    seen: HashSet<u64>,
    /// Those of them that the strategy has not proposed.
    ours: HashSet<u64>,
    hasher: RandomState,
    /// The strategy's proposals since the last of our own.
    since_ours: usize,
}

impl Detour {
    pub fn note_tried(&mut self, point: &Point) {
        self.seen.insert(self.hasher.hash_one(point));
    }

    /// The next trial: a follow-up if one is due, and otherwise the strategy's.
    pub fn propose(
        &mut self,
        strategy: &mut dyn Strategy,
        blame: &Blame,
        space: &Space,
        leader: &Point,
    ) -> Option<Proposal> {
        let follow_up = |detour: &mut Self, waited| {
            let point = follow_ups(blame, space, leader, waited).find(|it| detour.claim(it))?;
            detour.since_ours = 0;
            Some(Proposal { point, technique: RETRY.into(), runs: 1 })
        };
        follow_up(self, self.since_ours)
            .or_else(|| self.ask(strategy, blame, space))
            .or_else(|| follow_up(self, usize::MAX))
    }

    fn ask(
        &mut self,
        strategy: &mut dyn Strategy,
        blame: &Blame,
        space: &Space,
    ) -> Option<Proposal> {
        for _ in 0..MOST_FUTILE {
            let Ask::Try(proposal) = strategy.ask() else { return None };
            let point = avoiding(blame, space, &proposal.point);
            let is_as_proposed = point == proposal.point;
            let is_wanted = match is_as_proposed {
                true => proposal.runs > 1 || !self.ours.contains(&self.hasher.hash_one(&point)),
                false => self.claim(&point),
            };
            if is_wanted {
                self.note_tried(&point);
                self.since_ours += 1;
                return Some(Proposal { point, ..proposal });
            }
            if !is_as_proposed {
                strategy.tell(&Observation::new(proposal.point, AVOIDED, Outcome::Failed, false));
            }
        }
        None
    }

    /// Takes `point` for a trial of our own, unless it has had one.
    fn claim(&mut self, point: &Point) -> bool {
        let hash = self.hasher.hash_one(point);
        self.seen.insert(hash) && self.ours.insert(hash)
    }
}

fn avoiding(blame: &Blame, space: &Space, point: &Point) -> Point {
    let settings = point.settings().iter();
    space.with(point, settings.filter_map(|it| Some((it.0, blame.substitute(*it)?))))
}

/// The points that rejections call for, most urgent first, once the strategy has had so many turns.
fn follow_ups(
    blame: &Blame,
    space: &Space,
    leader: &Point,
    turns: usize,
) -> impl Iterator<Item = Point> {
    let remainders = blame.remainders().iter().map(|it| space.with(leader, it.iter().copied()));
    let failures = if turns > 0 { blame.worth_explaining() } else { Vec::new() };
    let halves = failures.into_iter().flat_map(|Failure { point, suspects, .. }| {
        let halves = <[_; 2]>::from(suspects.split_at(suspects.len() / 2));
        let reset = |&(axis, _): &(usize, f64)| (axis, space.dimensions()[axis].default);
        halves.map(|half| space.with(point, half.iter().map(reset)))
    });
    let reviews = blame.unreviewed().filter(move |_| turns >= REVIEW_EVERY - 1);
    let reviews = reviews.map(|setting| space.with(leader, [setting]));
    remainders.chain(halves).map(|point| avoiding(blame, space, &point)).chain(reviews)
}

#[cfg(test)]
mod tests {
    use flagtune_measure::CodeHash;
    use flagtune_search::{Dimension, Domain, Kind, Lever, Settings};

    use super::*;
    use crate::axes::Axis;
    use crate::history::Aim;
    use crate::objective::Score;
    use crate::record::{Measurement, Purpose, Standing, Trial};
    use crate::rejection::{Cause, Rejection};

    const OPTIONS: usize = 40;
    /// Only levers move this option, and it holds all the gain.
    const GAINS: usize = 0;

    /// Stands for trials that are not rejected, but stopped for being slow.
    const CUT_SHORT: Cause = Cause::Limit;

    struct Ended {
        leader: Point,
        /// Whether each trial was rejected.
        rejections: Vec<bool>,
        blame: Blame,
    }

    /// A study in which every lever has the gain and all the `faulty` options, each of which gets a
    /// trial rejected. Those that change the output are marked as inexact.
    fn simulate(kind: Kind, faulty: &[usize], cause: Cause, trials: usize) -> Ended {
        let axis = |index: usize| Axis {
            dimension: Dimension {
                in_code: true,
                weight: if index == GAINS { 0.0 } else { 1.0 },
                ..Dimension::new(format!("-f{index}"), Domain::Choice { count: 2 }, 0.0)
            },
            labels: vec![String::new(), format!("-f{index}")],
            exact: (cause == Cause::Output && faulty.contains(&index)).then_some(0.0),
            compiler: None,
        };
        let axes: Vec<_> = (0..OPTIONS).map(axis).collect();
        let lever = |own: usize| Lever {
            name: own.to_string(),
            settings: [GAINS, own].iter().chain(faulty).map(|&index| (index, 1.0)).collect(),
        };
        let dimensions = axes.iter().map(|axis| axis.dimension.clone()).collect();
        let space = Space::new(dimensions, (20..35).map(lever).collect()).unwrap();
        let mut strategy = flagtune_search::strategy(kind, &space, &Settings::default(), 0, trials);
        let (mut detour, mut aim, mut tried) = (Detour::default(), Aim::new(0.0), HashSet::new());
        let mut ended = Ended {
            leader: Point::default(),
            rejections: Vec::new(),
            blame: Blame::new(axes, false),
        };

        let mut next = Proposal { point: Point::default(), technique: String::new(), runs: 1 };
        for purpose in [Purpose::Baseline].into_iter().chain(vec![Purpose::Search; trials]) {
            let Proposal { point, technique, runs } = next;
            assert!(tried.insert(point.clone()) || runs > 1, "{kind} repeats {point:?}");
            let score = Score { total: -0.5 * space.value(&point, GAINS), ..Score::default() };
            let fails = faulty.iter().any(|&index| space.value(&point, index) == 1.0);
            let standing = match fails {
                true if cause == CUT_SHORT => Standing::CutShort(0.4),
                true => Standing::Rejected(Rejection::new(cause, "")),
                false => Standing::Measured(score),
            };
            let key = CodeHash::of(format!("{point:?}").as_bytes());
            let mut trial =
                Trial::of_baseline(String::new(), Measurement::new(Some(key), standing));
            (trial.purpose, trial.technique) = (purpose, technique);
            let leads = !fails && space.value(&point, GAINS) > space.value(&ended.leader, GAINS);
            if leads {
                (ended.leader, trial.measurement.win) = (point.clone(), Some(0.0));
            }
            ended.rejections.push(fails);
            ended.blame.learn(&trial, &point, leads);
            detour.note_tried(&point);
            strategy.tell(&aim.observe(&trial, point, leads || purpose == Purpose::Baseline));
            next = detour.propose(&mut *strategy, &ended.blame, &space, &ended.leader).unwrap();
        }
        ended
    }

    fn has_the_gain(ended: &Ended) -> bool {
        ended.leader.settings().contains(&(GAINS, 1.0))
    }

    #[test]
    fn the_gain_of_a_lever_that_changes_the_output_is_had_in_the_next_trial() {
        assert!(has_the_gain(&simulate(Kind::Auto, &[3, 4, 5], Cause::Output, 2)));
    }

    #[test]
    fn what_only_a_lever_sets_is_tried_alone_when_the_lever_hangs() {
        let ended = simulate(Kind::Auto, &[7], CUT_SHORT, 2);
        assert!(has_the_gain(&ended) && ended.blame.obstacles().is_empty());
    }

    #[test]
    fn an_option_that_fails_in_every_lever_is_found_and_named() {
        for cause in [Cause::Build, Cause::Timeout, Cause::Dropped, Cause::Run] {
            let ended = simulate(Kind::Auto, &[7], cause, 30);
            let obstacles = ended.blame.obstacles();
            assert_eq!((obstacles.len(), &*obstacles[0].settings[0]), (1, "-f7"));
            assert!(has_the_gain(&ended) && !ended.rejections[8..].contains(&true));
        }
    }

    #[test]
    fn every_strategy_stops_spending_on_several_faulty_options() {
        for kind in Kind::ALL {
            for cause in [Cause::Build, Cause::Output] {
                let ended = simulate(kind, &[3, 9, 14, 17], cause, 70);
                let late = ended.rejections[50..].iter().filter(|it| **it).count();
                assert!(late <= 4, "{kind}, {cause}: {:?}", ended.rejections);
            }
        }
    }

    #[test]
    fn where_nothing_fails_nothing_is_given_up() {
        let ended = simulate(Kind::Auto, &[], Cause::Build, 20);
        assert!(ended.blame.obstacles().is_empty() && !ended.blame.is_overwhelmed_by(Cause::Build));
    }
}
