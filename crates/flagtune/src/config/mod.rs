//! From what the user typed to a checked description of a study.

mod cluster;
mod concealed;
mod concealed_input;
mod file;
mod options;
mod own_recipe;
mod parameter;
mod ranks;
mod schema;
mod stdin;
mod subject;
mod workload;

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZero;
use std::path::{Component, Path, PathBuf};
use std::thread;

use flagtune_check::Rules;
use flagtune_measure::Supervisor;
use flagtune_toolchain::{Class, Subject};
use glob::Pattern;
use regex::bytes::Regex;

pub use self::cluster::Cluster;
pub(crate) use self::concealed::{conceal, conceal_json, concealed_words};
pub(crate) use self::concealed_input::{conceal_input, reveal_input};
pub use self::file::FILE_NAME;
pub use self::options::Options;
pub use self::own_recipe::USUAL_EXPORT_FOLDER;
pub(crate) use self::own_recipe::{OwnRecipe, TypedRecipe};
pub(crate) use self::parameter::{Parameter, has_placeholder};
pub use self::parameter::{ParameterTable, Value};
pub(crate) use self::ranks::{Reach, scripts};
pub(crate) use self::stdin::KEPT_STDIN;
pub use self::workload::{Server, Workload};
use crate::error::{Error, Result, refuse};
use crate::objective::{Metric, Objective, Quantity};
use crate::recipe::Kind;
pub use crate::values::{Bytes, Share, Span};

const MOST_PARAMETERS: usize = 1000;
const MOST_WORKLOADS: usize = 100;
const MOST_OWN_RECIPES: usize = 100;
const MOST_JOBS: usize = 4096;

/// [`Options`] that have been checked against each other and against the user's folder.
#[derive(Clone, Debug)]
pub struct Config {
    pub(crate) options: Options,
    /// The user's folder, canonical.
    pub(crate) root: PathBuf,
    /// `None` when only the user's parameters are tuned, with nothing to build.
    pub(crate) subject: Option<Subject>,
    pub(crate) workloads: Vec<Workload>,
    pub(crate) parameters: Vec<Parameter>,
    pub(crate) own_recipes: Vec<OwnRecipe>,
    pub(crate) objective: Objective,
    pub(crate) rules: Rules,
    pub(crate) ignored_files: Vec<Pattern>,
    pub(crate) allow: BTreeSet<Class>,
    /// These three are relative to `root`.
    pub(crate) inputs: Vec<PathBuf>,
    pub(crate) outputs: Vec<PathBuf>,
    pub(crate) images: Vec<PathBuf>,
    /// Canonical.
    pub(crate) writable: Vec<PathBuf>,
    /// Whether workloads read this process's standard input, which no path can stand for.
    pub(crate) takes_own_stdin: bool,
    /// Diffs that the baseline is built without where they have been applied, by file.
    pub(crate) reversed_patches: BTreeMap<String, String>,
    pub(crate) jobs: usize,
    pub(crate) cluster: Cluster,
    pub(crate) reach: Reach,
}

impl Config {
    /// Checks `options`, whose paths and commands start from `folder`.
    pub fn new(options: Options, folder: &Path) -> Result<Self> {
        let options = concealed::admit(options, folder)?;
        let root = folder.canonicalize().map_err(Error::io(folder.display().to_string()))?;
        check_profiling(&options)?;
        check_target(&options)?;
        let subject = subject::resolve(&options, &root)?;
        let objective = objective(&options, subject.is_some())?;
        let workloads = workloads(&options, subject.as_ref(), &objective)?;
        let inside = |option, paths: &[PathBuf]| -> Result<Vec<PathBuf>> {
            paths.iter().map(|path| relative_to(&root, path, option)).collect()
        };
        let cluster = cluster::checked(&options)?;
        let reach = if cluster.nodes_per_trial() > 1 {
            Reach::Daemon
        } else {
            Reach::of(&workloads, &root)
        };
        let is_inherited =
            |quantity: &Quantity| matches!(quantity, Quantity::Memory | Quantity::Counter(_));
        if let Some(quantity) =
            objective.quantities().find(is_inherited).filter(|_| reach == Reach::Daemon)
        {
            refuse!(
                "the {quantity} of ranks that srun or ssh starts cannot be seen; have the program print it, and use --metric"
            );
        }
        let config = Self {
            parameters: parameters(&options, subject.as_ref(), &workloads)?,
            own_recipes: own_recipes(&options, subject.as_ref(), &root)?,
            rules: rules(&options)?,
            ignored_files: ignored_files(&options)?,
            allow: options.allow.iter().copied().collect(),
            inputs: inside("--input", &options.input)?,
            outputs: inside("--output-file", &options.output_file)?,
            images: inside("--image", &options.image)?,
            writable: writable(&options, &root)?,
            takes_own_stdin: false,
            reversed_patches: BTreeMap::new(),
            jobs: jobs(&options)?,
            cluster,
            reach,
            root,
            subject,
            workloads,
            objective,
            options,
        };
        if let Some(input) = config.inputs.iter().find(|input| !config.root.join(input).exists()) {
            refuse!("the --input {} does not exist", input.display());
        }
        if let Some(folder) = config.outputs.iter().find(|output| config.root.join(output).is_dir())
        {
            refuse!(
                "--output-file {} is a folder; the files that a run writes there are compared without being named",
                folder.display()
            );
        }
        if config.options.trials == Some(0) {
            refuse!("--trials must be at least 1");
        }
        if let Some(Err(error)) = config.options.search.as_ref().map(|search| search.validate()) {
            refuse!("{FILE_NAME}: {error}");
        }
        Ok(config)
    }

    /// The folder that holds the study.
    pub fn study_folder(&self) -> PathBuf {
        self.root.join(self.options.study_folder())
    }

    pub(crate) fn supervisor(&self) -> Result<Supervisor> {
        Supervisor::new(self.jobs).map_err(Error::io("cannot start processes"))
    }

    pub(crate) fn seed(&self) -> u64 {
        self.options.seed.unwrap_or(0)
    }

    /// The share of the time at which a function is hot.
    pub(crate) fn threshold(&self) -> f64 {
        self.options.threshold.map_or(0.1, |share| share.0)
    }

    /// The indices of the workloads that steer the search.
    pub(crate) fn tuning_workloads(&self) -> impl Iterator<Item = usize> {
        (0..self.workloads.len()).filter(|&index| !self.workloads[index].held_out)
    }

    pub(crate) fn has_a_server(&self) -> bool {
        self.workloads.iter().any(|workload| workload.server.is_some())
    }

    /// Whether `--only` and `--without` leave this kind of step to be tried.
    pub(crate) fn tries(&self, kind: Kind) -> bool {
        kind.is_chosen(&self.options.only, &self.options.without)
    }

    /// Whether an `--output-file` names this file.
    pub(crate) fn declares_output(&self, name: &str) -> bool {
        self.outputs.iter().any(|output| names_file(output, name))
    }

    /// Whether results may be rounded differently from the baseline's.
    pub(crate) fn allows_rounding(&self) -> bool {
        self.allow.contains(&Class::Rounding) || self.allow.contains(&Class::FastMath)
    }
}

/// Whether `name` is the path `output`, or matches it as a pattern.
pub(crate) fn names_file(output: &Path, name: &str) -> bool {
    output == Path::new(name)
        || Pattern::new(&output.to_string_lossy()).is_ok_and(|pattern| pattern.matches(name))
}

fn writable(options: &Options, root: &Path) -> Result<Vec<PathBuf>> {
    let canonical = |path: &PathBuf| {
        // No shell expands the paths in a configuration file.
        let in_home = path.strip_prefix("~").ok().zip(std::env::home_dir());
        let full = in_home.map_or_else(|| root.join(path), |(rest, home)| home.join(rest));
        match full.canonicalize() {
            Ok(full) if full == root => refuse!(
                "--writable {} is the folder that is tuned, which always has a private copy; name a part of it",
                path.display()
            ),
            Ok(full) => Ok(full),
            Err(error) => refuse!("--writable {}: {error}", path.display()),
        }
    };
    options.writable.iter().map(canonical).collect()
}

fn objective(options: &Options, builds: bool) -> Result<Objective> {
    let metric = options.metric.as_deref().map(Metric::new).transpose()?;
    let usual = if metric.is_some() { Quantity::Metric } else { Quantity::Time };
    let objective = Objective {
        quantity: options.objective.unwrap_or(usual),
        maximize: options.maximize,
        limits: options.limit.clone(),
        versus: options.versus,
        metric,
    };
    if objective.quantities().any(|q| q == Quantity::Metric) != objective.metric.is_some() {
        refuse!("--metric and the objective `metric` go together; name both, or --metric alone");
    }
    if options.maximize && !matches!(objective.quantity, Quantity::Metric | Quantity::Counter(_)) {
        refuse!("--maximize is for a --metric or a counter; {} is minimised", objective.quantity);
    }
    if objective.versus == Some(objective.quantity) {
        refuse!("--versus needs an objective other than {}", objective.quantity);
    }
    for quantity in objective.quantities() {
        match quantity {
            Quantity::Counter(counter) if !counter.is_available() => refuse!(
                "this machine does not count {counter} (virtual machines often lack hardware \
                 counters, and kernel.perf_event_paranoid above 2 forbids them); tune time instead"
            ),
            _ if quantity.is_static() && !builds => {
                refuse!("{quantity} is read from a built program; give sources or --build")
            }
            _ => {}
        }
    }
    Ok(objective)
}

fn workloads(
    options: &Options,
    subject: Option<&Subject>,
    objective: &Objective,
) -> Result<Vec<Workload>> {
    let server = server(options)?;
    let mut workloads: Vec<Workload> = (options.run.iter().map(|run| Workload::new(run, false)))
        .chain(options.workload.iter().cloned())
        .chain(options.held_out.iter().map(|run| Workload::new(run, true)))
        .collect();
    if workloads.iter().all(|workload| workload.held_out) {
        match subject.and_then(subject::default_run).filter(|_| server.is_none()) {
            Some(run) => workloads.insert(0, Workload::new(run, false)),
            None if workloads.is_empty() && objective.is_static() => {}
            None => refuse!("there is no workload to measure; give one with --run"),
        }
    }
    if workloads.len() > MOST_WORKLOADS {
        refuse!("{} workloads are over the limit of {MOST_WORKLOADS}", workloads.len());
    }
    for workload in &mut workloads {
        workload.server = workload.server.take().or(server.clone());
        let Workload { run, weight, .. } = &*workload;
        if workload.commands().any(|command| command.trim().is_empty()) {
            refuse!("a run command is empty");
        }
        if !(weight.is_finite() && *weight > 0.0) {
            refuse!("the weight of `{run}` must be a number above zero");
        }
        let names_it = workload.commands().any(|command| command.contains("{exe}"));
        if matches!(subject, Some(Subject::Sources { .. })) && !names_it {
            let command = workload.program_command();
            refuse!(
                "`{command}` never executes the candidate; write {{exe}} where the program goes"
            );
        }
    }
    Ok(workloads)
}

fn server(options: &Options) -> Result<Option<Server>> {
    match (options.start.clone(), options.ready.clone(), options.stop.clone()) {
        (Some(start), Some(ready), stop) => Ok(Some(Server { start, ready, stop })),
        (None, None, None) => Ok(None),
        (Some(_), None, _) => refuse!(
            "--start needs --ready: a command that succeeds once the server answers, such as \
             'nc -z 127.0.0.1 8080'"
        ),
        (None, ..) => refuse!("--ready and --stop are for a server; give its command with --start"),
    }
}

fn parameters(
    options: &Options,
    subject: Option<&Subject>,
    workloads: &[Workload],
) -> Result<Vec<Parameter>> {
    let tables = &options.parameter;
    if tables.len() > MOST_PARAMETERS {
        refuse!("{} parameters are over the limit of {MOST_PARAMETERS}", tables.len());
    }
    let mut names = BTreeSet::new();
    let mut check = |table: &ParameterTable| {
        let mut parameter = Parameter::new(table)?;
        if !names.insert(table.name.clone()) {
            return Err("is declared twice".into());
        }
        let in_run =
            workloads.iter().flat_map(Workload::commands).any(|it| parameter.is_used_in(it));
        parameter.in_build = subject.is_some_and(|subject| subject::mentions(subject, &parameter));
        if parameter.has_flag() && subject.is_none() {
            return Err("has a `flag`, but there are no sources or build to give it to".into());
        }
        if !(in_run || parameter.in_build || parameter.has_flag()) {
            return Err(format!(
                "is never used; put {{{}}} in a command, or set `flag`",
                table.name
            ));
        }
        Ok(parameter)
    };
    let checked = tables.iter().map(|table| {
        check(table).map_err(|fault: String| {
            Error::Usage(format!("{FILE_NAME}: the parameter `{}` {fault}", table.name))
        })
    });
    checked.collect()
}

fn own_recipes(
    options: &Options,
    subject: Option<&Subject>,
    root: &Path,
) -> Result<Vec<OwnRecipe>> {
    let count = options.own_recipes.len();
    if count > MOST_OWN_RECIPES {
        refuse!("{count} recipes to --try are over the limit of {MOST_OWN_RECIPES}");
    }
    let parse = |text: &String| {
        let recipe = OwnRecipe::parse(text, root)?;
        match (recipe.typed(), subject) {
            (Some(_), None) => refuse!("--try {text} needs a program to build"),
            (Some(TypedRecipe { compiler: Some(_), .. }), Some(Subject::Cargo { .. })) => {
                refuse!("--try {text}: a Cargo project takes only rustc's flags, such as -Clto=fat")
            }
            _ => Ok(recipe),
        }
    };
    options.own_recipes.iter().map(parse).collect()
}

fn rules(options: &Options) -> Result<Rules> {
    let ignore = options.ignore.iter().map(|pattern| {
        Regex::new(pattern).map_err(|error| Error::Usage(format!("--ignore: {error}")))
    });
    Ok(Rules {
        tolerance: options.tolerance.map(|share| share.0),
        absolute_tolerance: options.absolute_tolerance.map(|share| share.0),
        ignore: ignore.collect::<Result<_>>()?,
        ..Rules::default()
    })
}

fn ignored_files(options: &Options) -> Result<Vec<Pattern>> {
    let pattern = |glob: &String| {
        Pattern::new(glob).map_err(|error| Error::Usage(format!("--ignore-file {glob}: {error}")))
    };
    options.ignore_file.iter().map(pattern).collect()
}

fn check_profiling(options: &Options) -> Result<()> {
    if let Some(Share(share)) = options.threshold.filter(|share| share.0 > 1.0) {
        refuse!(
            "--threshold {share} is more than all of the time; write a share, such as 5% or 0.05"
        );
    }
    let peaks = [options.peak_gflops, options.peak_bandwidth];
    if peaks[0].is_some() != peaks[1].is_some() {
        refuse!("--peak-gflops and --peak-bandwidth describe a machine together; give both");
    }
    if !peaks.iter().flatten().all(|peak| (1e-9..=1e12).contains(peak)) {
        refuse!(
            "--peak-gflops and --peak-bandwidth must be from 1e-9 to 1e12, in Gflop/s and GB/s"
        );
    }
    Ok(())
}

fn check_target(options: &Options) -> Result<()> {
    let is_a_name = |name: &&String| {
        name.starts_with(char::is_alphanumeric)
            && name.chars().all(|it| it.is_alphanumeric() || "-_.+".contains(it))
            && *name != "native"
    };
    match &options.target {
        Some(target) if !is_a_name(&target) => {
            refuse!("--target `{target}` must name a level or a processor, such as x86-64-v3")
        }
        _ => Ok(()),
    }
}

fn jobs(options: &Options) -> Result<usize> {
    match options.jobs {
        None => Ok(thread::available_parallelism().map_or(1, NonZero::get)),
        Some(jobs @ 1..=MOST_JOBS) => Ok(jobs),
        Some(_) => refuse!("--jobs must be from 1 to {MOST_JOBS}"),
    }
}

/// Only what is inside the user's folder has a private copy that flagtune may write to.
fn relative_to(root: &Path, path: &Path, option: &str) -> Result<PathBuf> {
    let relative: PathBuf = (path.strip_prefix(root).unwrap_or(path).components())
        .filter(|part| *part != Component::CurDir)
        .collect();
    let descends = relative.components().all(|part| matches!(part, Component::Normal(_)));
    if !descends || relative.as_os_str().is_empty() {
        refuse!("{option} {} must be a path inside the current folder", path.display());
    }
    Ok(relative)
}

#[cfg(test)]
mod tests;
