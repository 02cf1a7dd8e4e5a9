//! Runs a graph with a delta's flags, skipping the steps whose results are known.

mod command;
mod orderable;
mod ordered;
mod patched;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;
use std::{panic, thread};

use flagtune_measure::Limits;

use self::command::{Part, Profiling, Variation};
pub use self::orderable::{Compiled, Orderable};
use super::built::{Object, Placed};
use super::exceptions::FAT_OBJECTS;
use super::graph::{Action, Arg, Graph, Step};
use super::ledger::Ledger;
use super::profile::{Fit, PROFILE_SHARE, Phase, Trainer};
use super::seeds::Seed;
use super::store::{Digest, Entry, MODULES, Store};
use super::{BuildError, Built, Context, Delta, Profile, Unit, link_flags, tool};
use crate::{Compiler, Family};

/// Where GNU `ar` finds the plugin that reads GCC's LTO objects, below the prefix that it is in.
const GCC_PLUGIN: &str = "lib/bfd-plugins/liblto_plugin.so";

/// The part of the disk allowance that is for archives and images, one in this many.
pub(super) const IMAGE_SHARE: u64 = 8;

/// The store for what is not kept from one run to the next.
pub(crate) fn image_store(context: &Context) -> Result<Store, BuildError> {
    Store::open(context.workspace.folder("images")?, context.cache_limit / IMAGE_SHARE)
}

/// What each step of a graph made.
type Results = Vec<Option<Arc<Entry>>>;

/// Builds candidates from graphs.
pub(super) struct Replayer {
    context: Context,
    compiler: Compiler,
    objects: Store,
    /// Links read system libraries, which the ledger does not follow, so each run redoes them.
    images: Arc<Store>,
    ledger: Ledger,
    /// The baseline's results, held so that they are never evicted.
    baseline: Vec<Arc<Entry>>,
    /// The `opt` of each compiler that has needed one, by the compiler's identity.
    optimisers: Mutex<BTreeMap<String, PathBuf>>,
}

impl Replayer {
    /// Builds the baseline. `read` lists files that it is known to read, and `seeds` has objects
    /// that need not be compiled.
    pub fn start(
        context: &Context,
        compiler: &Compiler,
        images: Arc<Store>,
        graph: &Graph,
        read: impl IntoIterator<Item = PathBuf>,
        seeds: Vec<Seed>,
    ) -> Result<(Self, Built), BuildError> {
        let ledger = Ledger::open(context.workspace.clone(), &context.cache, graph.digest())?;
        ledger.note(read, true)?;
        let limit = context.cache_limit
            - context.cache_limit / IMAGE_SHARE
            - context.cache_limit / PROFILE_SHARE;
        let mut replayer = Self {
            context: context.clone(),
            compiler: compiler.clone(),
            objects: Store::open(context.cache.join("objects"), limit)?,
            images,
            ledger,
            baseline: Vec::new(),
            optimisers: Mutex::default(),
        };
        let _in_use = replayer.take_in(seeds, graph)?;
        // The watch sees what `-MD` does not: `.incbin`, linker scripts, response files.
        let (outcome, opened) =
            context.workspace.watching(|| replayer.run(graph, &Delta::default(), None));
        let (built, results) = outcome?;
        replayer.ledger.note(opened, true)?;
        replayer.ledger.seal()?;
        replayer.baseline = results.into_iter().flatten().collect();
        Ok((replayer, built))
    }

    /// Stores the seeds as the results of the baseline's steps. One that is unfit is left to compile.
    fn take_in(&self, seeds: Vec<Seed>, graph: &Graph) -> Result<Results, BuildError> {
        let delta = Delta::default();
        let variation = Variation::new(graph, &self.compiler, &delta, None)?;
        in_parallel(seeds, self.context.supervisor.slots(), |seed| {
            let key = variation.key(seed.index, &Results::new());
            let stored = self.objects.get(key, &graph.steps[seed.index].name, |folder| {
                self.ledger.note(seed.copy_to(folder, &self.context)?, true)?;
                Ok(seed.took)
            });
            match stored {
                Err(BuildError::Refused(_) | BuildError::Failed { .. }) => Ok(None),
                stored => stored.map(Some),
            }
        })
    }

    /// The files that the baseline read, as processes see them.
    pub fn files_read(&self) -> Vec<PathBuf> {
        self.ledger.read_by_baseline()
    }

    /// The user's files that the baseline read.
    pub fn dependencies(&self) -> BTreeSet<PathBuf> {
        self.files_read().iter().filter_map(|file| self.context.workspace.original(file)).collect()
    }

    /// The units of the baseline's graph, and the time of its other steps.
    pub fn costs(&self, graph: &Graph) -> (Vec<Unit>, Duration) {
        graph.costs(self.baseline.iter().map(|entry| entry.took))
    }

    /// The folder of the Fortran modules that a step of the baseline made.
    pub fn modules(&self, step: usize) -> Option<PathBuf> {
        Some(self.baseline.get(step)?.folder().join(MODULES))
    }

    /// Whether it can build with the delta's patches. A header's may reach any compile, and a profile
    /// or an order of passes would not know a patched copy by its name.
    pub fn can_patch(&self, graph: &Graph, delta: &Delta) -> bool {
        let compiles = patched::compiles(graph, delta, &self.context.workspace);
        let is_source = |file: &String| compiles.values().any(|it| it.file == file);
        delta.patches.is_empty()
            || !delta.pgo && delta.passes.is_empty() && delta.patches.keys().all(is_source)
    }

    /// Builds a candidate. The graph has the baseline's steps, though their words may differ.
    pub fn build(
        &self,
        graph: &Graph,
        delta: &Delta,
        trainer: &Trainer,
    ) -> Result<Built, BuildError> {
        let delta = &self.without_fat_objects(graph, delta);
        if !delta.pgo {
            return Ok(self.run(graph, delta, None)?.0);
        }
        let workspace = &self.context.workspace;
        let train = |delta: &Delta| {
            // Objects name this folder, so only with one path can a later training reuse them.
            let folder = &workspace.folder("tmp")?.join("training");
            let profiling =
                Profiling { phase: Phase::Generate, folder, label: folder, fit: Fit::Trusted };
            let trainee = trainer.trainee(delta)?;
            trainer.run(&trainee, &self.run(graph, &trainee, Some(profiling))?.0, folder, workspace)
        };
        let build = |profile: &Profile, fit| {
            let (folder, digest) = (workspace.temporary_folder()?, profile.digest().to_string());
            profile.write(folder.path())?;
            let profiling =
                Profiling { phase: Phase::Use, folder: folder.path(), label: digest.as_ref(), fit };
            Ok(self.run(graph, delta, Some(profiling))?.0.with_profile(Some(profile)))
        };
        // Counting comes before anything that LTO changes, and its link is slow.
        let is_idle = |flag: &str| {
            link_flags::is_part_of_lto(flag)
                || link_flags::is_baggage(flag)
                || link_flags::is_link_only(flag)
        };
        let flags = delta.flags.iter().filter(|flag| !is_idle(flag));
        trainer.build(
            delta,
            &Delta { flags: flags.cloned().collect(), ..delta.clone() },
            train,
            build,
        )
    }

    /// A replay links all that it compiles, so the machine code in a fat object goes unread. Only
    /// `ar` may need it, to list the object's symbols, unless that can read the compiler's own form.
    fn without_fat_objects(&self, graph: &Graph, delta: &Delta) -> Delta {
        let has_plugin = |step: &Step| {
            let archiver = Path::new(&step.tool.program).canonicalize().unwrap_or_default();
            archiver.ancestors().nth(2).is_some_and(|prefix| prefix.join(GCC_PLUGIN).exists())
        };
        let mut archives = graph.steps.iter().filter(|it| matches!(it.action, Action::Archive));
        let compiler = delta.compiler.as_ref().unwrap_or(&self.compiler);
        let mut slim = delta.clone();
        slim.flags.retain(|flag| flag != FAT_OBJECTS);
        let can_slim = slim != *delta
            && match compiler.family {
                Family::Gcc => archives.all(has_plugin),
                _ => self.llvm_ar(compiler).is_some(),
            };
        if can_slim { slim } else { delta.clone() }
    }

    /// The archiver of a Clang's own version. GNU `ar` may ask an older LLVM to read its bitcode.
    fn llvm_ar(&self, compiler: &Compiler) -> Option<PathBuf> {
        let opt = self.opt(compiler).ok()?.canonicalize().ok()?;
        Some(opt.with_file_name("llvm-ar")).filter(|archiver| archiver.exists())
    }

    fn run(
        &self,
        graph: &Graph,
        delta: &Delta,
        profile: Option<Profiling>,
    ) -> Result<(Built, Results), BuildError> {
        let mut variation = Variation::new(graph, &self.compiler, delta, profile)?
            .naming_counts(&self.context.workspace);
        variation.patched = patched::compiles(graph, delta, &self.context.workspace);
        variation.archiver = variation.lto.then(|| self.llvm_ar(variation.compiler)).flatten();
        let mut results: Results = vec![None; graph.steps.len()];
        let work = Mutex::new(Duration::ZERO);
        for wave in &graph.waves {
            let mut missing = Vec::new();
            for &step in wave {
                let key = variation.key(step, &results);
                if variation.passes(step).is_none() {
                    results[step] = self.store(&variation, step).ready(&key);
                }
                missing.extend(results[step].is_none().then_some((step, key)));
            }
            // The longest are taken first, from the end, so that the cores finish together.
            missing.sort_by_key(|(step, _)| self.baseline.get(*step).map(|entry| entry.took));
            let made = in_parallel(missing, self.context.supervisor.slots(), |(step, key)| {
                let made = match variation.passes(step) {
                    Some(passes) => self.make_in_order(&variation, step, passes, &work)?.object,
                    None => self.make(&variation, (step, Part::Whole), key, &results, &work)?,
                };
                Ok((step, made))
            })?;
            made.into_iter().for_each(|(step, entry)| results[step] = Some(entry));
        }
        let placed = graph.targets.iter().map(|target| Placed {
            entry: made_by(&results, target.link).clone(),
            path: target.path.clone(),
            objects: if variation.lto { Vec::new() } else { objects(graph, target.link, &results) },
        });
        let work = work.into_inner().unwrap_or_else(PoisonError::into_inner);
        Ok((Built::new(placed.collect(), work)?, results))
    }

    fn make(
        &self,
        variation: &Variation,
        (index, part): (usize, Part),
        key: Digest,
        results: &Results,
        work: &Mutex<Duration>,
    ) -> Result<Arc<Entry>, BuildError> {
        let step = &variation.graph.steps[index];
        self.store(variation, index).get(key, &step.name, |folder| {
            let command =
                variation.command((index, part), results, folder, &self.context.workspace)?;
            let process = command.process.clone().limits(self.limits(variation, index));
            let finished = tool::run(&self.context.supervisor, &process, &step.describe())?;
            variation.profile.map_or(Fit::Trusted, |profile| profile.fit).judge(&finished)?;
            let took = finished.wall;
            *work.lock().unwrap_or_else(PoisonError::into_inner) += took;
            self.ledger.note(command.finish()?, self.baseline.is_empty())?;
            Ok(took)
        })
    }

    fn store(&self, variation: &Variation, step: usize) -> &Store {
        let is_compile = matches!(variation.graph.steps[step].action, Action::Compile { .. });
        if is_compile { &self.objects } else { &self.images }
    }

    /// The baseline itself has no limits: it is what the user builds anyway.
    fn limits(&self, variation: &Variation, step: usize) -> Limits {
        let Some(entry) = self.baseline.get(step) else { return Limits::default() };
        // Link-time optimisation moves all of the compiling into the link.
        let took = match variation.graph.steps[step].action {
            Action::Link if variation.lto => self.baseline.iter().map(|entry| entry.took).sum(),
            _ => entry.took,
        };
        tool::limits(took, self.context.memory_limit)
    }
}

impl Graph {
    /// The units that are tuned and the total time of the other steps, given each step's time.
    pub(super) fn costs(&self, times: impl Iterator<Item = Duration>) -> (Vec<Unit>, Duration) {
        let (mut units, mut link_time) = (BTreeMap::<&str, Unit>::new(), Duration::ZERO);
        for (index, (step, took)) in self.steps.iter().zip(times).enumerate() {
            let Action::Compile { source, unit } = &step.action else {
                link_time += took;
                continue;
            };
            let (Some(name), Some(language), Some(_), None) =
                (unit, source.language, &step.tool.compiler, self.hold_of(index))
            else {
                continue;
            };
            let unit = units.entry(name).or_insert_with(|| Unit {
                source: name.to_string(),
                language,
                flags: Vec::new(),
                build_time: Duration::ZERO,
            });
            unit.build_time += took;
            // Of a source compiled twice, the build for a shared library has the added `-fPIC`.
            if step.flags().count() > unit.flags.len() {
                unit.flags = step.flags().map(String::from).collect();
            }
        }
        (units.into_values().collect(), link_time)
    }
}

fn made_by(results: &Results, step: usize) -> &Arc<Entry> {
    results[step].as_ref().expect("a step runs after those that it reads")
}

/// The objects that a link is given, directly or in archives.
fn objects(graph: &Graph, link: usize, results: &Results) -> Vec<Object> {
    let mut objects = Vec::new();
    for (place, arg) in graph.steps[link].args.iter().enumerate() {
        let Arg::Output(input) = *arg else { continue };
        let (members, archive) = match graph.steps[input].action {
            Action::Compile { .. } => (vec![input], None),
            Action::Archive => (graph.steps[input].inputs().collect(), Some(place)),
            Action::Link => continue,
        };
        objects.extend(members.into_iter().map(|member| Object {
            entry: made_by(results, member).clone(),
            unit: graph.steps[member].unit().cloned(),
            archive,
        }));
    }
    objects
}

/// Does jobs from the last to the first, on this thread and others. None starts after one fails.
pub(super) fn in_parallel<Job: Send, Done: Send>(
    jobs: Vec<Job>,
    threads: usize,
    run: impl Fn(Job) -> Result<Done, BuildError> + Sync,
) -> Result<Vec<Done>, BuildError> {
    let helpers = threads.min(jobs.len()).saturating_sub(1);
    let jobs = Mutex::new(jobs);
    let queue = || jobs.lock().unwrap_or_else(PoisonError::into_inner);
    let work = || -> Result<Vec<Done>, BuildError> {
        let outcomes = std::iter::from_fn(|| queue().pop()).map(&run);
        outcomes.collect::<Result<_, _>>().inspect_err(|_| queue().clear())
    };
    thread::scope(|scope| {
        let helpers: Vec<_> = (0..helpers).map(|_| scope.spawn(work)).collect();
        let mut done = work()?;
        for helper in helpers {
            done.extend(helper.join().unwrap_or_else(|cause| panic::resume_unwind(cause))?);
        }
        Ok(done)
    })
}
