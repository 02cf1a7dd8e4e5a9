//! Which recipe a track sends to be confirmed.

use super::History;
use crate::error::Result;
use crate::evaluate::Leader;
use crate::recipe::{Recipe, Step};
use crate::record::Track;

/// How much better than the baseline a recipe that never led must look.
const WORTH_CONFIRMING: f64 = 0.04;

/// A leader with more options than this may have had no time to be shortened.
const LONG: usize = 12;

/// Such a leader must gain this much for each option that it adds to an earlier one. It is less than
/// shortening asks of an option, so a leader that has been shortened keeps its place.
const OPTION_PRICE: f64 = 0.0009;

impl History<'_> {
    /// The track's leader, unless another recipe is the better use of the confirming runs.
    pub fn finalist(&self, track: Track) -> Result<Leader> {
        let mut best = self.leader(track).clone();
        let options = |recipe: &Recipe| {
            recipe.steps().filter(|step| matches!(step, Step::Option { .. })).count()
        };
        if best.recipe.is_baseline() && self.leaders.are_joined() {
            // The runs for one answer are set aside anyway, and the best loser may have been unlucky.
            let loser = self.fallback(Track::Whole, &[])?;
            let is_worth_it = loser.score.total < -WORTH_CONFIRMING;
            return Ok(if is_worth_it && self.leaders.admits(track, &loser.recipe) {
                loser
            } else {
                best
            });
        }
        if options(&best.recipe) > LONG {
            let priced = |it: &Leader| {
                (it.score.excess, it.score.total + OPTION_PRICE * options(&it.recipe) as f64)
            };
            self.replay(|trial, leads| {
                let score = trial.measurement.standing.score().filter(|_| leads[track as usize]);
                let earlier = score.map(|score| Leader { recipe: trial.recipe.clone(), score });
                if let Some(earlier) = earlier.filter(|it| priced(it) < priced(&best)) {
                    best = earlier;
                }
            })?;
        }
        Ok(best)
    }

    /// The best recipe that is unlikely to share the fault of the `rejected` finalists, or else the
    /// baseline.
    pub fn fallback(&self, track: Track, rejected: &[Recipe]) -> Result<Leader> {
        // The best recipes are much alike, so one bad step may fail them all.
        let is_suspect =
            |step: &&Step| rejected.len() > 1 && rejected.iter().all(|it| it.has_like(step));
        let rank = |Leader { recipe, score }: &Leader| {
            let suspects = recipe.steps().filter(is_suspect).count();
            (score.excess, recipe.is_baseline(), suspects, score.total, recipe.steps().len())
        };
        let mut best: Option<Leader> = None;
        self.replay(|trial, _| {
            let (recipe, score) = (&trial.recipe, trial.measurement.standing.score());
            let Some(score) = score.filter(|_| self.leaders.admits(track, recipe)) else { return };
            let is_tainted = rejected.iter().any(|bad| recipe.includes(bad));
            let new = Leader { recipe: recipe.clone(), score };
            let is_ahead = |best: &Leader| {
                (score.total < 0.0 || score.excess < best.score.excess) && rank(&new) < rank(best)
            };
            if !is_tainted && best.as_ref().is_none_or(is_ahead) {
                best = Some(new);
            }
        })?;
        Ok(best.unwrap_or_default())
    }
}
