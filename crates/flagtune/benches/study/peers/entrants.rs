//! The tuners, how each is asked for an answer, and how that answer is built.

use std::fs;
use std::path::Path;

use flagtune_toolchain::export::launcher;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::kept;
use super::programs::{Language, Program, cache};
use crate::folder::{Folder, flagtune, quote, quote_path, repository, words};

/// A peer has a driver, `benchmarks/peers/with_NAME.py`.
pub const ENTRANTS: [&str; 7] =
    [FLAGTUNE, SCRIPT, "expert", "opentuner", "optuna", SMALL_PAGES, ALLOWING];
pub const FLAGTUNE: &str = "flagtune";
pub const SCRIPT: &str = "script";

/// These two start from flagtune's study: its answer less any huge pages, and with more classes.
pub const SMALL_PAGES: &str = "small-pages";
pub const ALLOWING: &str = "allowing";

/// The search has had its time, so this leaves only the moves that the classes bring.
const MORE_CLASSES: &str = "--allow allocator,interposition,static,layout --trials 1";

#[derive(Default, Serialize, Deserialize)]
pub struct Answer {
    /// How long the entrant took.
    pub seconds: f64,
    /// A peer's last leader, or what `tune --json` printed. It is null if the entrant failed.
    pub summary: Value,
    /// The CSV export of flagtune's study.
    pub trials: String,
    /// What `explain --json` measured each step of flagtune's answer to be worth.
    #[serde(default)]
    pub effects: Vec<Value>,
    /// The digest of the flagtune that gave it, and empty for a peer.
    pub version: String,
}

/// An answer, and the folder that it was built in. There is none if it is the program's own build.
pub type Built = (Answer, Option<Folder>);

/// An answer is asked for again once this changes.
pub fn version(entrant: &str) -> String {
    if ![FLAGTUNE, SMALL_PAGES, ALLOWING].contains(&entrant) {
        return String::new();
    }
    let program = fs::read(flagtune()).expect("FLAGTUNE_BINARY must be the full path of a file");
    blake3::hash(&program).to_hex()[..8].into()
}

/// Runs a study, and builds its answer from clean. A build that fails is left to the judge to find.
pub fn enter(entrant: &str, program: &Program, budget: f64, seed: u64) -> Built {
    let (study, shell) = (program.study(seed), Folder::new(&[]));
    let (path, sources) = (quote_path(&study), quote_path(&program.sources()));
    match entrant {
        FLAGTUNE => {
            shell.shell(&format!("rm -rf {path} && cp -aT {sources} {path}"));
            ask_flagtune(program, &study, &format!("--budget {budget:.0}s --seed {seed}"))
        }
        ALLOWING => ask_flagtune(program, &study, &format!("--budget {budget:.0}s {MORE_CLASSES}")),
        SMALL_PAGES => without_huge_pages(&program.results().join(format!("{FLAGTUNE}-{seed}"))),
        _ => ask_peer(entrant, program, budget, seed),
    }
}

/// The answer that is kept in `home`, with a launcher that asks for no huge pages.
fn without_huge_pages(home: &Path) -> Built {
    let built = home.exists().then(|| {
        let folder = Folder::copy_of(home);
        folder.shell("! test -e flagtune/run || sed -i s/hugetlb=1/hugetlb=0/ flagtune/run");
        folder
    });
    (Answer { summary: json!({}), version: version(FLAGTUNE), ..Answer::default() }, built)
}

fn ask_peer(entrant: &str, program: &Program, budget: f64, seed: u64) -> Built {
    let compilers = program.compilers();
    let spaces = Vec::from_iter(compilers.iter().map(|compiler| space(compiler)));
    let task = json!({ "seed": seed, "budget": budget, "compilers": compilers, "spaces": spaces });
    let arena = Folder::new(&[("task.json", &task.to_string())]);
    let (environment, drivers) =
        (program.environment(), quote_path(&repository().join("benchmarks/peers")));
    let seconds = arena.seconds(&format!(
        "{environment}; python3 {drivers}/with_{entrant}.py < task.json > leaders 2> log || ! cat log"
    ));
    eprint!("{}", arena.shell("sort log | uniq -c"));
    let summary: Value = serde_json::from_str(&arena.shell("tail -1 leaders")).unwrap_or_default();
    let flags = words(&summary["flags"]).join(" ");
    let kind = if summary["pgo"] == true { "pgo" } else { "plain" };
    let tunables = summary["tunables"].as_str().filter(|it| !it.is_empty());
    let is_own_build = |compiler: &str| {
        compiler == compilers[0] && kind == "plain" && flags.trim().is_empty() && tunables.is_none()
    };
    let built = summary["compiler"].as_str().filter(|it| !is_own_build(it)).map(|compiler| {
        let folder = Folder::new(&[]);
        folder.shell(&format!(
            "{environment}; {drivers}/build built {compiler} {kind} {flags} && cp -aT built . || true"
        ));
        if let Some(tunables) = tunables {
            // The judge starts every answer's launcher by this name.
            let script = quote(&launcher(&[("GLIBC_TUNABLES".into(), tunables.into())]));
            folder.shell(&format!("mkdir flagtune && cd flagtune && echo {script} > run && chmod +x run"));
        }
        folder
    });
    (Answer { seconds, summary, ..Answer::default() }, built)
}

/// The options that flagtune would try for a compiler.
fn space(compiler: &str) -> Value {
    kept(&cache().join(format!("{compiler}.json")), || {
        let folder = Folder::new(&[
            ("a.c", "int main(void) { return 0; }"),
            ("Cargo.toml", "[package]\nname = 'a'\nedition = '2024'\n"),
            ("src/main.rs", "fn main() {}"),
        ]);
        let program = match compiler {
            "rustc" => "--bin a".into(),
            _ => format!("--compiler {compiler} a.c"),
        };
        let space = folder.shell(&format!("{} space --json {program}", quote(&flagtune())));
        serde_json::from_str(&space).unwrap()
    })
}

/// What tells `flagtune tune` of a program.
pub fn arguments(program: &Program) -> String {
    if program.language == Language::Rust {
        let run = program.run.replace(&program.products[0], "{exe}");
        format!("--bin {} --run {}", program.name, quote(&run))
    } else {
        format!("--build {} --run {}", quote(&program.build), quote(&program.run))
    }
}

/// Where all of the baseline's time goes, as `flagtune profile` says.
pub fn accounts(program: &Program) -> Value {
    kept(&program.results().join("accounts.json"), || {
        let profile = format!("{} profile --json {}", quote(&flagtune()), arguments(program));
        serde_json::from_str::<Value>(&program.copy().shell(&profile)).unwrap()["accounts"].take()
    })
}

/// Tunes the copy of the program at `study`, which is kept.
fn ask_flagtune(program: &Program, study: &Path, options: &str) -> Built {
    let (logs, arguments) = (Folder::new(&[]), arguments(program));
    let run = |line: &str| format!("(cd {} && {} {line})", quote_path(study), quote(&flagtune()));
    let tune = run(&format!("tune --json {arguments} {options}"));
    let seconds = logs.seconds(&format!("{tune} > summary 2> log || : > summary"));
    eprintln!("{}", logs.shell("tail -20 log"));
    let summary: Value = serde_json::from_str(&logs.shell("cat summary")).unwrap_or_default();
    assert!(summary.is_null() || summary["recipe"].is_object(), "no recipe in {summary}");
    let built = (summary["recipe"]["outcome"] == "improved").then(|| {
        let folder = program.copy();
        logs.shell(&run(&format!("export --output {}/flagtune", quote_path(folder.path()))));
        let build = format!("flagtune/flagtune-cc sh -c {}", quote(&program.build));
        folder.shell("find flagtune -name '*.patch' | sort | xargs -rn1 patch -p1 -i");
        eprint!("{}", folder.shell(&format!("{build} > .log 2>&1 || tail -20 .log")));
        if program.language == Language::Rust && folder.path().join("flagtune/layout").exists() {
            folder.shell(&format!("flagtune/layout {} || true", program.products[0]));
        }
        folder
    });
    let trials = logs.shell(&(run("export --format csv") + " || true"));
    let explained = logs.shell(&(run("explain --json") + " 2> /dev/null || true"));
    let explained: Value = serde_json::from_str(&explained).unwrap_or_default();
    let effects = explained["effects"].as_array().cloned().unwrap_or_default();
    (Answer { seconds, summary, trials, effects, version: version(FLAGTUNE) }, built)
}
