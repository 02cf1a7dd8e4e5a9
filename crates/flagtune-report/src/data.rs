//! What a report shows. A speedup above 1 is better, whatever was optimised.

/// A study, ready to be shown.
#[derive(Clone, Debug, Default)]
pub struct Report {
    /// What was tuned, in a few words.
    pub program: String,
    /// What the page opens with.
    pub answer: Answer,
    /// Every trial, in the order that they ended.
    pub trials: Vec<Trial>,
    /// The confirmed answer, with the baseline's runs from the same rounds.
    pub confirmed: Option<(Measured, Vec<f64>)>,
    /// The standard levels against the baseline.
    pub levels: Vec<Measured>,
    /// The answer on each workload.
    pub workloads: Vec<Measured>,
    /// What options that were not allowed would add to the answer.
    pub probes: Vec<Measured>,
    /// The answer against itself without each of its settings.
    pub effects: Vec<Measured>,
    /// The parts of the program that cost less, the largest saving first.
    pub savings: Vec<Saving>,
    /// The answer's patches, as a unified diff.
    pub patch: String,
    /// What a model of the trials says.
    pub model: Model,
    /// How the strategy spent its trials.
    pub strategy: Strategy,
    /// The trade-off against a second objective.
    pub front: Option<Front>,
    /// Where the baseline spends its time.
    pub profile: Profile,
    /// The trials that could not win, by cause.
    pub failures: Vec<Failure>,
    /// The machine, the compiler and the like, each with its label.
    pub setting: Vec<(String, String)>,
}

/// How the study stands, and what to do about it.
#[derive(Clone, Debug, Default)]
pub struct Answer {
    /// The result in a line.
    pub claim: String,
    /// What the claim rests on.
    pub evidence: Option<String>,
    /// Each line of the recipe: its steps, the speedup so far, and what they need.
    pub ladder: Vec<[String; 3]>,
    /// The result with options alone, if the recipe has more. The settings and exports are then of that.
    pub plain: Option<String>,
    /// The key figures, each with its label.
    pub figures: Vec<(String, String)>,
    /// Flags, pipelines and parameters, each under a line that says where they go.
    pub settings: Vec<(String, String)>,
    /// What every run was checked for.
    pub checked: Vec<String>,
    /// The answer in each format, under the format's name; the most fitting one first.
    pub exports: Vec<(String, String)>,
    /// Anything else that the reader should know.
    pub notes: Vec<String>,
}

/// One trial of the search.
#[derive(Clone, Copy, Debug)]
pub struct Trial {
    /// When it ended, in seconds into the study.
    pub ended: f64,
    /// How it came out.
    pub result: TrialResult,
}

/// How a trial came out, with its estimated speedup.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TrialResult {
    /// It took the lead.
    Led(f64),
    /// It ran to its end.
    Measured(f64),
    /// It was stopped once it was known to be no better than this.
    CutShort(f64),
    /// It broke a limit.
    OverLimit(f64),
    /// It could not win.
    Rejected,
}

/// A speedup from fresh runs.
#[derive(Clone, Debug, Default)]
pub struct Measured {
    /// What was measured.
    pub name: String,
    /// A few words to show under the name.
    pub remark: Option<String>,
    /// The best estimate.
    pub speedup: f64,
    /// Its 95% interval.
    pub interval: [f64; 2],
    /// The speedup of each run over the reference's median run, where they were kept.
    pub runs: Vec<f64>,
}

/// A part of the program that costs less with the answer.
#[derive(Clone, Debug, Default)]
pub struct Saving {
    /// A function, or a few words.
    pub place: String,
    /// Its cost in the baseline and in the answer, as shares of the baseline's whole cost.
    pub shares: [f64; 2],
    /// What has changed there, a sentence each.
    pub reasons: Vec<String>,
    /// Where each of its hot lines is, and its text.
    pub lines: Vec<(String, String)>,
}

/// Mean absolute SHAP values, as shares of the baseline's cost.
#[derive(Clone, Debug, Default)]
pub struct Model {
    /// By option, largest first.
    pub options: Vec<(String, f64)>,
    /// By pair of options, largest first.
    pub interactions: Vec<([String; 2], f64)>,
    /// How many trials it was fitted to.
    pub trials: usize,
    /// Its R² on held-out trials.
    pub fit: Option<f64>,
    /// Whether it is more than a guess.
    pub trustworthy: bool,
}

/// A strategy's work.
#[derive(Clone, Debug, Default)]
pub struct Strategy {
    /// Its name.
    pub name: String,
    /// Its techniques, most used first.
    pub techniques: Vec<Technique>,
    /// Its rounds of pruning and its screens, in order.
    pub cuts: Vec<Cut>,
    /// How many candidates a model predicted to be poor, and so were never built.
    pub skipped: usize,
}

/// One technique's part in a search.
#[derive(Clone, Debug, Default)]
pub struct Technique {
    /// Its name.
    pub name: String,
    /// How many trials it proposed.
    pub trials: usize,
    /// How many of those were a new best.
    pub wins: usize,
}

/// A step that takes options out of the search.
#[derive(Clone, Debug)]
pub struct Cut {
    /// What the step is called.
    pub name: String,
    /// How many options it judged.
    pub options: usize,
    /// How many of those stayed.
    pub kept: usize,
}

/// The candidates that no other beats on both of two objectives.
#[derive(Clone, Debug)]
pub struct Front {
    /// The second objective.
    pub versus: String,
    /// Each candidate, named by its settings, with its second objective over the baseline's.
    pub points: Vec<(Measured, f64)>,
}

/// Where the time goes, and what limits it.
#[derive(Clone, Debug, Default)]
pub struct Profile {
    /// Hot functions or files with their shares of the time, hottest first.
    pub shares: Vec<(String, f64)>,
    /// The loops of the hot functions.
    pub loops: Vec<Loop>,
    /// The limits that the loops were judged against.
    pub roof: Option<Roof>,
    /// How far to trust it.
    pub notes: Vec<String>,
}

/// A hot loop.
#[derive(Clone, Debug)]
pub struct Loop {
    /// The function that holds it.
    pub function: String,
    /// Its file and line.
    pub place: String,
    /// Its share of the run.
    pub share: f64,
    /// Floating-point operations for each byte that it moves, if it has both.
    pub intensity: Option<f64>,
    /// What limits it, such as `memory-bound`.
    pub bound: String,
    /// What might make it faster.
    pub advice: Vec<String>,
}

/// A machine's peaks.
#[derive(Clone, Debug)]
pub struct Roof {
    /// Whose they are.
    pub machine: String,
    /// Floating-point operations a second.
    pub flops: f64,
    /// Bytes a second from main memory.
    pub memory: f64,
    /// Bytes a second from each cache, by name.
    pub caches: Vec<(String, f64)>,
}

/// The trials that were rejected for one cause.
#[derive(Clone, Debug)]
pub struct Failure {
    /// What they did, such as `changed the output`.
    pub cause: String,
    /// How many there were.
    pub trials: usize,
    /// The first one's message.
    pub example: String,
    /// Settings that many of them had, and no trial that passed.
    pub suspects: Vec<String>,
}
