//! The disjoint LinUCB contextual bandit.

use rand::Rng;
use rand::seq::SliceRandom;

use crate::vector::{add_scaled, dot};

/// Learns a ridge regression of reward on context for each arm, and favours the arms with the
/// highest upper confidence bound.
///
/// Contexts should be scaled to about 1, and include a constant for an arm's own worth.
#[derive(Clone, Debug)]
pub struct LinUcb {
    /// None until an arm is first pulled.
    arms: Vec<Option<Arm>>,
    features: usize,
    alpha: f64,
}

#[derive(Clone, Debug)]
struct Arm {
    /// The rows of `(I + Σ x xᵀ)⁻¹`.
    inverse: Vec<Vec<f64>>,
    /// `Σ reward x`.
    rewards: Vec<f64>,
}

impl Arm {
    fn new(features: usize) -> Self {
        let identity = |row| (0..features).map(|column| f64::from(row == column)).collect();
        Arm { inverse: (0..features).map(identity).collect(), rewards: vec![0.0; features] }
    }

    fn solve(&self, context: &[f64]) -> Vec<f64> {
        self.inverse.iter().map(|row| dot(row, context)).collect()
    }
}

impl LinUcb {
    /// A bandit whose contexts hold `features` numbers. A larger `alpha` explores more.
    pub fn new(arms: usize, features: usize, alpha: f64) -> Self {
        LinUcb { arms: vec![None; arms], features, alpha }
    }

    /// Each arm's upper confidence bound.
    ///
    /// # Panics
    ///
    /// If the context has the wrong length.
    pub fn scores(&self, context: &[f64]) -> Vec<f64> {
        assert_eq!(context.len(), self.features, "the context's length");
        let bonus = |solved: &[f64]| self.alpha * dot(solved, context).max(0.0).sqrt();
        let score = |arm: &Arm| {
            let solved = arm.solve(context);
            dot(&solved, &arm.rewards) + bonus(&solved)
        };
        self.arms.iter().map(|arm| arm.as_ref().map_or_else(|| bonus(context), score)).collect()
    }

    /// One of the `among_best` highest-scoring arms, at random. Ties also go at random.
    ///
    /// # Panics
    ///
    /// If there are no arms, or the context has the wrong length.
    pub fn choose(&self, context: &[f64], among_best: usize, rng: &mut impl Rng) -> usize {
        let scores = self.scores(context);
        let mut arms: Vec<_> = (0..scores.len()).collect();
        arms.shuffle(rng);
        arms.sort_by(|&a, &b| scores[b].total_cmp(&scores[a]));
        arms[rng.random_range(0..among_best.clamp(1, arms.len()))]
    }

    /// Learns that an arm earned `reward` in a context. Higher is better.
    ///
    /// # Panics
    ///
    /// If there is no such arm, or the context has the wrong length.
    pub fn update(&mut self, arm: usize, context: &[f64], reward: f64) {
        assert_eq!(context.len(), self.features, "the context's length");
        let arm = self.arms[arm].get_or_insert_with(|| Arm::new(self.features));
        // The Sherman-Morrison formula.
        let solved = arm.solve(context);
        let divisor = 1.0 + dot(&solved, context);
        for (row, factor) in arm.inverse.iter_mut().zip(&solved) {
            add_scaled(row, -factor / divisor, &solved);
        }
        add_scaled(&mut arm.rewards, reward, context);
    }
}
