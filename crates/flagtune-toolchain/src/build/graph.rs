//! A build as steps that can be run again with other flags.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use flagtune_measure::{Instant, Process};

use super::exceptions::Hold;
use super::invocation::{Invocation, Item, Mode, Source, value};
use super::link_flags::lto;
use super::store::{Digest, Key};
use crate::{Compiler, Language, level};

/// Variables that change what a compiler makes of a command line.
const INFLUENTIAL: [&str; 8] = [
    "CPATH",
    "C_INCLUDE_PATH",
    "CPLUS_INCLUDE_PATH",
    "LIBRARY_PATH",
    "COMPILER_PATH",
    "GCC_EXEC_PREFIX",
    "CCC_OVERRIDE_OPTIONS",
    "SOURCE_DATE_EPOCH",
];

pub(super) type Environment = Vec<(OsString, OsString)>;

/// How a step's program is started.
#[derive(Clone)]
pub(super) struct Tool {
    pub program: OsString,
    /// The language that it is the driver for, to pick another compiler's like.
    pub driver: Language,
    /// `None` for an archiver, or a compiler that takes no tuned flags.
    pub compiler: Option<Arc<Compiler>>,
    pub cwd: PathBuf,
    /// A recorded environment, which may hold secrets and is never written down. `None` inherits.
    pub env: Option<Arc<Environment>>,
}

impl Tool {
    /// A program with this tool's environment.
    pub fn process(&self, program: OsString) -> Process {
        let recorded = self.env.iter().flat_map(|env| env.iter());
        let env = recorded.map(|(name, value)| (name.clone(), Some(value.clone()))).collect();
        Process { clear_env: self.env.is_some(), env, ..Process::new(program) }
    }
}

#[derive(Clone)]
pub(super) enum Arg {
    Word(OsString),
    /// The file that an earlier step makes.
    Output(usize),
    /// `-L` for the folder that holds an earlier step's library.
    LibraryFolder(usize),
    /// `-I` for the Fortran modules that an earlier step makes.
    Modules(usize),
}

impl Arg {
    pub fn step(&self) -> Option<usize> {
        match self {
            Self::Word(_) => None,
            Self::Output(step) | Self::LibraryFolder(step) | Self::Modules(step) => Some(*step),
        }
    }

    pub fn words<'a>(words: impl IntoIterator<Item = &'a OsString>) -> Vec<Self> {
        words.into_iter().cloned().map(Self::Word).collect()
    }
}

#[derive(Clone)]
pub(super) enum Action {
    Compile {
        source: Source,
        /// Its [`Unit::source`](super::Unit::source), unless it is assembly.
        unit: Option<Arc<str>>,
    },
    Archive,
    Link,
}

/// One command, without its output and, for a compile, its source.
#[derive(Clone)]
pub(super) struct Step {
    pub action: Action,
    pub tool: Tool,
    pub args: Vec<Arg>,
    /// The name of the file that it makes, which linker scripts may go by.
    pub name: OsString,
    /// How long it took in a recorded build.
    pub took: Duration,
    /// When that build ran its command.
    pub ran: Option<Range<Instant>>,
    /// Whether that command would miss a wrapper that is put first on `PATH`.
    pub may_bypass_path: bool,
    /// Where that build left its result, as processes see it.
    pub made: Option<PathBuf>,
    /// Whether the build's command stopped at assembly, and left the object to another.
    pub writes_assembly: bool,
    /// Whether the build's command wrote to where CMake keeps the objects of its targets.
    pub is_in_cmake_target: bool,
}

impl Step {
    fn new(action: Action, tool: Tool, args: Vec<Arg>, name: OsString) -> Self {
        Self {
            action,
            tool,
            args,
            name,
            took: Duration::ZERO,
            ran: None,
            may_bypass_path: false,
            made: None,
            writes_assembly: false,
            is_in_cmake_target: false,
        }
    }

    /// The step that compiles one of an invocation's sources.
    pub fn compile(
        tool: Tool,
        invocation: &Invocation,
        source: &Source,
        unit: &str,
        name: OsString,
    ) -> Self {
        let mut args = Vec::new();
        let mut options = invocation.compile_options();
        while let Some(words) = options.next() {
            if let Some(folder) = value(words, "-J") {
                // Modules are still read from there, but written to a private folder.
                args.push(Arg::Word(joined("-I", folder)));
            } else if value(words, "-Xclang").is_some_and(|it| it == "-include-pch") {
                // A precompiled header fits only the baseline's flags; its text is included too.
                options.next();
            } else if words[0] != "-Winvalid-pch" {
                args.extend(Arg::words(words));
            }
        }
        let unit = source.language.map(|_| unit.into());
        let action = Action::Compile { source: source.clone(), unit };
        let mut folders = invocation.output.iter().flat_map(|output| output.ancestors());
        Self {
            writes_assembly: invocation.mode == Mode::Assembly,
            is_in_cmake_target: folders.any(|folder| folder.extension() == Some("dir".as_ref())),
            ..Self::new(action, tool, args, name)
        }
    }

    /// The step that links an invocation. `input` gives the arguments for what is not an option.
    pub fn link(
        tool: Tool,
        invocation: &Invocation,
        name: OsString,
        mut input: impl FnMut(&Item) -> Option<Vec<Arg>>,
    ) -> Self {
        let as_written = |item: &Item| match item {
            Item::Option(words) if words[0] == "-s" => Vec::new(),
            Item::Option(words) => Arg::words(words),
            Item::Source(Source { path, .. }) | Item::Input(path) => vec![Arg::Word(path.into())],
            Item::Library(name) => vec![Arg::Word(joined("-l", name))],
        };
        let items = invocation.items.iter();
        let mut args: Vec<_> =
            items.flat_map(|item| input(item).unwrap_or_else(|| as_written(item))).collect();
        // The candidate's libraries must be found before those that the recorded build left.
        args.sort_by_key(|arg| !matches!(arg, Arg::LibraryFolder(_)));
        Self::new(Action::Link, tool, args, name)
    }

    pub fn archive(tool: Tool, members: Vec<Arg>, name: OsString) -> Self {
        Self::new(Action::Archive, tool, members, name)
    }

    /// Whether it links a shared library that has no `-soname`.
    pub fn is_nameless_library(&self) -> bool {
        let names = |flag: &str| flag.contains("-soname") || flag.starts_with("-Wl,-h");
        matches!(self.action, Action::Link)
            && self.flags().any(|flag| flag == "-shared")
            && !self.flags().any(|flag| names(&flag))
    }

    /// Its own words, as text.
    pub fn flags(&self) -> impl Iterator<Item = std::borrow::Cow<'_, str>> {
        self.args.iter().filter_map(|arg| match arg {
            Arg::Word(word) => Some(word.to_string_lossy()),
            _ => None,
        })
    }

    pub fn inputs(&self) -> impl Iterator<Item = usize> {
        self.args.iter().filter_map(Arg::step)
    }

    pub fn unit(&self) -> Option<&Arc<str>> {
        match &self.action {
            Action::Compile { unit, .. } => unit.as_ref(),
            _ => None,
        }
    }

    /// What it compiles, if it is a compile.
    pub fn source(&self) -> Option<&Source> {
        match &self.action {
            Action::Compile { source, .. } => Some(source),
            _ => None,
        }
    }

    /// Whether it compiles a unit with a compiler of this kind.
    pub fn is_compiled_like(&self, compiler: &Compiler) -> bool {
        self.unit().is_some() && self.tool.compiler.as_ref().is_some_and(|it| it.is_like(compiler))
    }

    /// Its last `-O` flag.
    pub fn level(&self) -> Option<String> {
        level(&self.flags().map(String::from).collect::<Vec<_>>()).map(String::from)
    }

    pub fn is_optimised(&self) -> bool {
        self.level().is_some_and(|level| level != "-O0" && level != "-Og")
    }

    /// What it does, for messages.
    pub fn describe(&self) -> String {
        match &self.action {
            Action::Compile { source, .. } => format!("compiling {}", source.path.display()),
            Action::Archive => format!("archiving {}", self.name.display()),
            Action::Link => format!("linking {}", self.name.display()),
        }
    }

    /// Covers everything but the tuned flags and the contents of what it reads.
    fn digest(&self) -> Digest {
        let mut key = Key::default();
        key.text(&self.tool.program).text(&self.tool.cwd).text(&self.name);
        key.text(self.tool.compiler.as_ref().map_or("", |compiler| &compiler.identity));
        if let Action::Compile { source, .. } = &self.action {
            key.text(&source.path).text(source.forced.as_deref().unwrap_or_default());
        }
        for arg in &self.args {
            match arg {
                Arg::Word(word) => key.text(word),
                _ => key.bytes(b"\0"),
            };
        }
        for name in INFLUENTIAL {
            let recorded = |env: &Arc<Environment>| {
                env.iter().find(|(set, _)| set == name).map(|(_, value)| value.clone())
            };
            let value = self.tool.env.as_ref().map_or_else(|| std::env::var_os(name), recorded);
            key.text(value.unwrap_or_default());
        }
        key.finish()
    }
}

/// An image that the workloads use.
#[derive(Clone)]
pub(super) struct Target {
    pub link: usize,
    /// Where they see it.
    pub path: PathBuf,
}

/// The steps that lead to some targets, each after its inputs.
#[derive(Clone)]
pub(super) struct Graph {
    pub steps: Vec<Step>,
    pub digests: Vec<Digest>,
    pub targets: Vec<Target>,
    /// Groups of steps that need only earlier groups.
    pub waves: Vec<Vec<usize>>,
    /// Whether the baseline compiles anything for link-time optimisation.
    pub lto: bool,
    /// What tells the compiles that the build holds at a lower level, and which those are.
    hold: Option<(Hold, BTreeSet<usize>)>,
}

impl Graph {
    /// Keeps those of `steps` that lead to the targets.
    pub fn new(steps: &[Step], mut targets: Vec<Target>) -> Self {
        let mut needed = vec![false; steps.len()];
        targets.iter().for_each(|target| needed[target.link] = true);
        for index in (0..steps.len()).rev() {
            if needed[index] {
                steps[index].inputs().for_each(|input| needed[input] = true);
            }
        }
        let (mut kept, mut renumbered) = (Vec::new(), vec![0; steps.len()]);
        let (mut waves, mut depths) = (Vec::<Vec<usize>>::new(), Vec::new());
        for index in (0..steps.len()).filter(|index| needed[*index]) {
            let mut step = steps[index].clone();
            for arg in &mut step.args {
                if let Arg::Output(input) | Arg::LibraryFolder(input) | Arg::Modules(input) = arg {
                    *input = renumbered[*input];
                }
            }
            let depth = step.inputs().map(|input| depths[input] + 1).max().unwrap_or(0);
            waves.resize_with(waves.len().max(depth + 1), Vec::new);
            waves[depth].push(kept.len());
            depths.push(depth);
            renumbered[index] = kept.len();
            kept.push(step);
        }
        targets.iter_mut().for_each(|target| target.link = renumbered[target.link]);
        Self {
            digests: kept.iter().map(Step::digest).collect(),
            lto: kept.iter().any(|step| lto(step.flags()) == Some(true)),
            steps: kept,
            targets,
            waves,
            hold: None,
        }
    }

    /// Keeps deltas from the compiles that `hold` covers.
    pub fn hold(&mut self, hold: &Hold) {
        let is_held = |step: &Step| step.unit().is_some() && hold.covers(step.flags());
        let steps = (0..self.steps.len()).filter(|index| is_held(&self.steps[*index]));
        self.hold = Some((hold.clone(), steps.collect()));
    }

    /// The hold that covers a step, if one does.
    pub fn hold_of(&self, index: usize) -> Option<&Hold> {
        self.hold.as_ref().filter(|(_, steps)| steps.contains(&index)).map(|(hold, _)| hold)
    }

    /// The steps that compile a unit with the compiler that is tuned.
    pub fn tuned_compiles(&self) -> impl Iterator<Item = &Step> {
        self.steps.iter().filter(|step| step.unit().is_some() && step.tool.compiler.is_some())
    }

    /// The compiler that optimises the most units. The build's own tools are seldom optimised.
    pub fn compiler(&self) -> Option<Compiler> {
        let mut uses = BTreeMap::new();
        for step in self.tuned_compiles() {
            let compiler = step.tool.compiler.as_ref()?;
            let (counts, _) = uses.entry(&compiler.command).or_insert(((0, 0), compiler));
            *counts = (counts.0 + usize::from(step.is_optimised()), counts.1 + 1);
        }
        uses.into_values().max_by_key(|(counts, _)| *counts).map(|(_, it)| Compiler::clone(it))
    }

    /// The same for the same steps, in whatever order a parallel build ran them.
    pub fn digest(&self) -> Digest {
        let mut digests: Vec<_> = self.digests.iter().map(|digest| *digest.as_bytes()).collect();
        digests.sort_unstable();
        blake3::hash(digests.as_flattened())
    }
}

/// An option with its value attached.
pub(super) fn joined(option: &str, value: impl AsRef<OsStr>) -> OsString {
    [option.as_ref(), value.as_ref()].into_iter().collect()
}

/// The name that a compiler gives a source's object by default.
pub(crate) fn object_name(source: &Path) -> OsString {
    source.with_extension("o").file_name().unwrap_or_default().into()
}
