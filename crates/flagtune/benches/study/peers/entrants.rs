//! The tuners, and how each is asked for an answer.

use std::fs;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::programs::Program;
use crate::folder::{Folder, figure, quote, repository, words};

pub struct Entrant {
    pub name: &'static str,
    /// Whether the short mode has it.
    pub is_main: bool,
    /// Whether it has both compilers and profiles, and not GCC's flags alone.
    pub is_wide: bool,
    pub tuner: Tuner,
    /// The parts of the budget at which its answers are judged.
    pub shares: &'static [f64],
}

pub enum Tuner {
    /// Flags that need no search.
    Recipe(&'static str),
    /// A driver in `benchmarks/peers`, with its arguments.
    Peer(&'static str),
    /// Arguments for `flagtune tune`.
    Flagtune(&'static str),
}

const ALL_ALONG: &[f64] = &[0.2, 0.5, 1.0];

const fn on_gcc(name: &'static str, is_main: bool, tuner: Tuner) -> Entrant {
    // An answer of flagtune's is only there once it is confirmed, so each share costs a study.
    let shares = if matches!(tuner, Tuner::Flagtune(_)) { &[1.0] } else { ALL_ALONG };
    Entrant { name, is_main, is_wide: false, tuner, shares }
}

pub const ENTRANTS: [Entrant; 9] = [
    on_gcc("recipe", true, Tuner::Recipe("-march=native -funroll-loops -ffp-contract=off")),
    on_gcc("random", false, Tuner::Peer("at_random.py")),
    on_gcc("opentuner", true, Tuner::Peer("with_opentuner.py")),
    on_gcc("optuna", false, Tuner::Peer("with_optuna.py")),
    on_gcc("swtuner", false, Tuner::Flagtune("--strategy swtuner")),
    on_gcc("yatuner", false, Tuner::Flagtune("--strategy yatuner")),
    Entrant { shares: &[0.2, 1.0], ..on_gcc("auto", true, Tuner::Flagtune("")) },
    Entrant { is_wide: true, ..on_gcc("optuna-wide", true, Tuner::Peer("with_optuna.py levers")) },
    Entrant { is_wide: true, ..on_gcc("auto-wide", true, Tuner::Flagtune("--allow pgo")) },
];

#[derive(Default, Serialize, Deserialize)]
pub struct Answer {
    /// A command that makes `answer/program`.
    pub build: String,
    pub flags: usize,
    /// How far past its budget it came, as a share of that.
    pub overrun: f64,
    /// The budget was too short for one trial.
    #[serde(default)]
    pub was_refused: bool,
    /// The CSV export of flagtune's study.
    pub trials: String,
}

impl Answer {
    pub fn of_flags(compiler: &str, is_trained: bool, flags: &[&str]) -> Self {
        let flags: Vec<_> = flags.iter().flat_map(|it| it.split_whitespace()).collect();
        let kind = if is_trained { "pgo" } else { "plain" };
        let script = quote(repository().join("benchmarks/peers/build").to_str().unwrap());
        let build = format!("{script} answer {compiler} {kind} {}", flags.join(" "));
        Self { build, flags: flags.len(), ..Self::default() }
    }
}

impl Entrant {
    /// What its results are kept under. Those of another build of flagtune are not used.
    pub fn key(&self) -> String {
        if !matches!(self.tuner, Tuner::Flagtune(_)) {
            return self.name.into();
        }
        let program = fs::read(env!("CARGO_BIN_EXE_flagtune")).unwrap();
        format!("{}-{}", self.name, &blake3::hash(&program).to_hex()[..8])
    }

    /// Its answer at each of its shares of the budget.
    pub fn tune(&self, program: &Program, folder: &Folder, seed: u64) -> Vec<Answer> {
        let (gcc, budget) = (program.compilers[0], program.budget_seconds);
        let compilers = if self.is_wide { program.compilers } else { &[gcc] };
        let mut options: String = compilers.iter().map(|it| format!("--compiler {it} ")).collect();
        options += &format!("{} --run {}", program.sources, quote(program.run));
        // Also fills the cache of the compilers' options, as any earlier study would have.
        let space = || {
            let file = format!("space{}.json", compilers.len());
            folder.shell(&format!(
                "test -s {file} || flagtune space --json {options} -- {} > {file}; cat {file}",
                program.flags
            ))
        };
        let seconds = self.shares.iter().map(|share| share * budget);
        match self.tuner {
            Tuner::Recipe(flags) => {
                seconds.map(|_| Answer::of_flags(gcc, false, &[flags])).collect()
            }
            Tuner::Peer(driver) => {
                let space: Value = serde_json::from_str(&space()).unwrap();
                let task =
                    json!({ "seed": seed, "budget": budget, "compiler": gcc, "space": space });
                let leaders = ask_peer(driver, &task, program, folder);
                let by =
                    |seconds| match leaders.iter().rfind(|it| figure(it, "/seconds") <= seconds) {
                        Some(it) => {
                            let compiler = it["compiler"].as_str().unwrap();
                            Answer::of_flags(compiler, it["pgo"] == true, &words(&it["flags"]))
                        }
                        None => Answer::of_flags(gcc, false, &[]),
                    };
                seconds.map(by).collect()
            }
            Tuner::Flagtune(arguments) => {
                space();
                let options = format!("{options} {arguments} --seed {seed}");
                seconds.map(|seconds| ask_flagtune(&options, seconds, program, folder)).collect()
            }
        }
    }
}

/// Each candidate that led, in order.
fn ask_peer(driver: &str, task: &Value, program: &Program, folder: &Folder) -> Vec<Value> {
    folder.write("task.json", task.to_string());
    let drivers = quote(repository().join("benchmarks/peers").to_str().unwrap());
    let leaders = folder.shell(&format!(
        "{}; python3 {drivers}/{driver} < task.json && rm -rf candidate* task.json",
        program.environment()
    ));
    leaders.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// The answer is built as a user would, through the exported wrapper.
fn ask_flagtune(options: &str, budget: f64, program: &Program, folder: &Folder) -> Answer {
    // A budget that is too short for one trial is refused, which leaves the baseline.
    let seconds = folder.seconds(&format!(
        "rm -rf .flagtune; flagtune tune --json --budget {:.0}ms {options} -- {} > summary.json 2> log \
         || {{ grep -q 'budget.* too small\\|budget ended' log && echo null > summary.json || ! cat log; }}",
        1e3 * budget,
        program.flags
    ));
    let summary: Value = serde_json::from_str(&folder.shell("cat summary.json")).unwrap();
    eprintln!("{}", folder.shell("flagtune status || true"));
    let trials = folder.shell("flagtune export --format csv || true");
    let overrun = (seconds / budget - 1.0).max(0.0);
    if summary["outcome"] != "improved" {
        let was_refused = summary.is_null();
        return Answer {
            overrun,
            was_refused,
            trials,
            ..Answer::of_flags(program.compilers[0], false, &[])
        };
    }
    // The judge knows an answer by its command, so each wrapper is named after its text.
    let wrapper = folder.shell(
        "flagtune export --format wrapper > wrapper && chmod +x wrapper && \
         name=wrapper$(cksum < wrapper | tr -dc 0-9) && mv wrapper $name && printf $name",
    );
    let compiler = summary["compiler"].as_str().unwrap();
    // The wrapper stands in for the baseline's compiler, whichever the answer's is.
    let mut build =
        format!("./{wrapper} {}", Answer::of_flags(program.compilers[0], false, &[]).build);
    if summary["pgo"] == true {
        let train = program.run.replace("{exe}", "answer/program");
        let merge = "llvm-profdata-19 merge -o flagtune-profile/default.profdata flagtune-profile/*.profraw";
        let merge = if compiler.starts_with("clang") { merge } else { ":" };
        build = format!(
            "rm -rf flagtune-profile && FLAGTUNE_TRAIN=1 {build} && ({train}) > /dev/null && {merge} && {build}"
        );
    }
    let of_files = summary["files"].as_object().into_iter().flatten().flat_map(|(_, it)| words(it));
    Answer {
        build,
        flags: words(&summary["flags"]).len() + of_files.count(),
        overrun,
        was_refused: false,
        trials,
    }
}
