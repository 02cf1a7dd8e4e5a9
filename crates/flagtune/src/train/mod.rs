//! `flagtune train`: a model from a corpus of programs.

mod collect;
mod corpus;

use std::collections::HashMap;
use std::fmt::{self, Display, Formatter};
use std::path::{Path, PathBuf};
use std::{env, fs};

use clap::Args;
use flagtune_measure::Supervisor;
use flagtune_predict::{Model, ORIGIN, Record, Score, Tree};
use flagtune_toolchain::Compiler;
use serde::Serialize;

use self::collect::{Collection, Task};
use self::corpus::{Corpus, Program, ROWS_ENDING};
use crate::config::{Config, Options};
use crate::error::{Error, Result, refuse};
use crate::lab::Lab;
use crate::observer::{Observer, Progress};
use crate::own_file::{self, Readers};
use crate::predict::read;
use crate::provenance::{digest, has_the_same_files};
use crate::secrets::hide_in_json;
use crate::store::Lock;
use crate::units::count;
use crate::worker::Assignment;

const MODEL_NAME: &str = "flagtune-model.json";

/// The name under which a record keeps the digest of its program's options and compiler.
const OPTIONS: &str = "the options";

/// The options that say how a program is built, run and checked.
#[rustfmt::skip]
const PROGRAM_KEYS: [&str; 20] = [
    "sources", "flags", "build", "bin", "bench", "input", "no-mount", "parameter", "run", "workload",
    "timeout", "memory-limit", "metric", "maximize", "tolerance", "absolute-tolerance", "ignore",
    "output-file", "ignore-file", "unchecked",
];

/// What to train on, and where.
#[derive(Args, Clone, Debug, Default)]
#[command(about = None, long_about = None)]
pub struct TrainOptions {
    /// A program, or a folder of them: source files, folders with a flagtune.toml or a finished
    /// study, and rows that were collected before
    #[arg(value_name = "CORPUS", required = true)]
    pub corpus: Vec<PathBuf>,
    /// Where the model is written [default: flagtune-model.json]
    #[arg(long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// The compiler that the model is for [default: $CC, or cc]
    #[arg(long, value_name = "CC")]
    pub compiler: Option<String>,
    /// Where builds and measurements are kept [default: .flagtune]
    #[arg(long, value_name = "DIR")]
    pub study: Option<PathBuf>,
    /// Only build and extract features, which a busy machine can do; a later `train` then only times
    #[arg(long, conflicts_with_all = ["slurm", "ssh"])]
    pub untimed: bool,
    /// Seeds the learners [default: 0]
    #[arg(long, value_name = "N")]
    pub seed: Option<u64>,
    /// How many processes may run at once on each machine [default: one a core]
    #[arg(long, short, value_name = "N")]
    pub jobs: Option<usize>,
    /// Measure on this many nodes: of the Slurm job that flagtune is in, or else of a new one
    #[arg(long, value_name = "NODES")]
    pub slurm: Option<usize>,
    /// Measure on these machines, which share this one's files
    #[arg(long, value_name = "HOST,...", value_delimiter = ',')]
    pub ssh: Vec<String>,
    /// Print one JSON object on stdout
    #[arg(long)]
    pub json: bool,
}

/// What `flagtune train` prints.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Training {
    /// The model's file.
    pub model: PathBuf,
    /// How many programs had hot functions.
    pub programs: usize,
    /// How many hot functions they had.
    pub functions: usize,
    /// How each predictor did on programs that were left out. The first is the default.
    pub validation: Vec<Score>,
}

impl Training {
    /// Measures each program that has no rows yet, fits and validates a model, and writes it.
    /// Paths start from `folder`. With [`untimed`](TrainOptions::untimed) there is no model yet.
    pub fn of(
        options: &TrainOptions,
        folder: &Path,
        observer: &dyn Observer,
    ) -> Result<Option<Self>> {
        let folder = &folder.canonicalize().map_err(Error::io(folder.display().to_string()))?;
        let is_model = |path: &Path| read(path, Model::from_json).is_ok();
        let output = options.output.clone().unwrap_or_else(|| {
            let path = own_file::place(&folder.join(MODEL_NAME), is_model);
            path.file_name().unwrap_or_default().into()
        });
        let path = folder.join(&output);
        if path.exists() && !path.is_file() || !path.parent().is_some_and(Path::is_dir) {
            refuse!("--output {} must be a file in a folder that exists", output.display());
        }
        own_file::check_named(&path, "model", is_model)?;
        let paths: Vec<PathBuf> = options.corpus.iter().map(|path| folder.join(path)).collect();
        let Corpus { programs, mut records } = Corpus::read(&paths)?;
        if !programs.is_empty() {
            records.extend(collect(&programs, options, folder, observer)?);
        }
        if options.untimed {
            return Ok(None);
        }
        // The folds follow this order, which must not depend on which worker finished first.
        records.sort_by(|a, b| a.program.cmp(&b.program));

        observer.progress(&Progress::at("fitting and validating"));
        let model = Model::fit(&records, options.seed.unwrap_or(0))
            .map_err(|error| Error::Usage(error.to_string()))?;
        // A link that the user named stays, and leads to the new model.
        write(&path.canonicalize().unwrap_or(path), &model.to_json(), Readers::Usual)?;
        Ok(Some(Self {
            model: output,
            programs: model.programs,
            functions: model.functions(),
            validation: model.scores().cloned().collect(),
        }))
    }
}

/// A record for each program that can be measured.
fn collect(
    programs: &[Program],
    options: &TrainOptions,
    folder: &Path,
    observer: &dyn Observer,
) -> Result<Vec<Record>> {
    let command = options.compiler.clone().or(env::var("CC").ok()).unwrap_or_else(|| "cc".into());
    let supervisor = Supervisor::new(1).map_err(Error::io("cannot start processes"))?;
    let Compiler { family, identity, .. } = Compiler::detect(&command, &supervisor)
        .map_err(|error| Error::Usage(format!("--compiler {command}: {error}")))?;
    let Some(mut tree) = Tree::of(family) else { refuse!("models are for GCC and Clang") };
    for answer in programs.iter().filter_map(|program| program.answer.clone()) {
        tree.add(ORIGIN, answer);
    }

    let here = Options { slurm: options.slurm, ssh: options.ssh.clone(), ..Options::default() };
    let here = Options {
        jobs: options.jobs,
        study: options.study.clone(),
        local: options.untimed,
        ..here
    };
    let here = here.or(Options::read(folder)?);
    let lock = Lock::take(&folder.join(here.study_folder()), folder)?;
    let rows = lock.folder().join("rows").join(family.to_string().to_lowercase());
    let cache = lock.folder().join("flagtune-features");
    for folder in [&rows, &cache] {
        fs::create_dir_all(folder)
            .map_err(Error::io(format!("cannot make {}", folder.display())))?;
    }
    let file_of = |name: &str| {
        let is_rows = |path: &Path| read(path, Record::from_json).is_ok();
        own_file::place(&rows.join(format!("{name}{ROWS_ENDING}")), is_rows)
    };

    let (mut records, mut tasks, mut digests) = (Vec::new(), Vec::new(), HashMap::new());
    for Program { name, folder, options, .. } in programs {
        let options = for_training(options);
        let options_digest = digest(&(options.clone().into_table(), &identity));
        let is_current = |record: &Record| {
            record.provenance.get(OPTIONS) == Some(&options_digest)
                && has_the_same_files(&record.provenance, folder)
        };
        let mut earlier = read(&file_of(name), Record::from_json).ok().filter(is_current);
        if let Some(record) = earlier.take_if(|record| record.covers(&tree)) {
            records.push(record);
            continue;
        }
        let earlier = earlier.filter(|record| record.lacks_of(&tree).is_some());
        digests.insert(name, options_digest);
        let compiler = if options.sources.is_empty() { Vec::new() } else { vec![command.clone()] };
        let Options { jobs, slurm, ssh, cluster, .. } = here.clone();
        match Config::new(Options { compiler, jobs, slurm, ssh, cluster, ..options }, folder) {
            Ok(config) => tasks.push(Task { name: name.clone(), config, earlier, losses: 0 }),
            Err(error) => observer.note(&format!("Leaving out {name}: {error}")),
        }
    }
    observer.note(&format!(
        "{} {} for {} states each; {} already.",
        if options.untimed { "Building" } else { "Measuring" },
        count(tasks.len(), "program"),
        tree.states().len(),
        if records.is_empty() {
            "none was complete".into()
        } else {
            format!("{} had rows", records.len())
        },
    ));
    let assignment = &Assignment { tree, functions: None, cache, is_timed: !options.untimed };
    Collection { family, assignment, home: lock.folder(), observer }.run(tasks, |mut record| {
        record.provenance.insert(OPTIONS.into(), digests[&record.program].clone());
        let text = record.to_json();
        write(&file_of(&record.program), &text, Readers::User)?;
        // As it is stored, so that fitting again from the files gives the same model.
        records.extend(Record::from_json(&text));
        Ok(())
    })?;
    if assignment.is_timed {
        Lab::forget_objects(lock.folder());
        let _ = fs::remove_dir_all(&assignment.cache);
    }
    Ok(records)
}

/// A program's options without those of its own search: training tries the same things on all.
fn for_training(options: &Options) -> Options {
    let mut table = options.clone().into_table();
    table.retain(|key, _| PROGRAM_KEYS.contains(&key.as_str()));
    serde_json::from_value(table.into()).expect("options read back what they wrote")
}

fn write(path: &Path, json: &str, readers: Readers) -> Result<()> {
    own_file::replace(path, hide_in_json(json).as_bytes(), readers)
        .map_err(Error::io(format!("cannot write {}", path.display())))
}

impl Display for Training {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        let (functions, programs) =
            (count(self.functions, "hot function"), count(self.programs, "program"));
        writeln!(out, "Wrote {}, trained on {functions} of {programs}\n", self.model.display())?;
        writeln!(
            out,
            "Speedups over -O3 on programs that were left out. The first is the default.\n"
        )?;
        writeln!(
            out,
            "  learner  features              speedup  over fixed (95%)  top five  slowed"
        )?;
        for Score { learner, inputs, speedup, over_fixed: [low, high], top_five, slowed } in
            &self.validation
        {
            let slowed = 100.0 * slowed;
            writeln!(
                out,
                "  {learner:8} {inputs:21} {speedup:.3}x   {low:.3} to {high:.3}    {top_five:.3}x   {slowed:3.0}%"
            )?;
        }
        Ok(())
    }
}
