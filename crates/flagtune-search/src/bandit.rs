//! The AUC bandit, which shares trials among techniques by how lately each found a new best.

use std::collections::VecDeque;

use rand::Rng;
use rand_distr::Exp1;

use crate::BanditSettings;

pub(crate) struct Bandit {
    arms: Vec<&'static str>,
    /// The arm of each of the latest trials, and whether it gave a new best.
    window: VecDeque<(usize, bool)>,
    capacity: usize,
    exploration: f64,
}

impl Bandit {
    pub(crate) fn new(
        arms: impl IntoIterator<Item = &'static str>,
        settings: &BanditSettings,
    ) -> Self {
        let (capacity, exploration) = (settings.window, settings.exploration);
        Self { arms: arms.into_iter().collect(), window: VecDeque::new(), capacity, exploration }
    }

    /// Counts a trial of `technique`, if that is one of the arms.
    pub(crate) fn reward(&mut self, technique: &str, gained: bool) {
        if let Some(arm) = self.arms.iter().position(|&arm| arm == technique) {
            if self.window.len() == self.capacity {
                self.window.pop_front();
            }
            self.window.push_back((arm, gained));
        }
    }

    /// Every arm's index, in the order to ask them: unused ones first, then drawn in proportion to
    /// score times `favour`. One draw would not do, since a technique may have nothing to propose.
    pub(crate) fn order(&self, favour: impl Fn(usize) -> f64, rng: &mut impl Rng) -> Vec<usize> {
        // The first of several exponential clocks to ring is chosen in proportion to its rate.
        let mut clocks: Vec<(bool, f64, usize)> = (self.scores().enumerate())
            .map(|(arm, score)| {
                let rate = favour(arm) * score.unwrap_or(1.0).max(1e-9);
                (score.is_some(), rng.sample::<f64, _>(Exp1) / rate, arm)
            })
            .collect();
        clocks.sort_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)));
        clocks.into_iter().map(|clock| clock.2).collect()
    }

    /// AUC + C·sqrt(2 ln H / n) for an arm's n uses in a window of H, or `None` if n is 0.
    fn scores(&self) -> impl Iterator<Item = Option<f64>> {
        let mut tallies = vec![(0.0, 0.0); self.arms.len()];
        for &(arm, won) in &self.window {
            let (uses, area) = &mut tallies[arm];
            *uses += 1.0;
            *area += if won { *uses } else { 0.0 };
        }
        tallies.into_iter().map(|(uses, area): (f64, f64)| {
            let bonus = self.exploration * (2.0 * (self.capacity as f64).ln() / uses).sqrt();
            (uses > 0.0).then(|| 2.0 * area / (uses * (uses + 1.0)) + bonus)
        })
    }
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;
    use rand::rngs::StdRng;

    use super::*;

    fn bandit_after(window: usize, trials: &[(&str, bool)]) -> Bandit {
        let settings = BanditSettings { window, ..BanditSettings::default() };
        let mut bandit = Bandit::new(["a", "b"], &settings);
        trials.iter().for_each(|&(technique, gained)| bandit.reward(technique, gained));
        bandit
    }

    #[test]
    fn a_score_is_the_area_under_the_curve_plus_the_bonus() {
        let bandit = bandit_after(500, &[("a", true), ("b", false), ("a", false), ("a", true)]);
        let expected = 2.0 * (1.0 + 3.0) / 12.0 + 0.05 * (2.0 * 500f64.ln() / 3.0).sqrt();
        assert!((bandit.scores().next().flatten().unwrap() - expected).abs() < 1e-12);
    }

    #[test]
    fn an_arm_that_has_left_the_window_is_asked_first_again() {
        let bandit = bandit_after(2, &[("b", false), ("a", true), ("a", true)]);
        let rng = &mut StdRng::seed_from_u64(0);
        assert!((0..100).all(|_| bandit.order(|_| 1.0, rng) == [1, 0]));
    }

    #[test]
    fn arms_are_drawn_in_proportion_to_their_scores() {
        let bandit = bandit_after(500, &[("a", true), ("a", false), ("b", false)]);
        let scores: Vec<f64> = bandit.scores().flatten().collect();
        let rng = &mut StdRng::seed_from_u64(0);
        let share =
            (0..10_000).filter(|_| bandit.order(|_| 1.0, rng)[0] == 0).count() as f64 / 10_000.0;
        assert!((share - scores[0] / (scores[0] + scores[1])).abs() < 0.02, "{share}");
    }
}
