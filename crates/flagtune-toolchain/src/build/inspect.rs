//! Looks into a build's steps for its [exceptions](super::exceptions), and for what it must keep.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use memchr::memmem;

use super::exceptions::{Exceptions, Hold, is_choice};
use super::graph::{Graph, Step};
use super::record::Recording;
use super::replay::in_parallel;
use super::{BuildError, Built, Context};
use crate::export::Format;
use crate::{Compiler, Language};

/// The assembler's directive that gives a symbol a version. Link-time optimisation cannot see which
/// function it names, and so drops that function or moves it to another object.
const SYMBOL_VERSION: &str = ".symver";

/// A longer file is data, and not a source or a header.
const LONGEST_SOURCE: u64 = 8 << 20;

pub(super) struct Inspector<'a> {
    pub context: &'a Context,
    pub recording: &'a Recording,
    /// The user's files that the build read.
    pub read: &'a BTreeSet<PathBuf>,
    pub format: Format,
}

impl Inspector<'_> {
    /// `used` has the steps that lead to what the workloads run. An export reaches the others too.
    pub fn exceptions(&self, used: &Graph, compiler: &Compiler) -> Result<Exceptions, BuildError> {
        let all = self.recording.steps.iter().filter(|step| step.is_compiled_like(compiler));
        let through_assembly = all.clone().filter(|step| step.writes_assembly);
        let mut without_lto = self.with_symbol_versions(compiler)?;
        without_lto.extend(through_assembly.filter_map(|step| Some(step.unit()?.to_string())));
        // No export can tell one piped source from another.
        without_lto.retain(|source| source != "-");

        let mut hold = Hold::below(used.tuned_compiles().filter_map(Step::level));
        if is_mostly_at_first_level(used) {
            hold.release_first_level();
        }
        let held: Vec<_> = used.tuned_compiles().filter(|it| hold.covers(it.flags())).collect();
        hold.is_in_use = !held.is_empty();
        hold.follows_instruction_set = self.follows_instruction_set(held, compiler)?;
        let name = |program: &OsStr| Some(Path::new(program).file_name()?.to_str()?.to_owned());
        let mut other_names: BTreeSet<_> =
            used.tuned_compiles().filter_map(|step| name(&step.tool.program)).collect();
        other_names.retain(|other| Some(other) != name(compiler.command.as_ref()).as_ref());
        Ok(Exceptions {
            other_names,
            choices: choices_beyond(used, all.clone()),
            hold: Some(hold).filter(|hold| all.clone().any(|step| hold.covers(step.flags()))),
            without_lto,
            leaves_archives: self.recording.leaves_archives,
            has_custom_compiles: self.format == Format::Cmake
                && used.tuned_compiles().any(|step| !step.is_in_cmake_target),
        })
    }

    /// The sources that give symbols versions, themselves or through a macro.
    fn with_symbol_versions(&self, compiler: &Compiler) -> Result<BTreeSet<String>, BuildError> {
        // Preprocessing takes a good part of a build's time, and few projects need it.
        if !self.read.iter().any(|file| mentions(file, &[SYMBOL_VERSION])) {
            return Ok(BTreeSet::new());
        }
        let steps =
            self.recording.steps.iter().filter(|it| it.is_compiled_like(compiler)).collect();
        let versioned = in_parallel(steps, self.context.supervisor.slots(), |step| {
            let has_versions = self.preprocessed(step, &[])?.contains(SYMBOL_VERSION);
            Ok(step.unit().filter(|_| has_versions).map(ToString::to_string))
        })?;
        Ok(versioned.into_iter().flatten().collect())
    }

    fn follows_instruction_set(
        &self,
        held: Vec<&Step>,
        compiler: &Compiler,
    ) -> Result<bool, BuildError> {
        if compiler.is_cross() {
            return Ok(false);
        }
        let native =
            if compiler.architecture() == "x86_64" { "-march=native" } else { "-mcpu=native" };
        let follows = in_parallel(held, self.context.supervisor.slots(), |step| {
            Ok(self.preprocessed(step, &[])? != self.preprocessed(step, &[native])?)
        })?;
        Ok(follows.contains(&true))
    }

    /// The text that a step compiles, given more flags. It is empty where there is none to show, as
    /// for Fortran or a source that the build has removed.
    fn preprocessed(&self, step: &Step, more: &[&str]) -> Result<String, BuildError> {
        let compilation = step.compilation(self.context, |_| None);
        let Some(compilation) = compilation.filter(|it| it.language != Language::Fortran) else {
            return Ok(String::new());
        };
        let flags = |file: &Path| {
            let words = more.iter().chain(&["-E", "-P", "-o"]).map(OsString::from);
            words.chain([file.into()]).collect()
        };
        match compilation.dump(flags) {
            Err(BuildError::Failed { .. }) => Ok(String::new()),
            text => text,
        }
    }
}

/// Whether `-O1` is simply the level of the program's main language, as with `FFLAGS = -O` beside
/// `CFLAGS = -O2`. Then it singles out no file.
fn is_mostly_at_first_level(used: &Graph) -> bool {
    let (first, higher): (Vec<_>, Vec<_>) = (used.tuned_compiles().filter(|it| it.is_optimised()))
        .partition(|step| matches!(step.level().as_deref(), Some("-O" | "-O1")));
    let languages = |steps: &[&Step]| -> BTreeSet<_> {
        steps.iter().filter_map(|step| step.source()?.language).collect()
    };
    let overrides = |step: &&Step| step.flags().filter(|flag| flag.starts_with("-O")).count() > 1;
    first.len() > higher.len()
        && languages(&first).is_disjoint(&languages(&higher))
        && !first.iter().any(overrides)
}

/// The choices that each source among `all` makes, and that no `used` compile does.
fn choices_beyond<'a>(
    used: &Graph,
    all: impl Iterator<Item = &'a Step>,
) -> BTreeMap<String, BTreeSet<String>> {
    let known: BTreeSet<_> = used.tuned_compiles().flat_map(Step::flags).collect();
    let mut choices = BTreeMap::<_, BTreeSet<_>>::new();
    for (step, source) in all.filter_map(|step| Some((step, step.unit()?))) {
        for flag in step.flags().filter(|flag| is_choice(flag) && !known.contains(flag)) {
            choices.entry(source.to_string()).or_default().insert(flag.into_owned());
        }
    }
    choices
}

/// Tells a baseline whose objects are hidden, by a whole build or by link-time optimisation, which
/// variables its sources put in sections of their own. `read` has the files that the build read.
pub(super) fn find_placed_data(
    baseline: &Built,
    graph: &Graph,
    read: &BTreeSet<PathBuf>,
    context: &Context,
) -> Result<(), BuildError> {
    let has_objects = baseline.images().iter().all(|image| !image.objects.is_empty());
    if has_objects || !read.iter().any(|file| mentions(file, &["section"])) {
        return Ok(());
    }
    let compilations = graph.steps.iter().filter_map(|step| step.compilation(context, |_| None));
    let compilations = compilations.filter(|it| it.language != Language::Fortran).collect();
    let objects = in_parallel(compilations, context.supervisor.slots(), |compilation| {
        let folder = context.workspace.temporary_folder()?;
        match compilation.object(folder.path()) {
            // The build may have removed the source.
            Err(BuildError::Failed { .. }) => Ok(None),
            object => Ok(Some((object?, folder))),
        }
    })?;
    let objects: Vec<_> = objects.iter().flatten().map(|(object, _)| object.as_path()).collect();
    baseline.find_landmarks(&objects).map(drop)
}

/// Whether a source or a header has any of these words.
pub(crate) fn mentions(file: &Path, words: &[&str]) -> bool {
    let mut text = Vec::new();
    File::open(file).and_then(|file| file.take(LONGEST_SOURCE).read_to_end(&mut text)).is_ok()
        && words.iter().any(|word| memmem::find(&text, word.as_bytes()).is_some())
}
