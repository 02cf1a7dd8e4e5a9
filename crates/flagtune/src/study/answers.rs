//! Which recipe a study has to show for each track, confirmed or not.

use flagtune_learn::estimate::Estimate;

use crate::error::Result;
use crate::history::Leaders;
use crate::recipe::{Kind, Recipe, Step};
use crate::record::{Proof, Purpose, Track, Trial};
use crate::store::{Campaign, Store};

/// A recipe that has not been confirmed must seem this much better to be chosen over one that has.
const BENEFIT_OF_PROOF: f64 = 1.02;

/// Each answer is a [`Proof`], which has no rounds if it is only the trials' estimate.
pub(super) struct Answers<'a> {
    campaign: &'a Campaign,
    /// Every trial but the search's losers.
    pub trials: Vec<Trial>,
    leaders: Leaders,
    best_so_far: [Option<Proof>; 2],
}

impl<'a> Answers<'a> {
    pub fn read(store: &Store, campaign: &'a Campaign) -> Result<Self> {
        let (trials, mut leaders) =
            (store.milestones(campaign.id)?, Leaders::new(&campaign.options));
        let mut leading: [Option<&Trial>; 2] = [None; 2];
        for trial in &trials {
            let leads = leaders.learn(trial);
            leading.iter_mut().zip(leads).filter(|it| it.1).for_each(|it| *it.0 = Some(trial));
        }
        let mut best_so_far = leading.map(|trial| estimated(trial?));
        if let Some(ordering) = store.ordering(campaign.id)? {
            for track in
                Track::BOTH.into_iter().filter(|it| leaders.of(*it).recipe == ordering.base)
            {
                let centre = -(leaders.of(track).score.total + ordering.difference);
                let margin =
                    leading[track as usize].and_then(|it| it.measurement.win).unwrap_or(0.0);
                let gain = Estimate { centre, margin }.into();
                best_so_far[track as usize] =
                    Some(Proof::estimated(ordering.recipe(), ordering.variant.clone(), gain));
            }
        }
        Ok(Self { campaign, trials, leaders, best_so_far })
    }

    /// The proved answer, or the leader of an unfinished campaign; `None` for the baseline.
    pub fn best(&self, track: Track) -> Option<&Proof> {
        let best_so_far = self.best_so_far[track as usize].as_ref();
        self.campaign.conclusion.as_ref().map_or(best_so_far, |conclusion| conclusion.of(track))
    }

    /// The best measured recipe of this track whose kinds are all chosen. A kind that `only` names is
    /// allowed on the plain track too, unless it needs a script, which no printed export has.
    pub fn narrowed(&self, track: Track, only: &[Kind], without: &[Kind]) -> Option<Proof> {
        let fits = |recipe: &Recipe| {
            let unnamed = recipe.only(|it| {
                !only.contains(&it.kind()) || matches!(it, Step::Environment(_) | Step::Layout(_))
            });
            recipe.kinds().into_iter().all(|kind| kind.is_chosen(only, without))
                && self.leaders.admits(track, &unnamed)
        };
        let own = self.best(track).filter(|_| only.is_empty());
        let whole = self.best(Track::Whole).filter(|_| !only.is_empty());
        if let Some(best) = own.or(whole).filter(|it| fits(&it.recipe)) {
            return Some(best.clone());
        }
        if only.is_empty() && without.is_empty() {
            return None;
        }
        let measured = self.measured().filter_map(|it| self.with_profiles(it));
        let proved =
            [Track::Whole, Track::Plain].into_iter().filter_map(|it| self.best(it).cloned());
        let worth =
            |it: &Proof| it.gain.speedup * if it.rounds > 0 { BENEFIT_OF_PROOF } else { 1.0 };
        let has_gain = self.best(Track::Whole).is_some();
        let fitting = measured.chain(proved).filter(|it| has_gain && fits(&it.recipe));
        fitting.filter(|it| it.gain.speedup > 1.0).max_by(|a, b| worth(a).total_cmp(&worth(b)))
    }

    /// A recipe of the chosen kinds that measured better than the `narrowed` one, but had a profile.
    pub fn passed_over(
        &self,
        narrowed: Option<&Proof>,
        only: &[Kind],
        without: &[Kind],
    ) -> Option<Proof> {
        let to_beat = BENEFIT_OF_PROOF * narrowed.map_or(1.0, |it| it.gain.speedup);
        let is_narrowed =
            narrowed.map(|it| &it.recipe) != self.best(Track::Whole).map(|it| &it.recipe);
        let fits =
            |recipe: &Recipe| recipe.kinds().into_iter().all(|it| it.is_chosen(only, without));
        let better = self.measured().filter(|it| it.gain.speedup > to_beat && fits(&it.recipe));
        better.filter(|_| is_narrowed).max_by(|a, b| a.gain.speedup.total_cmp(&b.gain.speedup))
    }

    /// `None` if it needs a profile that was not kept. Only the whole answer's are, and they also serve
    /// a recipe that starts the same build in another way.
    fn with_profiles(&self, trial: Proof) -> Option<Proof> {
        if !trial.recipe.has(Kind::Pgo) && !trial.recipe.has(Kind::Layout) {
            return Some(trial);
        }
        let whole = self.best(Track::Whole).filter(|it| it.variant.delta == trial.variant.delta)?;
        Some(Proof { profile: whole.profile.clone(), layout: whole.layout.clone(), ..trial })
    }

    /// The trials that nothing speaks against.
    fn measured(&self) -> impl Iterator<Item = Proof> {
        let disproved =
            self.campaign.conclusion.iter().flat_map(|conclusion| &conclusion.disproved);
        // A size is read without a run to check the output.
        let is_static = self.campaign.setup.objective.is_static();
        let is_usable = move |trial: &&Trial| {
            let is_screened = matches!(trial.purpose, Purpose::Move | Purpose::Search);
            let has_run = !is_static || !is_screened || trial.measurement.win.is_some();
            has_run && !disproved.clone().any(|it| trial.recipe.includes(it))
        };
        self.trials.iter().filter(is_usable).filter_map(estimated)
    }
}

/// `None` unless it was measured, keeps the limits, and is not the baseline.
fn estimated(trial: &Trial) -> Option<Proof> {
    let Trial { recipe, measurement, .. } = trial;
    let is_usable = !recipe.is_baseline();
    let score = measurement
        .standing
        .score()
        .filter(|it| is_usable && (it.excess == 0.0 || measurement.win.is_some()))?;
    let gain = Estimate { centre: -score.total, margin: measurement.win.unwrap_or(0.0) };
    Some(Proof::estimated(recipe.clone(), *measurement.variant.clone()?, gain.into()))
}
