//! The tasks that a worker can be given, and what its errands find.

use std::collections::BTreeMap;

use flagtune_search::Lever;
use serde::{Deserialize, Serialize};

use crate::objective::Score;
use crate::recipe::{Recipe, Step};
use crate::record::{Ordering, Standing};

#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Task {
    /// Build a recipe, and put it to a test.
    Trial(Recipe, Test),
    /// Find out something that a stage needs for its proposals.
    Errand(Errand),
}

/// What a recipe must show to take the lead.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) enum Test {
    /// It is better than the leader.
    Challenge(Challenge),
    /// It has this many steps fewer than the leader, and is hardly worse than the best leader so far.
    /// Earlier shortening has `lost` some of that one's score already. Where noise hides what the
    /// steps are worth, they are `presumed` to be worth this much.
    Shorter { steps: usize, lost: f64, presumed: f64 },
    /// It asks less of the processor than the leader, and keeps the `gain` of the leader's instruction
    /// set. With no gain given, it has no instruction set, and the leader's must prove its worth.
    Lower { gain: Option<f64> },
    /// Nothing: it is only measured against the baseline.
    Gauge,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Challenge {
    /// More than one asks for that many fresh runs, even of known code.
    pub runs: usize,
    /// Whether to describe the run to a strategy that learns from counters.
    pub features: bool,
    /// Let a slow recipe finish, because more than its speed is of interest.
    pub patient: bool,
    /// No other trial will make up for this one, so one stalled run must not condemn it.
    pub careful: bool,
    /// It is no harder to keep than the leader, so a close race goes to the one that is ahead.
    pub is_even: bool,
    /// What it must gain, if it is harder to keep than the leader.
    pub least_gain: f64,
}

impl Challenge {
    /// The test for a move that is made only once.
    pub fn careful(least_gain: f64) -> Self {
        Self { runs: 1, features: false, patient: false, careful: true, is_even: false, least_gain }
    }
}

/// The best recipe so far.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Leader {
    pub recipe: Recipe,
    pub score: Score,
}

/// What a worker needs to know once it has built a trial.
#[derive(Serialize, Deserialize)]
pub(crate) struct Screening {
    /// What to run against.
    pub rival: Leader,
    /// What any worker has found of the same code.
    pub known: Option<Standing>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Errand {
    /// Ask the model for candidates with the baseline's compiler.
    Predict,
    /// Find the loops that can be fused, and search for about so many seconds for the best form of
    /// the hot nests under any of these recipes.
    FindPatches { builds: Vec<Recipe>, seconds: Option<f64> },
    /// List what could stand in for the recipe's instruction set.
    ListInstructionSets(Recipe),
    /// Time each source file under each of these recipes.
    TimeFiles(Vec<Recipe>),
    /// Search for an order of passes for the `leader`, without its link-time optimisation.
    Order { leader: Leader, earlier: Option<Box<Ordering>>, most_tries: Option<usize> },
}

/// The answer to the [`Errand`] in the same place.
#[derive(Serialize, Deserialize)]
pub(crate) enum Finding {
    /// The model's candidates, and a factor on the weight of some dimensions.
    Predictions { levers: Vec<Lever>, prior: Vec<(usize, f64)> },
    /// Whole recipes with the nests' patches; fusions, the most promising first; and what the user
    /// should know.
    Patches { restructured: Vec<Recipe>, fusions: Vec<Step>, note: Option<String> },
    /// For this recipe, in order of what they ask of a processor.
    InstructionSets(Recipe, Vec<Substitute>),
    /// Empty for a recipe that is unfit.
    FileTimes(Vec<BTreeMap<String, f64>>),
    /// What the user should know of the search.
    Ordered { notes: Vec<String> },
}

/// Flags to try in place of an instruction set.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Substitute {
    pub step: Step,
    /// It adds `-mtune` to one that comes before it, and is left out when time is short.
    pub is_optional: bool,
}
