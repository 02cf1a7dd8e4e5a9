//! Options as the user gave them. One declaration serves the command line and `flagtune.toml`,
//! so every option has a key of the same name.

use std::path::PathBuf;

use clap::Args;
use flagtune_search::{Kind, Settings};
use flagtune_toolchain::Class;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::cluster::Cluster;
use super::parameter::ParameterTable;
use super::workload::{Server, Workload};
use crate::objective::{Limit, Quantity};
use crate::recipe::Kind as StepKind;
use crate::values::{Bytes, Share, Span, comma_separated, one_or_many, statuses, words};

const PROGRAM: &str = "The program";
const WORKLOADS: &str = "Workloads";
const OBJECTIVE: &str = "What is optimised";
const OUTPUT: &str = "What counts as the same output";
const SPACE: &str = "What may be tried";
const PROFILE: &str = "Profiling";
const FUSION: &str = "Loop fusion";
const MACHINES: &str = "Where trials run";
const SEARCH: &str = "The search";

/// The keys that say what is built and what is run.
const MEASURED: &[&str] = &[
    "sources", "flags", "build", "bin", "bench", "run", "workload", "start", "ready", "stop",
    "stdin",
];

/// Everything that describes a study. Turn it into a [`Config`](super::Config) to use it.
#[derive(Args, Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
#[command(about = None, long_about = None)]
pub struct Options {
    /// C, C++ or Fortran source files
    #[arg(value_name = "SOURCE")]
    #[serde(deserialize_with = "one_or_many")]
    pub sources: Vec<String>,
    /// The baseline's compiler flags (-O3 is added if they name no level), or arguments for Cargo
    #[arg(last = true, value_name = "FLAG")]
    #[serde(deserialize_with = "words")]
    pub flags: Vec<String>,
    /// The project's own release build, as a shell command
    #[arg(long, value_name = "CMD", help_heading = PROGRAM)]
    pub build: Option<String>,
    /// The binary of a Cargo project
    #[arg(long, value_name = "NAME", help_heading = PROGRAM)]
    pub bin: Option<String>,
    /// The benchmark of a Cargo project
    #[arg(long, value_name = "NAME", help_heading = PROGRAM)]
    pub bench: Option<String>,
    /// A program or library that the build makes, for size tuning with nothing to run
    #[arg(long, value_name = "PATH", help_heading = PROGRAM)]
    #[serde(deserialize_with = "one_or_many")]
    pub image: Vec<PathBuf>,
    /// A large input, read in place instead of copied
    #[arg(long, value_name = "PATH", help_heading = PROGRAM)]
    #[serde(alias = "inputs", deserialize_with = "one_or_many")]
    pub input: Vec<PathBuf>,
    /// A file or folder that builds and runs may really change
    #[arg(long, value_name = "PATH", help_heading = PROGRAM)]
    #[serde(deserialize_with = "one_or_many", skip_serializing_if = "Vec::is_empty")]
    pub writable: Vec<PathBuf>,
    /// Keep builds and runs out of a user namespace
    #[arg(long, help_heading = PROGRAM)]
    #[serde(alias = "no_mount")]
    pub no_mount: bool,

    /// A workload, as a shell command; {exe} is the program [default with sources: {exe}]
    #[arg(long, value_name = "CMD", help_heading = WORKLOADS)]
    #[serde(deserialize_with = "one_or_many")]
    pub run: Vec<String>,
    /// A workload that is used only to confirm the answer
    #[arg(long, value_name = "CMD", help_heading = WORKLOADS)]
    #[serde(alias = "held_out", deserialize_with = "one_or_many")]
    pub held_out: Vec<String>,
    /// Starts a server before each run of a workload, outside the timing
    #[arg(long, value_name = "CMD", help_heading = WORKLOADS)]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub start: Option<String>,
    /// With --start: succeeds once the server answers, and fails while it is down
    #[arg(long, value_name = "CMD", help_heading = WORKLOADS)]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ready: Option<String>,
    /// With --start: asks the server to exit after each run [default: SIGTERM]
    #[arg(long, value_name = "CMD", help_heading = WORKLOADS)]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stop: Option<String>,
    /// A file for every run's standard input [default: flagtune's own, unless that is a terminal]
    #[arg(long, value_name = "FILE", help_heading = WORKLOADS)]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stdin: Option<PathBuf>,
    /// A status other than 0 with which a workload exits when all is well
    #[arg(long, value_name = "N", value_delimiter = ',', help_heading = WORKLOADS)]
    #[serde(alias = "exit_status", deserialize_with = "statuses")]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(schema_with = "super::schema::statuses")]
    pub exit_status: Vec<u8>,
    /// The most that any one workload may lose, such as 2%
    #[arg(long, value_name = "SHARE", value_parser = Share::unambiguous, help_heading = WORKLOADS)]
    #[serde(alias = "max_regression")]
    pub max_regression: Option<Share>,
    /// The time limit of one run [default: ten times the baseline's]
    #[arg(long, value_name = "TIME", help_heading = WORKLOADS)]
    pub timeout: Option<Span>,
    /// The memory limit of one run [default: four times the baseline's, plus 1 GiB]
    #[arg(long, value_name = "BYTES", help_heading = WORKLOADS)]
    #[serde(alias = "memory_limit")]
    pub memory_limit: Option<Bytes>,
    /// Workloads with weights
    #[arg(skip)]
    pub workload: Vec<Workload>,

    /// time, size (flash), ram, memory (peak), counter:NAME or metric [default: time]
    #[arg(long, value_name = "NAME", help_heading = OBJECTIVE)]
    pub objective: Option<Quantity>,
    /// The program's own figure: a regex with a group around the number, or a JSON path ($.a.b)
    #[arg(long, value_name = "REGEX", allow_hyphen_values = true, help_heading = OBJECTIVE)]
    pub metric: Option<String>,
    /// A higher metric or counter is better
    #[arg(long, help_heading = OBJECTIVE)]
    pub maximize: bool,
    /// An upper limit on a second objective, such as size=64KiB or time=1.1x
    #[arg(long, value_name = "NAME=MOST", help_heading = OBJECTIVE)]
    #[serde(deserialize_with = "one_or_many")]
    pub limit: Vec<Limit>,
    /// Also find the trade-off front against this second objective
    #[arg(long, value_name = "NAME", help_heading = OBJECTIVE)]
    pub versus: Option<Quantity>,

    /// The relative difference allowed in printed real numbers
    #[arg(long, value_name = "REL", value_parser = Share::unambiguous, help_heading = OUTPUT)]
    pub tolerance: Option<Share>,
    /// The absolute difference allowed in printed real numbers
    #[arg(long, value_name = "ABS", help_heading = OUTPUT)]
    #[serde(alias = "absolute_tolerance")]
    pub absolute_tolerance: Option<Share>,
    /// Text to leave out of the comparison
    #[arg(long, value_name = "REGEX", allow_hyphen_values = true, help_heading = OUTPUT)]
    #[serde(deserialize_with = "one_or_many")]
    pub ignore: Vec<String>,
    /// A file that a workload must write, or a glob; all that it writes is compared anyway
    #[arg(long, value_name = "PATH", help_heading = OUTPUT)]
    #[serde(alias = "output_file", deserialize_with = "one_or_many")]
    pub output_file: Vec<PathBuf>,
    /// Files that a workload writes and that are not results, such as logs
    #[arg(long, value_name = "GLOB", help_heading = OUTPUT)]
    #[serde(alias = "ignore_file", deserialize_with = "one_or_many")]
    pub ignore_file: Vec<String>,
    /// The project's tests, run on finalists
    #[arg(long, value_name = "CMD", help_heading = OUTPUT)]
    pub check: Option<String>,
    /// Tune a program whose output cannot be compared
    #[arg(long, help_heading = OUTPUT)]
    pub unchecked: bool,

    /// A compiler to try; with sources the first is the baseline's [default: those on PATH]
    #[arg(long, value_name = "CC", help_heading = SPACE)]
    #[serde(deserialize_with = "one_or_many")]
    pub compiler: Vec<String>,
    /// Also try rounding, fast-math, finite-math, pgo, abi, semantics, unharden, interposition, allocator, static, layout, threads or experimental options
    #[arg(long, value_name = "CLASS", value_delimiter = ',', help_heading = SPACE)]
    #[serde(deserialize_with = "comma_separated")]
    #[schemars(schema_with = "super::schema::classes")]
    pub allow: Vec<Class>,
    /// Try only these kinds of step: compiler, isa, flags, passes, lto, pgo, link, memory, runtime,
    /// layout or loops
    #[arg(long, value_name = "KIND", value_delimiter = ',', help_heading = SPACE)]
    #[serde(deserialize_with = "comma_separated", skip_serializing_if = "Vec::is_empty")]
    #[schemars(schema_with = "super::schema::kinds")]
    pub only: Vec<StepKind>,
    /// Try every kind of step but these
    #[arg(long, value_name = "KIND", value_delimiter = ',', help_heading = SPACE)]
    #[serde(deserialize_with = "comma_separated", skip_serializing_if = "Vec::is_empty")]
    #[schemars(schema_with = "super::schema::kinds")]
    pub without: Vec<StepKind>,
    /// Keep the baseline's instruction set
    #[arg(long, help_heading = SPACE)]
    pub portable: bool,
    /// Use no instructions beyond those of this level or processor, such as x86-64-v3
    #[arg(long, value_name = "LEVEL", help_heading = SPACE)]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target: Option<String>,
    /// Add an option to the space
    #[arg(long, value_name = "FLAG", allow_hyphen_values = true, help_heading = SPACE)]
    #[serde(deserialize_with = "one_or_many")]
    pub include: Vec<String>,
    /// Take options out of the space
    #[arg(long, value_name = "GLOB", allow_hyphen_values = true, help_heading = SPACE)]
    #[serde(deserialize_with = "one_or_many")]
    pub exclude: Vec<String>,
    /// Your own recipe: flags, a compiler and its flags, an exported folder or a recipe.toml
    #[arg(long = "try", value_name = "RECIPE", allow_hyphen_values = true, help_heading = SPACE)]
    #[serde(rename = "try", deserialize_with = "one_or_many")]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub own_recipes: Vec<String>,
    /// The user's own parameters
    #[arg(skip)]
    pub parameter: Vec<ParameterTable>,

    /// The study's total time, across resumes, such as 90s or 2h
    #[arg(long, value_name = "TIME", help_heading = SEARCH)]
    pub budget: Option<Span>,
    /// The study's total number of trials, across resumes
    #[arg(long, value_name = "N", help_heading = SEARCH)]
    pub trials: Option<usize>,
    /// auto, swtuner, yatuner, bayes, linucb or random [default: auto]
    #[arg(long, value_name = "NAME", help_heading = SEARCH)]
    pub strategy: Option<Kind>,
    /// Seeds the search [default: 0]
    #[arg(long, value_name = "N", help_heading = SEARCH)]
    pub seed: Option<u64>,
    /// How many processes may run at once [default: one a core]
    #[arg(long, short, value_name = "N", help_heading = SEARCH)]
    pub jobs: Option<usize>,
    /// A command that prints numbers describing the last run, as LinUCB's context
    #[arg(long, value_name = "CMD", help_heading = SEARCH)]
    pub features: Option<String>,
    /// Predict with this model from `flagtune train`, or `none` [default: the one that is shipped]
    #[arg(long, value_name = "FILE", help_heading = SEARCH)]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<PathBuf>,
    /// The strategies' constants
    #[arg(skip)]
    pub search: Option<Settings>,

    /// Run trials on this many nodes: of the Slurm job that flagtune is in, or else of a new one
    #[arg(long, value_name = "NODES", help_heading = MACHINES)]
    pub slurm: Option<usize>,
    /// Run trials on these machines, which share this one's files
    #[arg(long, value_name = "HOST,...", value_delimiter = ',', help_heading = MACHINES)]
    #[serde(deserialize_with = "comma_separated")]
    pub ssh: Vec<String>,
    /// Run trials on this machine, whatever flagtune.toml says
    #[arg(long, conflicts_with_all = ["slurm", "ssh"], help_heading = MACHINES)]
    #[serde(skip)]
    pub local: bool,
    /// How workers are started
    #[arg(skip)]
    pub cluster: Option<Cluster>,

    /// The share of the time at which a function is hot [default: 10%]
    #[arg(long, value_name = "SHARE", help_heading = PROFILE)]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub threshold: Option<Share>,
    /// Judge loops on another machine, with this peak in Gflop/s
    #[arg(long, value_name = "GFLOPS", help_heading = PROFILE)]
    #[serde(alias = "peak_gflops", skip_serializing_if = "Option::is_none")]
    pub peak_gflops: Option<f64>,
    /// That machine's memory bandwidth in GB/s
    #[arg(long, value_name = "GB", help_heading = PROFILE)]
    #[serde(alias = "peak_bandwidth", skip_serializing_if = "Option::is_none")]
    pub peak_bandwidth: Option<f64>,

    /// Your word that a loop between two others visits no item twice, for a closer staged fusion
    #[arg(long, help_heading = FUSION)]
    #[serde(alias = "visited_once", skip_serializing_if = "std::ops::Not::not")]
    pub visited_once: bool,

    /// Where the study is kept [default: .flagtune]
    #[arg(long, value_name = "DIR")]
    pub study: Option<PathBuf>,
    /// Print one JSON object on stdout
    #[arg(long)]
    pub json: bool,
    /// Print each command that is run on stderr, as it goes into commands.log
    #[arg(long)]
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub verbose: bool,
}

impl Options {
    /// These options, with `fallback` supplying each one that is not set here.
    pub fn or(self, mut fallback: Self) -> Self {
        if self.names_a_program() {
            if self.sources.is_empty() && !fallback.sources.is_empty() {
                // They belonged to the sources that are being replaced by a project.
                fallback.flags.clear();
            }
            fallback = Self { sources: vec![], build: None, bin: None, bench: None, ..fallback };
        }
        if !self.only.is_empty() {
            fallback.without.retain(|kind| !self.only.contains(kind));
        }
        if self.local {
            fallback.cluster = None;
        }
        if self.local || self.slurm.is_some() || !self.ssh.is_empty() {
            fallback = Self { slurm: None, ssh: vec![], ..fallback };
        }
        if !self.run.is_empty() {
            // The new commands are a load for the same server.
            let replaced = fallback.workload.extract_if(.., |workload| !workload.held_out);
            let servers = Vec::from_iter(replaced.filter_map(|workload| workload.server));
            if let Some(Server { start, ready, stop }) =
                servers.into_iter().next().filter(|_| fallback.start.is_none())
            {
                (fallback.start, fallback.ready, fallback.stop) = (Some(start), Some(ready), stop);
            }
        }
        let mut merged = fallback.into_table();
        merged.extend(self.into_table());
        serde_json::from_value(merged.into()).expect("options read back what they wrote")
    }

    /// These options with the program and the workloads of a `study`, which also supplies any other that
    /// is not set here, apart from how long it was to search and from where.
    pub fn measuring(self, study: Self) -> Self {
        let mut merged =
            Self { budget: None, own_recipes: Vec::new(), json: false, ..study }.into_table();
        merged.extend(self.into_table().into_iter().filter(|(key, _)| !MEASURED.contains(&&**key)));
        serde_json::from_value(merged.into()).expect("options read back what they wrote")
    }

    /// Whether both name the same program and the same workloads.
    pub fn measures_the_same_as(&self, other: &Self) -> bool {
        let [ours, theirs] = [self, other].map(|options| options.clone().into_table());
        MEASURED.iter().all(|key| ours.get(*key) == theirs.get(*key))
    }

    /// These options with other commands to run, if there are any.
    pub(crate) fn with_runs(self, runs: &[String]) -> Self {
        Self { run: runs.into(), ..Self::default() }.or(self)
    }

    /// The options that are set, by key.
    pub(crate) fn into_table(self) -> serde_json::Map<String, Value> {
        let Ok(Value::Object(mut table)) = serde_json::to_value(self) else {
            unreachable!("options are a struct of plain data")
        };
        table.retain(|_, value| match value {
            Value::Null | Value::Bool(false) => false,
            Value::Array(items) => !items.is_empty(),
            _ => true,
        });
        table
    }

    /// The folder that holds the study.
    pub fn study_folder(&self) -> PathBuf {
        self.study.clone().unwrap_or_else(|| ".flagtune".into())
    }

    /// Whether trials run on other machines.
    pub(crate) fn runs_elsewhere(&self) -> bool {
        let has_launcher = self.cluster.as_ref().is_some_and(|cluster| cluster.launcher.is_some());
        self.slurm.is_some() || !self.ssh.is_empty() || has_launcher
    }

    /// Whether they say what to build or run.
    pub fn names_a_program(&self) -> bool {
        !self.sources.is_empty()
            || self.build.is_some()
            || self.bin.is_some()
            || self.bench.is_some()
    }
}
