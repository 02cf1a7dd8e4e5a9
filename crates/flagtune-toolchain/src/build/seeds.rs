//! Takes the baseline's objects from the recorded build, so that they are not compiled twice.
//!
//! An object stands for its step if that step's command was the last to write it, and nothing that
//! the command read has been written since. One compile of each kind is still replayed, and every
//! link, which shows that the replayed commands mean what the recorded ones did.

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsString;
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;
use std::{fs, thread};

use flagtune_measure::{Action, Instant};

use super::fortran::Interface;
use super::graph::{Graph, Step};
use super::inspect::mentions;
use super::invocation::Invocation;
use super::{BuildError, Compilation, Context, Doing, depfile};
use crate::{FileObserver, Language, Place};

/// The assembler's ways to read a file, which the preprocessor does not list.
const ASSEMBLER_INCLUDES: [&str; 2] = ["incbin", ".include \\\""];

/// The extensions of Fortran that gfortran does not preprocess unasked.
const PLAIN_FORTRAN: [&str; 7] = ["f", "for", "ftn", "f90", "f95", "f03", "f08"];

/// When a build last began to change each file, by where this process finds it. A file's own time
/// is too coarse to tell a compile from the command that follows it.
#[derive(Default)]
pub(super) struct Writes(Mutex<HashMap<PathBuf, Instant>>);

impl FileObserver for Writes {
    fn follows_reads(&self) -> bool {
        false
    }

    fn expects_results(&self) -> bool {
        false
    }

    fn observe(&self, file: &Path, _place: Place, action: Action) {
        // `mkdir -p` tries to make the folders that exist too.
        if action != Action::Read && !(action == Action::Create && file.exists()) {
            self.0
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .insert(file.into(), Instant::now());
        }
    }
}

impl Writes {
    /// The last change to what processes see at a path, or to a folder on the way to it.
    fn last(&self, seen: &Path, context: &Context) -> Option<Instant> {
        let writes = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let file = context.workspace.locate(seen);
        file.ancestors().filter_map(|path| writes.get(path)).max().copied()
    }
}

/// An object that the recorded build left as its compile wrote it.
pub(super) struct Seed<'a> {
    pub index: usize,
    /// About how long that compile takes with a core to itself.
    pub took: Duration,
    step: &'a Step,
    object: &'a Path,
    started: Instant,
    writes: &'a Writes,
}

impl<'a> Seed<'a> {
    /// Those of a graph, less one of each kind of compile. That one is of middling cost, since the
    /// quickest may have no code by which to differ.
    pub fn all(graph: &'a Graph, writes: &'a Writes, context: &Context) -> Vec<Self> {
        let crowding = crowding(graph);
        let mut kinds = BTreeMap::<_, Vec<Self>>::new();
        for (index, step) in graph.steps.iter().enumerate() {
            let language = step.source().and_then(|source| source.language);
            let (Some(language), Some(object), Some(ran), false) =
                (language, &step.made, &step.ran, step.writes_assembly)
            else {
                continue;
            };
            if writes.last(object, context).is_some_and(|written| ran.contains(&written)) {
                let flags: Vec<_> = step.flags().collect();
                let kind = kinds.entry((language, &step.tool.program, &step.tool.cwd, flags));
                let took = step.took.div_f64(crowding);
                kind.or_default().push(Self {
                    index,
                    took,
                    step,
                    object,
                    started: ran.start,
                    writes,
                });
            }
        }
        for seeds in kinds.values_mut() {
            seeds.sort_by_key(|seed| seed.took);
            seeds.remove((seeds.len() - 1) / 2);
        }
        kinds.into_values().flatten().collect()
    }

    /// Copies the object into `folder`, and gives the files that it was compiled from.
    ///
    /// [Refuses](BuildError::Refused) if compiling it now might give another.
    pub fn copy_to(&self, folder: &Path, context: &Context) -> Result<Vec<PathBuf>, BuildError> {
        let workspace = &context.workspace;
        let refusal = || BuildError::Refused(format!("{} must be repeated", self.step.describe()));
        let compilation = self.step.compilation(context, |_| None).ok_or_else(refusal)?;
        let read = match compilation.language {
            Language::Fortran => read_by_plain_fortran(&compilation),
            _ => read_by_preprocessor(&compilation)?,
        };

        let is_as_compiled = |spelling: &PathBuf| {
            let seen = workspace.resolve(spelling);
            let is_older =
                |path| self.writes.last(path, context).is_none_or(|it| it < self.started);
            let file = workspace.readable(&seen);
            is_older(spelling)
                && is_older(&seen)
                && file.is_file()
                && !mentions(&file, &ASSEMBLER_INCLUDES)
        };
        let object = workspace.readable(self.object);
        if read.is_empty() || !object.is_file() || !read.iter().all(is_as_compiled) {
            return Err(refusal());
        }
        fs::copy(&object, folder.join(&self.step.name)).doing("copy", &object)?;
        Ok(read)
    }
}

fn read_by_preprocessor(compilation: &Compilation) -> Result<Vec<PathBuf>, BuildError> {
    let words = ["-w", "-M", "-MT", "x", "-MF"].into_iter().map(OsString::from);
    let rule = compilation.dump(|file| words.chain([file.into()]).collect())?;
    let read = depfile::prerequisites(rule.as_bytes());
    Ok(read.iter().map(|file| compilation.cwd.join(file)).collect())
}

/// Empty for a source that has modules or may be preprocessed, whose text does not show it all.
fn read_by_plain_fortran(compilation: &Compilation) -> Vec<PathBuf> {
    let Compilation { source, cwd, flags, context, .. } = compilation;
    let is_plain =
        source.extension().is_some_and(|it| PLAIN_FORTRAN.iter().any(|plain| it == *plain))
            && !flags.iter().any(|flag| flag == "-cpp" || flag == "-x");
    let search: Vec<_> = Invocation::parse(flags).values("-I").map(|it| cwd.join(it)).collect();
    let source = cwd.join(source);
    let Interface { defines, uses, includes } = Interface::of(&context.workspace, &source, &search);
    match is_plain && defines.is_empty() && uses.is_empty() {
        true => includes.into_iter().chain([source]).collect(),
        false => Vec::new(),
    }
}

/// How many of the recorded commands shared each core, or 1 if each had its own.
fn crowding(graph: &Graph) -> f64 {
    let times = graph.steps.iter().filter_map(|step| step.ran.as_ref());
    let (first, last) = (times.clone().map(|it| it.start).min(), times.map(|it| it.end).max());
    let span = last.zip(first).map_or(Duration::ZERO, |(last, first)| last - first);
    let busy: Duration = graph.steps.iter().map(|step| step.took).sum();
    let cores = thread::available_parallelism().map_or(1, NonZero::get);
    (busy.div_duration_f64(span) / cores as f64).max(1.0)
}
