//! The command line.

use std::path::PathBuf;
use std::str::FromStr;

use clap::error::{ContextKind, ContextValue, ErrorKind};
use clap::{Args, Parser, Subcommand};
use clap_complete::Shell;
use flagtune::{Format, Options, PredictOptions, StepKind, TrainOptions, USUAL_EXPORT_FOLDER};

/// Finds the compiler options that make a program fastest or smallest, and proves the gain
#[derive(Parser)]
#[command(name = "flagtune", version, max_term_width = 100)]
#[command(after_help = "Examples:
  flagtune tune a.c b.c -- -Iinc -lm
  flagtune tune --build make --run ./bench
  flagtune export --format make")]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
}

impl Arguments {
    /// Exits with the usage if the command line is wrong.
    pub fn read() -> Self {
        Self::try_parse().unwrap_or_else(|mut error| {
            let unknown = error.get(ContextKind::InvalidArg).map(ToString::to_string);
            if error.kind() == ErrorKind::UnknownArgument
                && unknown.is_some_and(|word| !word.starts_with("--"))
            {
                let tip = "compiler flags go last, after `--`: flagtune tune a.c -- -O2 -lm";
                error.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![tip.into()]));
            }
            error.exit()
        })
    }
}

#[derive(Subcommand)]
pub enum Command {
    /// Search for the best options, or carry on with a search that was stopped
    #[command(after_help = "Examples:
  flagtune tune a.c b.c --budget 60s -- -Iinc -lm
  flagtune tune --build make --run './bench input.txt'
  flagtune tune --bin server --run '{exe} --self-test'
  flagtune tune            # everything from flagtune.toml")]
    Tune {
        #[command(flatten)]
        options: Options,
        /// With --slurm: queue the study as a batch job, and return at once
        #[arg(long, help_heading = "Where trials run")]
        submit: bool,
    },
    /// Write a commented flagtune.toml for the project in this folder
    #[command(
        after_help = "Examples:\n  flagtune init\n  flagtune init --run './build/solver big.dat'"
    )]
    Init(Options),
    /// List every option that is tried or left out, with the reason
    #[command(after_help = "Example:\n  flagtune space a.c --allow fast-math")]
    Space(Options),
    /// Show the progress and the best so far, also while tuning runs
    #[command(after_help = "Example:\n  flagtune status --json")]
    Status(Place),
    /// Say what each step is worth, where the answer gains, and what has changed there
    #[command(after_help = "Example:\n  flagtune explain --json")]
    Explain {
        /// Measure on this workload, in place of the study's
        #[arg(long, value_name = "CMD")]
        run: Vec<String>,
        #[command(flatten)]
        place: Place,
    },
    /// Check and measure your own flags, compilers or edited recipes, side by side
    #[command(after_help = "Examples:
  flagtune compare a.c --try -O2 --try 'clang -O3 -flto'
  flagtune compare --try flagtune --try flagtune/edited.toml")]
    Compare(Options),
    /// Write the study as one HTML page, also while tuning runs
    #[command(after_help = "Examples:\n  flagtune report\n  flagtune report --output tuning.html")]
    Report {
        /// Where to write it, or - for stdout [default: report.html in the study's folder]
        #[arg(long, short, value_name = "FILE")]
        output: Option<PathBuf>,
        #[command(flatten)]
        place: Place,
    },
    /// Write the answer as a folder to commit, or print it in a form that a build system takes
    #[command(after_help = "Examples:
  flagtune export --output flagtune
  flagtune export --format cmake > flagtune.cmake")]
    Export {
        /// Write all that the answer needs to this folder, whose usual name is flagtune
        #[arg(long, short, value_name = "DIR", conflicts_with = "format")]
        output: Option<PathBuf>,
        /// flags, make, cmake, meson, cargo or wrapper; or csv, for the trials [default: flags, or
        /// the one for the project's build system if flags cannot say the answer]
        #[arg(long)]
        format: Option<ExportFormat>,
        /// Take the best measured recipe that has only these kinds of step
        #[arg(long, value_name = "KIND", value_delimiter = ',')]
        only: Vec<StepKind>,
        /// Take the best measured recipe that has none of these kinds
        #[arg(long, value_name = "KIND", value_delimiter = ',')]
        without: Vec<StepKind>,
        #[command(flatten)]
        place: Place,
    },
    /// Rebuild from the export and measure again; fails if the gain is gone
    #[command(
        after_help = "Examples:\n  flagtune verify flagtune\n  flagtune verify --format wrapper"
    )]
    Verify {
        /// A folder from `export --output` [default: the study, or with none the folder flagtune]
        #[arg(value_name = "DIR")]
        folder: Option<PathBuf>,
        /// The export to build from [default: the one for the project's build system]
        #[arg(long)]
        format: Option<Format>,
        /// Measure on this workload, in place of those that were tuned
        #[arg(long, value_name = "CMD")]
        run: Vec<String>,
        /// Print the result as Markdown, for a CI job's summary
        #[arg(long, conflicts_with = "json")]
        markdown: bool,
        #[command(flatten)]
        place: Place,
    },
    /// Make an exported folder's profile and patches anew, after the sources have changed
    #[command(after_help = "Example:\n  flagtune refresh flagtune")]
    Refresh {
        /// A folder from `export --output`
        #[arg(value_name = "DIR", default_value = USUAL_EXPORT_FOLDER)]
        folder: PathBuf,
        /// Print one JSON object on stdout
        #[arg(long)]
        json: bool,
    },
    /// Print a script that completes flagtune's commands and options in a shell
    #[command(after_help = "Examples:
  flagtune completions bash > ~/.local/share/bash-completion/completions/flagtune
  flagtune completions fish > ~/.config/fish/completions/flagtune.fish")]
    Completions {
        /// The shell
        shell: Shell,
    },
    /// Write the man pages
    #[command(after_help = "Example:\n  flagtune man ~/.local/share/man/man1")]
    Man {
        /// Where to put them
        #[arg(value_name = "DIR")]
        folder: PathBuf,
    },
    /// Print the JSON schema of flagtune.toml, for editors
    #[command(after_help = "Example:\n  flagtune schema > flagtune.schema.json")]
    Schema,
    /// Show the hot functions and their loops on this machine's roofline, with advice
    #[command(after_help = "Examples:
  flagtune profile a.c b.c -- -lm
  flagtune profile --build make --run './bench input.txt' --threshold 5%
  flagtune profile a.c --peak-gflops 166.4 --peak-bandwidth 170.6")]
    Profile(Options),
    /// Print a patch that restructures the hot loops, if that is proved exact and measured to pay
    #[command(after_help = "Examples:
  flagtune loops a.c b.c -- -lm > loops.patch
  flagtune loops --build make --run './bench input.txt' | git apply")]
    Loops(Options),
    /// Print a patch that fuses loops, if that is proved safe and measured to pay
    #[command(after_help = "Examples:
  flagtune fuse a.c b.c -- -lm > fused.patch
  flagtune fuse --build make --run './bench input.txt' | git apply")]
    Fuse(Options),
    /// Print options for a program from a learned model, with no search
    #[command(after_help = "Examples:
  flagtune predict a.c b.c -- -lm
  flagtune predict --build make --run ./bench --top 5 --verify
  flagtune predict a.c --show-features")]
    Predict {
        #[command(flatten)]
        options: Options,
        #[command(flatten)]
        how: PredictOptions,
    },
    /// Build a model for `predict` from a corpus of programs, or carry on with one
    #[command(after_help = "Examples:
  flagtune train kernels/ solver/ --output ours.json
  flagtune train corpus/ --compiler clang-19 --slurm 8")]
    Train(TrainOptions),
    /// Serve trials over stdin and stdout; `tune` starts this on other machines
    #[command(hide = true)]
    Worker,
}

/// For commands that read a study.
#[derive(Args)]
pub struct Place {
    /// Where the study is kept [default: .flagtune]
    #[arg(long, value_name = "DIR")]
    pub study: Option<PathBuf>,
    /// Print one JSON object on stdout
    #[arg(long)]
    pub json: bool,
}

#[derive(Clone, Copy)]
pub enum ExportFormat {
    Build(Format),
    Csv,
}

impl FromStr for ExportFormat {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text {
            "csv" => Ok(Self::Csv),
            _ => text.parse().map(Self::Build).map_err(|error| format!("{error}, or csv")),
        }
    }
}
