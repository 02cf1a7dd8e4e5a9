//! Which recipes lead. This follows from the trials alone, so a study that is read again finds the same.

use flagtune_toolchain::Class;

use crate::config::Options;
use crate::evaluate::Leader;
use crate::recipe::{Kind, Recipe};
use crate::record::{Purpose, Track, Trial};

/// The best recipe on each track.
#[derive(Clone)]
pub(crate) struct Leaders {
    /// The kinds that the plain answer may not have.
    barred: Vec<Kind>,
    current: [Leader; 2],
    /// Each leader as it was before steps were taken out of it. Shorter recipes are run against
    /// this one and not against each other, since small losses would add up unseen.
    peaks: [Leader; 2],
}

impl Leaders {
    pub fn new(options: &Options) -> Self {
        let compiler = options.compiler.is_empty().then_some(Kind::Compiler);
        let profile = (!options.allow.contains(&Class::Pgo)).then_some(Kind::Pgo);
        let barred = [Kind::Memory, Kind::Runtime, Kind::Layout, Kind::Loops]
            .into_iter()
            .chain(compiler)
            .chain(profile)
            .collect();
        Self { barred, current: Default::default(), peaks: Default::default() }
    }

    pub fn of(&self, track: Track) -> &Leader {
        &self.current[track as usize]
    }

    pub fn peak(&self, track: Track) -> &Leader {
        &self.peaks[track as usize]
    }

    /// How much of its peak's score the leader has given up for being shorter.
    pub fn lost(&self, track: Track) -> f64 {
        (self.of(track).score.total - self.peak(track).score.total).max(0.0)
    }

    /// Whether one recipe leads both tracks. The plain track then does the work for both.
    pub fn are_joined(&self) -> bool {
        self.of(Track::Plain).recipe == self.of(Track::Whole).recipe
    }

    /// Whether the track has a leader that no other track is working on.
    pub fn is_distinct(&self, track: Track) -> bool {
        track == Track::Plain || !self.are_joined()
    }

    /// The narrowest track that the recipe may lead.
    pub fn track_of(&self, recipe: &Recipe) -> Track {
        let is_barred = self.barred.iter().any(|kind| recipe.has(*kind));
        if is_barred { Track::Whole } else { Track::Plain }
    }

    pub fn admits(&self, track: Track, recipe: &Recipe) -> bool {
        track == Track::Whole || self.track_of(recipe) == Track::Plain
    }

    /// Takes in a trial, and says for each track whether it has taken the lead there.
    pub fn learn(&mut self, trial: &Trial) -> [bool; 2] {
        let has_won = trial.measurement.win.is_some() || trial.purpose == Purpose::Baseline;
        let Some(score) = trial.measurement.standing.score().filter(|_| has_won) else {
            return [false; 2];
        };
        let new = Leader { recipe: trial.recipe.clone(), score };
        let leads = Track::BOTH.map(|track| self.is_overtaken(track, trial, &new));
        for track in Track::BOTH.into_iter().filter(|track| leads[*track as usize]) {
            let peak = self.peak(track);
            // What a lower instruction set loses has been weighed by other rules.
            let is_part_of_peak = trial.purpose == Purpose::Shorten
                && peak.recipe.includes(&new.recipe)
                && new.recipe.step(Kind::Isa) == peak.recipe.step(Kind::Isa)
                && new.recipe.compiler() == peak.recipe.compiler()
                && track == trial.track;
            if !is_part_of_peak || is_better(&new, peak) {
                self.peaks[track as usize] = new.clone();
            }
            self.current[track as usize] = new.clone();
        }
        leads
    }

    fn is_overtaken(&self, track: Track, trial: &Trial, new: &Leader) -> bool {
        let leader = self.of(track);
        if !self.admits(track, &new.recipe) {
            return false;
        }
        if trial.parent == leader.recipe {
            return true;
        }
        // It has not met this leader, so only their scores can decide. A shorter recipe was made for
        // an earlier leader, and a plain one must race for the lead of the whole track.
        let may_compare = match (trial.track, track) {
            (Track::Plain, Track::Whole) if !self.are_joined() => false,
            (Track::Whole, Track::Plain) => true,
            _ => trial.purpose != Purpose::Shorten,
        };
        may_compare && is_better(new, leader)
    }

    /// Puts a recipe in the lead without a trial, as when the finish falls back on it.
    pub fn appoint(&mut self, track: Track, leader: Leader) {
        self.peaks[track as usize] = leader.clone();
        self.current[track as usize] = leader;
    }
}

/// Of two that measure the same, the shorter is better.
fn is_better(one: &Leader, other: &Leader) -> bool {
    let rank = |it: &Leader| (it.score.excess, it.score.total, it.recipe.steps().len());
    rank(one) < rank(other)
}
