//! The option spaces of the installed compilers.

mod aarch64;
mod accepted;
mod caching;
mod edits;
mod levers;
mod safety;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use flagtune_measure::Supervisor;
use flagtune_testkit::{clang, installed};
use flagtune_toolchain::{
    Catalogue, CatalogueError, Class, Compiler, Goal, Knob, Language, Lever, Request, Values,
};

/// A [`Request`] that owns its parts.
struct Ask {
    baselines: Vec<&'static str>,
    languages: Vec<Language>,
    allow: Vec<Class>,
    portable: bool,
    include: Vec<&'static str>,
    exclude: Vec<&'static str>,
    goal: Goal,
    cache: PathBuf,
}

impl Default for Ask {
    fn default() -> Self {
        Self {
            baselines: vec!["-O3"],
            languages: vec![Language::C],
            allow: Vec::new(),
            portable: false,
            include: Vec::new(),
            exclude: Vec::new(),
            goal: Goal::Speed,
            cache: Path::new(env!("CARGO_TARGET_TMPDIR")).join("probes"),
        }
    }
}

impl Ask {
    fn under(baseline: &'static str) -> Self {
        Self { baselines: vec![baseline], ..Self::default() }
    }

    fn allowing(allow: &[Class]) -> Self {
        Self { allow: allow.into(), ..Self::default() }
    }

    fn attempt(&self, command: &str) -> Result<Catalogue, CatalogueError> {
        let supervisor = Supervisor::new(2).unwrap();
        let owned = |texts: &[&str]| texts.iter().map(ToString::to_string).collect::<Vec<_>>();
        let request = Request {
            baselines: &self.baselines.iter().map(|flags| split(flags)).collect::<Vec<_>>(),
            languages: &self.languages.iter().copied().collect(),
            allow: &self.allow.iter().copied().collect(),
            portable: self.portable,
            target: None,
            calls_fma: false,
            include: &owned(&self.include),
            exclude: &owned(&self.exclude),
            goal: self.goal,
            cache: Some(&self.cache),
        };
        Catalogue::discover(&Compiler::detect(command, &supervisor).unwrap(), &request, &supervisor)
    }

    fn of(&self, command: &str) -> Catalogue {
        self.attempt(command).unwrap()
    }
}

fn split(text: &str) -> Vec<String> {
    text.split_whitespace().map(String::from).collect()
}

fn gcc() -> Option<String> {
    installed(&["gcc"]).then(|| "gcc".into())
}

fn c_compilers() -> impl Iterator<Item = String> {
    gcc().into_iter().chain(clang())
}

/// Every choice but the baseline's, or both ends of the range.
fn values(knob: &Knob) -> Vec<i64> {
    match &knob.values {
        Values::Choice(choices) => (1..choices.len() as i64).collect(),
        Values::Integer { low, high, .. } => vec![*low, *high],
    }
}

fn words(catalogue: &Catalogue, settings: &[(usize, i64)]) -> Vec<String> {
    let flags = catalogue.flags(settings);
    [flags.program, flags.unit].concat()
}

/// Every word that the search could ever add.
fn reachable(catalogue: &Catalogue) -> BTreeSet<String> {
    let knobs = catalogue.knobs.iter().enumerate();
    let settings =
        knobs.flat_map(|(index, knob)| values(knob).into_iter().map(move |v| (index, v)));
    settings.flat_map(|setting| words(catalogue, &[setting])).collect()
}

fn index(catalogue: &Catalogue, name: &str) -> Option<usize> {
    catalogue.knobs.iter().position(|knob| knob.name == name)
}

fn reason<'a>(catalogue: &'a Catalogue, name: &str) -> &'a str {
    let left_out = catalogue.left_out.iter().find(|left_out| left_out.name == name);
    &left_out.unwrap_or_else(|| panic!("{name} is not left out")).reason
}

/// A GCC that is newer than the tables may have options that they lack.
fn assert_no_unknown_option(command: &str, catalogue: &Catalogue) {
    let compiler = Compiler::detect(command, &Supervisor::new(1).unwrap()).unwrap();
    if compiler.major_version() > 16 {
        return flagtune_testkit::skip(&format!("{compiler} is newer than the tables"));
    }
    let unknown = catalogue.left_out.iter().filter(|it| it.reason.contains("unknown to"));
    assert_eq!(unknown.map(|it| &*it.name).collect::<Vec<_>>(), [""; 0], "{compiler}");
}

fn lever<'a>(catalogue: &'a Catalogue, name: &str) -> &'a Lever {
    catalogue.levers.iter().find(|lever| lever.name == name).unwrap()
}

/// Runs a program in a folder, and fails with its message if it does.
fn run(folder: &Path, program: &str, args: &[String]) -> Output {
    let output = Command::new(program).current_dir(folder).args(args).output().unwrap();
    let message = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{program} {}\n{message}", args.join(" "));
    output
}
