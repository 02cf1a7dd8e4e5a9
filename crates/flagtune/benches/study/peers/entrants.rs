//! The tuners, and how each is asked for an answer.

use serde_json::{Value, json};

use super::Mode;
use super::programs::Program;
use crate::folder::{Folder, figure, quote, repository, words};

pub struct Entrant {
    pub name: &'static str,
    /// Whether the short mode has it.
    pub is_main: bool,
    /// Whether it has both compilers and profiles, and not GCC's flags alone.
    pub is_wide: bool,
    pub tuner: Tuner,
}

pub enum Tuner {
    /// Flags that need no search.
    Recipe(&'static str),
    /// A driver in `benchmarks/peers`, with its arguments.
    Peer(&'static str),
    /// A strategy, and whether it is also given less than the whole budget.
    Flagtune(&'static str, bool),
}

const fn on_gcc(name: &'static str, is_main: bool, tuner: Tuner) -> Entrant {
    Entrant { name, is_main, is_wide: false, tuner }
}

pub const ENTRANTS: [Entrant; 9] = [
    on_gcc("recipe", true, Tuner::Recipe("-march=native -funroll-loops -ffp-contract=off")),
    on_gcc("random", false, Tuner::Peer("at_random.py")),
    on_gcc("opentuner", true, Tuner::Peer("with_opentuner.py")),
    on_gcc("optuna", false, Tuner::Peer("with_optuna.py")),
    on_gcc("swtuner", false, Tuner::Flagtune("swtuner", false)),
    on_gcc("yatuner", false, Tuner::Flagtune("yatuner", false)),
    on_gcc("auto", true, Tuner::Flagtune("auto", true)),
    Entrant { is_wide: true, ..on_gcc("optuna-wide", true, Tuner::Peer("with_optuna.py levers")) },
    Entrant { is_wide: true, ..on_gcc("auto-wide", true, Tuner::Flagtune("auto", false)) },
];

pub struct Answer {
    /// A command that makes `answer/program`.
    pub build: String,
    pub flags: usize,
    /// How far past its budget it came, as a share of that.
    pub overrun: f64,
}

impl Answer {
    pub fn of_flags(compiler: &str, is_trained: bool, flags: &[&str]) -> Self {
        let flags: Vec<_> = flags.iter().flat_map(|it| it.split_whitespace()).collect();
        let kind = if is_trained { "pgo" } else { "plain" };
        let script = quote(repository().join("benchmarks/peers/build").to_str().unwrap());
        let build = format!("{script} answer {compiler} {kind} {}", flags.join(" "));
        Self { build, flags: flags.len(), overrun: 0.0 }
    }
}

impl Entrant {
    /// Its answer at each share of the budget.
    pub fn tune(
        &self,
        program: &Program,
        folder: &Folder,
        mode: &Mode,
        seed: u64,
    ) -> Vec<(f64, Answer)> {
        let (gcc, budget) = (program.compilers[0], program.budget_seconds * mode.scale);
        let compilers = if self.is_wide { program.compilers } else { &[gcc] };
        let mut options: String = compilers.iter().map(|it| format!("--compiler {it} ")).collect();
        options += &format!("{} --run {}", program.sources, quote(program.run));
        // Also fills the cache of the compilers' options, as any earlier study would have.
        let space = folder.shell(&format!("flagtune space --json {options} -- {}", program.flags));
        let shares = mode.shares.iter().copied();
        match self.tuner {
            Tuner::Recipe(flags) => {
                shares.map(|at| (at, Answer::of_flags(gcc, false, &[flags]))).collect()
            }
            Tuner::Peer(driver) => {
                let space: Value = serde_json::from_str(&space).unwrap();
                let task =
                    json!({ "seed": seed, "budget": budget, "compiler": gcc, "space": space });
                let leaders = ask_peer(driver, &task, program, folder);
                let by = |share: f64| match leaders
                    .iter()
                    .rfind(|it| figure(it, "/seconds") <= share * budget)
                {
                    Some(it) => {
                        let compiler = it["compiler"].as_str().unwrap();
                        Answer::of_flags(compiler, it["pgo"] == true, &words(&it["flags"]))
                    }
                    None => Answer::of_flags(gcc, false, &[]),
                };
                shares.map(|share| (share, by(share))).collect()
            }
            // An answer is only there once it is confirmed, so each share is a study of its own.
            Tuner::Flagtune(strategy, at_every_share) => {
                options += if self.is_wide { " --allow pgo" } else { "" };
                options += &format!(" --strategy {strategy} --seed {seed}");
                let study =
                    |share| (share, ask_flagtune(&options, share * budget, program, folder));
                shares.filter(|&share| at_every_share || share == 1.0).map(study).collect()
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
        "rm -rf .flagtune; flagtune tune --json --budget {:.0}ms {options} -- {} > summary.json \
         || {{ test $? = 2 && echo null > summary.json; }}",
        1e3 * budget,
        program.flags
    ));
    let summary: Value = serde_json::from_str(&folder.shell("cat summary.json")).unwrap();
    eprintln!("{}", folder.shell("flagtune status || true"));
    let overrun = (seconds / budget - 1.0).max(0.0);
    if summary["outcome"] != "improved" {
        return Answer { overrun, ..Answer::of_flags(program.compilers[0], false, &[]) };
    }
    let wrapper = format!("wrapper{budget:.0}");
    folder.shell(&format!("flagtune export --format wrapper > {wrapper} && chmod +x {wrapper}"));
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
    Answer { build, flags: words(&summary["flags"]).len() + of_files.count(), overrun }
}
