//! What a delta makes of each step: its key in the store, and its command.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use flagtune_measure::Process;

use super::patched::{self, Patched};
use super::{Results, made_by};
use crate::build::exceptions::shared_flags;
use crate::build::graph::{Action, Arg, Graph, Step, joined};
use crate::build::invocation::Source;
use crate::build::plain_path::PlainPath;
use crate::build::profile::gcc::Counts;
use crate::build::profile::{Fit, Phase};
use crate::build::store::{Digest, Key, MODULES};
use crate::build::{BuildError, Delta, Doing, QUIET_CLANG, depfile, link_flags, overriding, tool};
use crate::passes::{NO_PASSES, PRINT_PIPELINE, TO_BITCODE};
use crate::{Compiler, Family, Language, Passes, Workspace};

/// Where, beside an object, the compiler lists the files that it read.
const INCLUDED: &str = ".included";

/// Longer command lines go through a response file.
const MAX_COMMAND_BYTES: usize = 100_000;

/// How a build writes or reads a profile.
#[derive(Clone, Copy)]
pub(super) struct Profiling<'a> {
    pub phase: Phase,
    pub folder: &'a Path,
    /// What stands for the folder in keys. For a profile that is read, it tells the contents.
    pub label: &'a Path,
    pub fit: Fit,
}

/// How much of a step one command does.
#[derive(Clone, Copy)]
pub(super) enum Part<'a> {
    Whole,
    /// From the source to unoptimised bitcode.
    Front,
    /// From this optimised bitcode to the object.
    Back(&'a Path),
    /// Nothing: Clang only prints its pipeline, and the options of its compiler proper.
    Pipeline,
}

/// A graph with a delta applied.
pub(super) struct Variation<'a> {
    pub graph: &'a Graph,
    /// Whether any object may be left for the link to compile.
    pub lto: bool,
    delta: &'a Delta,
    baseline: &'a Compiler,
    pub compiler: &'a Compiler,
    /// The programs that replace the graph's, if the delta has its own compiler.
    drivers: BTreeMap<Language, String>,
    /// The program that replaces the graph's archivers, if one does.
    pub archiver: Option<PathBuf>,
    /// The flags for every compile and link.
    flags: Vec<String>,
    pub profile: Option<Profiling<'a>>,
    /// Where GCC keeps the counts of each compile, if there is a profile.
    counts: BTreeMap<usize, Counts>,
    /// The compiles whose sources are patched.
    pub patched: BTreeMap<usize, Patched<'a>>,
    compile_key: Digest,
    link_key: Digest,
}

/// A step that is ready to run.
pub(super) struct Command {
    pub process: Process,
    written: PathBuf,
    _folder: Option<PlainPath>,
}

impl<'a> Variation<'a> {
    pub fn new(
        graph: &'a Graph,
        baseline: &'a Compiler,
        delta: &'a Delta,
        profile: Option<Profiling<'a>>,
    ) -> Result<Self, BuildError> {
        let compiler = delta.compiler.as_ref().unwrap_or(baseline);
        let mut drivers = BTreeMap::new();
        for step in graph.steps.iter().filter(|step| step.tool.compiler.is_some()) {
            if delta.compiler.is_some() && !drivers.contains_key(&step.tool.driver) {
                let driver = compiler.driver(step.tool.driver).map_err(|error| {
                    BuildError::Failed { what: step.describe(), message: error.to_string() }
                })?;
                drivers.insert(step.tool.driver, driver);
            }
        }
        let flags_with = |folder: fn(Profiling<'a>) -> &'a Path| {
            let added = profile.map(|it| it.phase.flags(compiler.family, delta, folder(it)));
            [overriding(&delta.flags), added.unwrap_or_default()].concat()
        };
        let (flags, keyed) = (flags_with(|it| it.folder), flags_with(|it| it.label));
        let asks_for_lto = |flags| link_flags::lto(flags) == Some(true);
        let lto = graph.lto || asks_for_lto(&flags) || delta.files.values().any(asks_for_lto);
        if !delta.passes.is_empty() && (lto || delta.pgo) {
            return Err(BuildError::Refused(
                "a pass order cannot be combined with link-time or profile-guided optimisation"
                    .into(),
            ));
        }
        let key = |flags: Vec<&String>| {
            let mut key = Key::default();
            key.text(&compiler.identity);
            flags.into_iter().fold(&mut key, Key::text).finish()
        };
        let compile_key = key(keyed.iter().filter(|it| !link_flags::is_link_only(it)).collect());
        let link_key =
            key(if lto { keyed.iter().collect() } else { link_flags::heeded(&keyed, compiler) });
        let counts = BTreeMap::new();
        Ok(Self {
            graph,
            lto,
            delta,
            baseline,
            compiler,
            drivers,
            archiver: None,
            flags,
            profile,
            counts,
            patched: BTreeMap::new(),
            compile_key,
            link_key,
        })
    }

    /// Gives GCC's counts the names that an export gives them.
    pub fn naming_counts(mut self, workspace: &Workspace) -> Self {
        if self.profile.is_none() || self.compiler.family != Family::Gcc {
            return self;
        }
        for (index, step) in self.graph.steps.iter().enumerate() {
            let is_tuned = step.tool.compiler.is_some() && !self.is_held(index);
            let Some(source) = step.source().filter(|_| is_tuned) else { continue };
            let source = step.tool.cwd.join(&source.path);
            let object = step.made.clone().unwrap_or_else(|| source.with_extension("o"));
            self.counts.insert(index, Counts::of(&source, &object, workspace));
        }
        self
    }

    fn own_flags(&self, step: &Step) -> &[String] {
        step.unit().and_then(|unit| self.delta.files.get(&**unit)).map_or(&[], Vec::as_slice)
    }

    /// All the flags that a step gets, if the delta or the build holds it.
    fn held_flags(&self, index: usize) -> Option<Vec<String>> {
        let step = &self.graph.steps[index];
        if self.delta.held.contains(&**step.unit()?) {
            let shared = shared_flags(&self.delta.flags, None);
            return Some(overriding(shared.iter().chain(self.own_flags(step))));
        }
        Some(overriding(&shared_flags(&self.delta.flags, Some(self.graph.hold_of(index)?))))
    }

    pub fn is_held(&self, index: usize) -> bool {
        self.held_flags(index).is_some()
    }

    fn is_unreplaced(&self, step: &Step) -> bool {
        step.unit().is_some_and(|unit| self.delta.unreplaced.contains(&**unit))
    }

    fn compiler_of(&self, step: &Step) -> &Compiler {
        if self.is_unreplaced(step) { self.baseline } else { self.compiler }
    }

    /// The step's own pass order, if it has one.
    pub fn passes(&self, index: usize) -> Option<&'a Passes> {
        self.delta.passes.get(&**self.graph.steps[index].unit()?).filter(|_| !self.is_held(index))
    }

    /// Covers a step's command and the contents of the results that it reads.
    pub fn key(&self, index: usize, results: &Results) -> Digest {
        let step = &self.graph.steps[index];
        let mut key = Key::default();
        key.bytes(self.graph.digests[index].as_bytes());
        if let Some(flags) = self.held_flags(index) {
            flags.iter().fold(key.text(&self.compiler_of(step).identity), Key::text);
        } else if step.tool.compiler.is_some() {
            let is_link = matches!(step.action, Action::Link);
            key.bytes(if is_link { &self.link_key } else { &self.compile_key }.as_bytes());
            self.own_flags(step).iter().fold(&mut key, Key::text);
            if let Some(counts) = self.counts.get(&index) {
                key.text(&counts.folder).text(&counts.object);
            }
        }
        if let Some(patched) = self.patched.get(&index) {
            key.text(patched.diff);
        }
        for arg in &step.args {
            if let Some(input) = arg.step().map(|input| made_by(results, input)) {
                let is_modules = matches!(arg, Arg::Modules(_));
                key.bytes(if is_modules { &input.modules } else { &input.content }.as_bytes());
            }
        }
        key.finish()
    }

    /// The command that makes a step's result, or that of a `part` of a compile, in `folder`.
    pub fn command(
        &self,
        (index, part): (usize, Part),
        results: &Results,
        folder: &Path,
        workspace: &Workspace,
    ) -> Result<Command, BuildError> {
        let step = &self.graph.steps[index];
        let is_lto_link = self.lto && matches!(step.action, Action::Link);
        let plain = is_lto_link.then(|| PlainPath::to(folder)).transpose()?;
        let folder = plain.as_ref().map_or(folder, |plain| &plain.path);
        let written = folder.join(&step.name);

        let mut args: Vec<OsString> = step.args.iter().map(|arg| word(arg, results)).collect();
        if self.profile.is_some() {
            // It would hide the warnings that tell whether the profile fits.
            args.retain(|arg| arg != "-w");
        }
        args.extend(self.tuned_flags(index).into_iter().map(OsString::from));
        match &step.action {
            Action::Compile { source, .. } => {
                let copy = self
                    .patched
                    .get(&index)
                    .map(|it| it.write(source, folder, workspace))
                    .transpose()?;
                args.splice(0..0, copy.iter().flat_map(|_| patched::search_flags(source)));
                let source = copy.as_ref().unwrap_or(source);
                args.extend(part.args(source, folder).doing("write in", folder)?);
                args.extend(["-o".into(), written.clone().into()]);
            }
            Action::Archive => args = [vec!["qcsD".into(), written.clone().into()], args].concat(),
            Action::Link => args.extend(["-o".into(), written.clone().into()]),
        }
        let args = shortened(args, folder).doing("write in", folder)?;

        let replacement = step.tool.compiler.as_ref().and(self.drivers.get(&step.tool.driver));
        let replacement = replacement.filter(|_| !self.is_unreplaced(step));
        let archiver = self.archiver.as_ref().filter(|_| matches!(step.action, Action::Archive));
        let program = replacement.map(OsString::from).or(archiver.map(OsString::from));
        let process = step.tool.process(program.unwrap_or_else(|| step.tool.program.clone()));
        let process = tool::with_huge_pages(process.args(args));
        let process = tool::reproducible(workspace.enter(process))
            .cwd(&step.tool.cwd)
            .env("PWD", &step.tool.cwd)
            // It is removed if the step fails, so a compiler that is killed leaves nothing.
            .env("TMPDIR", folder)
            // So that a full disk can be told from bad flags.
            .env("LC_ALL", "C");
        Ok(Command { process, written, _folder: plain })
    }

    pub fn tuned_flags(&self, index: usize) -> Vec<String> {
        let step = &self.graph.steps[index];
        if step.tool.compiler.is_none() {
            return Vec::new();
        }
        let tuned = || [self.flags.clone(), overriding(self.own_flags(step))].concat();
        let mut flags = self.held_flags(index).unwrap_or_else(tuned);
        flags.retain(|flag| matches!(step.action, Action::Link) || !link_flags::is_link_only(flag));
        if let Some((counts, profile)) = self.counts.get(&index).zip(self.profile) {
            flags.extend(counts.flags(profile.folder, &step.tool.cwd));
        }
        if self.compiler_of(step).family == Family::Clang {
            flags.push(QUIET_CLANG.into());
        } else if step.flags().any(|flag| flag.starts_with("-g")) {
            // GCC's code is the same without debug information, and compiles a quarter faster. It
            // goes first, so that a delta can still ask for it.
            if !flags.is_empty() && matches!(step.action, Action::Compile { .. }) {
                flags.insert(0, "-g0".into());
            }
            // Debug information would otherwise make equal code into different objects.
            flags.push("-gno-record-gcc-switches".into());
        }
        flags
    }
}

impl Command {
    /// Returns the files that the compiler says it included.
    pub fn finish(self) -> Result<Vec<PathBuf>, BuildError> {
        if !self.written.exists() {
            return Err(BuildError::Failed {
                what: format!("{} made no file", self.process.program.display()),
                message: "one of the flags stops it early".into(),
            });
        }
        let rule = fs::read(self.written.with_file_name(INCLUDED)).unwrap_or_default();
        let cwd = self.process.cwd.unwrap_or_default();
        let files = depfile::prerequisites(&rule).into_iter().map(|path| cwd.join(path));
        // A patched copy of the source lasts no longer than the step.
        let folder = self.written.parent().unwrap_or(&self.written);
        Ok(files.filter(|file| !file.starts_with(folder)).collect())
    }
}

fn word(arg: &Arg, results: &Results) -> OsString {
    match arg {
        Arg::Word(word) => word.clone(),
        Arg::Output(step) => made_by(results, *step).file.clone().into(),
        Arg::LibraryFolder(step) => joined("-L", made_by(results, *step).folder()),
        Arg::Modules(step) => joined("-I", made_by(results, *step).folder().join(MODULES)),
    }
}

impl Part<'_> {
    fn args(self, source: &Source, folder: &Path) -> io::Result<Vec<OsString>> {
        let words = |words: &[&str]| words.iter().map(OsString::from).collect::<Vec<_>>();
        Ok(match self {
            Self::Whole => compile_args(source, folder)?,
            Self::Front => {
                [words(&NO_PASSES), words(&TO_BITCODE), compile_args(source, folder)?].concat()
            }
            Self::Back(bitcode) => {
                let options = words(&["-fno-crash-diagnostics", "-c", "-x", "ir"]);
                [words(&NO_PASSES), options, vec![bitcode.into()]].concat()
            }
            Self::Pipeline => words(&PRINT_PIPELINE),
        })
    }
}

fn compile_args(source: &Source, folder: &Path) -> io::Result<Vec<OsString>> {
    let mut args: Vec<OsString> = vec!["-pipe".into(), "-c".into()];
    if source.language == Some(Language::Fortran) {
        fs::create_dir(folder.join(MODULES))?;
        args.push(joined("-J", folder.join(MODULES)));
    } else {
        args.extend(["-MD", "-MT", "x", "-MF"].map(OsString::from));
        args.push(folder.join(INCLUDED).into());
    }
    args.extend(source.forced.iter().flat_map(|language| ["-x".into(), language.clone()]));
    args.push(source.path.clone().into());
    Ok(args)
}

/// The arguments, or a response file that holds them if they might be too long for the kernel.
fn shortened(args: Vec<OsString>, folder: &Path) -> io::Result<Vec<OsString>> {
    if args.iter().map(|arg| arg.len()).sum::<usize>() <= MAX_COMMAND_BYTES {
        return Ok(args);
    }
    let mut text = Vec::new();
    for arg in &args {
        for &byte in arg.as_bytes() {
            text.extend((byte.is_ascii_whitespace() || b"\\'\"".contains(&byte)).then_some(b'\\'));
            text.push(byte);
        }
        text.push(b'\n');
    }
    let file = folder.join(".arguments");
    fs::write(&file, text)?;
    Ok(vec![joined("@", file)])
}
