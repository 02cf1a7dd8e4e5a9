//! The ways to improve a recipe. Each is a [`Stage`], and the scheduler chooses among them.

mod big_steps;
mod brief;
mod carry;
mod extras;
mod files;
mod flags;
mod fusions;
mod instruction_set;
mod ladder;
mod layout;
mod loops;
mod opening;
mod overlooked;
mod passes;
mod shorten;

pub(crate) use self::brief::Brief;
use crate::error::Result;
use crate::evaluate::{Errand, Finding, Test};
use crate::history::History;
use crate::recipe::{Kind, Recipe};
use crate::record::{Conclusion, Effort, Purpose, Track, Trial};

pub(crate) trait Stage {
    /// What it does, for the progress line and the record of each phase's time.
    fn activity(&self) -> &'static str;

    /// What its next proposal is expected to gain and to cost; `None` if it has none just now.
    fn estimate(&self, now: &Situation) -> Option<Estimate>;

    /// The proposal that it has just estimated; `None` if it turns out to have none.
    fn propose(&mut self, now: &Situation) -> Result<Option<Proposal>>;

    /// Takes in a trial of any stage, and whether it took the lead on each track. A study that is
    /// resumed shows its stages every stored trial.
    fn observe(&mut self, _trial: &Trial, _leads: [bool; 2]) {}

    /// Takes in what any stage's errand has found.
    fn hear(&mut self, _finding: &Finding) {}

    /// The seconds to keep for its work at the end, with the leaders as they are.
    fn reserve(&self, _history: &History) -> f64 {
        0.0
    }

    /// The one track whose leader its work at the end changes; `None` if that may be either.
    fn track(&self) -> Option<Track> {
        None
    }

    /// Adds its own account of its work, whether or not the study has ended.
    fn account(&self, _effort: &mut Effort) {}

    /// Adds what the user should know, and its kind of step if it has not got to try that.
    fn conclude(&self, _history: &History, _conclusion: &mut Conclusion) {}
}

/// How the study stands when a stage is asked.
#[derive(Clone, Copy)]
pub(crate) struct Situation<'a> {
    pub history: &'a History<'a>,
    /// The seconds that the stage could have, with all workers; infinite if there is no budget.
    pub seconds: f64,
    /// How many of the stage's own tasks have not ended.
    pub busy: usize,
    /// How many trials have not ended, that count towards `--trials` and that do not.
    pub searching: usize,
    pub moving: usize,
    pub workers: usize,
}

#[derive(Clone, Copy)]
pub(crate) struct Estimate {
    pub worth: Worth,
    /// The time that it takes one worker.
    pub seconds: f64,
    /// The time that it would add to the end of the study, if it won. Time that it would save is negative.
    pub aftermath: f64,
    /// Whether it takes the place of a required trial at the end, for which time is kept.
    pub stands_in: bool,
}

impl Estimate {
    fn new(worth: Worth, seconds: f64) -> Self {
        Self { worth, seconds, aftermath: 0.0, stands_in: false }
    }

    /// The same trial, in place of a required one.
    fn standing_in(self) -> Self {
        Self { aftermath: -self.seconds, stands_in: true, ..self }
    }

    /// Whether no budget may cut it short.
    pub fn is_required(&self) -> bool {
        self.worth == Worth::Required || self.stands_in
    }

    /// Whether there is time for it, and for what would follow from it.
    pub fn fits(&self, seconds: f64) -> bool {
        self.seconds + self.aftermath <= seconds
    }
}

/// When a proposal should have its turn.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Worth {
    /// Before any that expect a gain, since those build on its result.
    First,
    /// By the score that it is expected to gain for each second.
    Gain(f64),
    /// Once the search has ended, in the order of the stages.
    Last,
    /// The same, but even if the budget is spent.
    Required,
    /// First while the search goes on, and last once it has ended.
    FirstOrLast,
}

impl Worth {
    pub fn is_first(self) -> bool {
        matches!(self, Self::First | Self::FirstOrLast)
    }
}

pub(crate) enum Proposal {
    Trial(ProposedTrial),
    /// With the seconds that it may have, if that is less than all that are left.
    Errand(Errand, Option<f64>),
}

/// A recipe that is put forward for a trial.
pub(crate) struct ProposedTrial {
    pub purpose: Purpose,
    pub track: Track,
    pub technique: String,
    pub recipe: Recipe,
    pub test: Test,
}

impl ProposedTrial {
    fn new(technique: &str, track: Track, recipe: Recipe, test: Test) -> Self {
        let purpose = match test {
            Test::Challenge(_) => Purpose::Move,
            Test::Shorter { .. } | Test::Lower { .. } => Purpose::Shorten,
            Test::Gauge => Purpose::Ladder,
        };
        Self { purpose, track, technique: technique.into(), recipe, test }
    }
}

/// Every stage. Where two want the same turn, the earlier one has it. `earlier` holds the answers
/// from before the program changed.
pub(crate) fn all<'a>(brief: &'a Brief, earlier: Vec<Recipe>) -> Vec<Box<dyn Stage + 'a>> {
    let mut stages: Vec<Box<dyn Stage>> = vec![
        Box::new(overlooked::Overlooked::new(brief)),
        Box::new(opening::Opening::new(brief, Track::Whole, earlier)),
        Box::new(loops::Loops::new(brief)),
        Box::new(extras::Extras::new(brief, Kind::Memory, Track::Whole)),
        Box::new(extras::Extras::new(brief, Kind::Compiler, Track::Whole)),
        Box::new(extras::Extras::new(brief, Kind::Runtime, Track::Whole)),
        Box::new(big_steps::BigSteps::new(brief)),
        Box::new(extras::Extras::new(brief, Kind::Link, Track::Whole)),
        Box::new(opening::Opening::new(brief, Track::Plain, Vec::new())),
        Box::new(extras::Extras::new(brief, Kind::Link, Track::Plain)),
        Box::new(extras::Extras::new(brief, Kind::Lto, Track::Whole)),
        Box::new(extras::Extras::new(brief, Kind::Lto, Track::Plain)),
        Box::new(carry::Carry::new(brief)),
    ];
    for track in [Track::Whole, Track::Plain] {
        stages.push(Box::new(flags::Flags::new(brief, flags::Line::Leader(track))));
        stages.push(Box::new(shorten::Shorten::new(brief, track)));
        stages.push(Box::new(instruction_set::Lowering::new(brief, track)));
    }
    stages.push(Box::new(flags::Flags::new(brief, flags::Line::RunnerUp)));
    stages.push(Box::new(files::Files::new(brief)));
    stages.push(Box::new(passes::Passes::new(brief)));
    stages.push(Box::new(fusions::Fusions::new(brief)));
    stages.push(Box::new(layout::Layout::new(brief)));
    stages.push(Box::new(ladder::Ladder::new(brief)));
    stages
}
