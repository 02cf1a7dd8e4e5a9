//! Turns the commands that a build ran into steps.
//!
//! Only the compiler driver that does the work counts: not ccache or `mpicc` above it, nor what it
//! starts itself. Steps are joined by the paths that they write and read. Where a file was moved in
//! between, its maker is guessed, which is safe because the whole is then proved by its code hash.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use flagtune_measure::Exec;

use super::commands::{self, driver_language};
use super::graph::{Action, Arg, Environment, Graph, Step, Target, Tool, joined, object_name};
use super::invocation::{Invocation, Item, Mode, Source};
use super::store::digest_of;
use super::{BuildError, Context};
use crate::{Compiler, CompilerError, Language, Workspace};

/// Variables that tie a command to the run of make that started it.
const TRANSIENT: [&str; 5] = ["MAKEFLAGS", "MFLAGS", "DEPENDENCIES_OUTPUT", "OLDPWD", "_"];

/// Everything that a build compiled, archived and linked.
#[derive(Default)]
pub(super) struct Recording {
    pub steps: Vec<Step>,
    /// The links, in order, with where each put its result.
    pub links: Vec<(usize, PathBuf)>,
    /// Whether it leaves code for others to link: a static library, or an object that it never uses.
    pub leaves_archives: bool,
    /// Whether a command stopped at text that a later one might compile.
    pub preprocesses: bool,
}

impl Recording {
    /// `written` holds the files that the build wrote, as processes see them.
    pub fn new(
        execs: &[Exec],
        written: &BTreeSet<PathBuf>,
        context: &Context,
    ) -> Result<Self, BuildError> {
        let mut recorder = Recorder {
            workspace: &context.workspace,
            written,
            recording: Self::default(),
            outputs: Vec::new(),
            makers: HashMap::new(),
            archives: HashMap::new(),
            preprocessed: HashMap::new(),
            assembly: HashMap::new(),
        };
        let mut compilers = HashMap::new();
        let mut environments = HashSet::<Arc<Environment>>::new();
        for exec in commands::essential(execs) {
            let kept = exec.env.iter().filter(|(name, _)| !TRANSIENT.iter().any(|it| name == it));
            let env = Arc::new(kept.cloned().collect());
            environments.insert(Arc::clone(&env));
            let mut tool = Tool {
                program: exec.program.clone().into(),
                driver: driver_language(&exec.program),
                compiler: None,
                cwd: exec.cwd.clone(),
                env: environments.get(&env).cloned(),
            };
            if commands::is_archiver(&exec.program) {
                recorder.archive(tool, &exec.args);
                continue;
            }
            if !compilers.contains_key(&exec.program) {
                compilers.insert(&exec.program, identify(&exec.program, context)?);
            }
            tool.compiler = compilers[&exec.program].clone();
            recorder.invoke(tool, exec);
        }
        recorder.refuse_outside_outputs()?;
        let mut unlinked = recorder.archives.keys().chain(recorder.recording.loose_objects());
        let leaves_archives = unlinked.any(|it| context.workspace.locate(it).exists())
            || written.iter().any(|file| file.extension().is_some_and(|it| it == "a"));
        Ok(Self { leaves_archives, ..recorder.recording })
    }

    /// Where the objects were written that no step reads.
    fn loose_objects(&self) -> Vec<&PathBuf> {
        let inputs: HashSet<_> = self.steps.iter().flat_map(Step::inputs).collect();
        let loose = self.steps.iter().enumerate().filter(|(index, _)| !inputs.contains(index));
        let made = loose.filter_map(|(_, step)| step.made.as_ref());
        made.filter(|path| path.extension().is_some_and(|it| it == "o")).collect()
    }

    /// The steps that lead to some targets. Only those of their main compiler's kind are tuned.
    pub fn graph(&self, targets: Vec<Target>) -> Graph {
        let mut graph = Graph::new(&self.steps, targets);
        if let Some(main) = graph.compiler() {
            for step in &mut graph.steps {
                step.tool.compiler.take_if(|compiler| !compiler.is_like(&main));
            }
        }
        graph
    }

    /// A graph of every step, to describe a build that is not, or not yet, replayed.
    pub fn whole_graph(&self) -> Graph {
        self.graph_without(&BTreeSet::new())
    }

    /// The same, less the steps that are known to lead only to the images at the `unused` paths.
    pub fn graph_without(&self, unused: &BTreeSet<PathBuf>) -> Graph {
        let inputs: HashSet<_> = self.steps.iter().flat_map(Step::inputs).collect();
        let targets = (0..self.steps.len()).filter(|index| match &self.steps[*index] {
            Step { action: Action::Link, made: Some(path), .. } => !unused.contains(path),
            _ => !inputs.contains(index),
        });
        self.graph(targets.map(|link| Target { link, path: PathBuf::new() }).collect())
    }
}

/// The compiler at a path, under its bare name if that finds it.
fn identify(program: &Path, context: &Context) -> Result<Option<Arc<Compiler>>, BuildError> {
    let name = program.file_name().filter(|name| which::which(name).is_ok_and(|it| it == program));
    let located = context.workspace.readable(program);
    let command = name.unwrap_or(located.as_os_str()).to_string_lossy();
    match Compiler::detect(&command, &context.supervisor) {
        Err(CompilerError::Cancelled) => Err(BuildError::Cancelled),
        detected => Ok(detected.ok().map(Arc::new)),
    }
}

struct Recorder<'a> {
    workspace: &'a Workspace,
    written: &'a BTreeSet<PathBuf>,
    recording: Recording,
    /// Every path that a command wrote, in order.
    outputs: Vec<PathBuf>,
    /// The step that last wrote each path.
    makers: HashMap<PathBuf, usize>,
    /// The members so far of each archive. It becomes a step when it is first read.
    archives: HashMap<PathBuf, (Tool, Vec<(PathBuf, Arg)>)>,
    /// The source of each file that `-E` wrote, as CMake has it do for Fortran.
    preprocessed: HashMap<PathBuf, PathBuf>,
    /// The compile that last wrote each file of assembly.
    assembly: HashMap<PathBuf, usize>,
}

impl Recorder<'_> {
    /// Writes to a temporary folder are real, so a tuned build would replace such files.
    fn refuse_outside_outputs(&self) -> Result<(), BuildError> {
        match self.outputs.iter().find(|path| self.workspace.is_real(path) && path.is_file()) {
            None => Ok(()),
            Some(path) => Err(BuildError::Refused(format!(
                "the build writes {}, which has no private copy, so tuning would leave a \
                 candidate's code there: have it build inside {}",
                path.display(),
                self.workspace.layout().root.display(),
            ))),
        }
    }

    fn invoke(&mut self, tool: Tool, exec: &Exec) {
        let invocation = Invocation::parse(&exec.args);
        let workspace = self.workspace;
        let place = |path: &Path| workspace.resolve(&exec.cwd.join(path));
        let output = invocation.output.as_deref();
        // Such a command only asks whether the compiler takes some flag.
        let is_null = |path: &Path| path == Path::new("/dev/null");
        if output.is_some_and(is_null) || invocation.sources().any(|it| is_null(&it.path)) {
            return;
        }
        if invocation.mode == Mode::Text {
            self.recording.preprocesses |= invocation.sources().next().is_some();
            let pair = output.zip(invocation.sources().next());
            self.preprocessed.extend(pair.map(|(text, source)| (place(text), place(&source.path))));
            return;
        }
        let took = exec.wall / invocation.sources().count().max(1) as u32;
        let as_recorded = |step| Step {
            took,
            ran: Some(exec.started..exec.started + exec.wall),
            may_bypass_path: commands::may_bypass_path(exec),
            ..step
        };
        let mut objects = Vec::new();
        for source in invocation.sources() {
            let default = PathBuf::from(object_name(&source.path));
            let object = output.filter(|_| invocation.mode == Mode::Compile).unwrap_or(&default);
            let index = match self.assembly.get(&place(&source.path)) {
                // The two commands are replayed as one, which the proof shows to be sound or not.
                Some(&compile) if source.language.is_none() && !source.is_stdin() => compile,
                _ => self.add(as_recorded(self.compile(&tool, &invocation, source))),
            };
            self.recording.steps[index].name = file_name(object);
            match invocation.mode {
                Mode::Assembly => {
                    self.assembly
                        .insert(place(output.unwrap_or(&default.with_extension("s"))), index);
                }
                Mode::Compile => self.made(index, place(object)),
                Mode::Text | Mode::Link => objects.push(index),
            }
        }
        let has_inputs = invocation.items.iter().any(|item| !matches!(item, Item::Option(_)));
        if invocation.mode == Mode::Link && has_inputs {
            let output = place(output.unwrap_or(Path::new("a.out")));
            let step = self.link(tool, &invocation, file_name(&output), objects);
            let link = self.add(as_recorded(step));
            self.made(link, output.clone());
            self.recording.links.push((link, output));
        }
    }

    fn compile(&self, tool: &Tool, command: &Invocation, source: &Source) -> Step {
        let path = self.workspace.resolve(&tool.cwd.join(&source.path));
        let path = self.preprocessed.get(&path).unwrap_or(&path);
        let outside = self.workspace.original_of(path);
        let name = self.workspace.relative(path).or(outside.as_deref()).unwrap_or(path);
        let unit =
            if source.is_stdin() { &source.path } else { name }.to_string_lossy().into_owned();
        let mut source = source.clone();
        if tool.driver == Language::Cxx && source.forced.is_none() {
            source.language = source.language.map(|language| language.max(Language::Cxx));
        }
        Step::compile(tool.clone(), command, &source, &unit, object_name(&source.path))
    }

    fn link(&mut self, tool: Tool, command: &Invocation, name: OsString, own: Vec<usize>) -> Step {
        let (cwd, workspace) = (tool.cwd.clone(), self.workspace);
        let mut own = own.into_iter();
        let mut dynamic = !command.options().any(|words| words[0] == "-static");
        Step::link(tool, command, name, |item| match item {
            Item::Option(words) => {
                let says = |switch| words.iter().any(|it| it.to_string_lossy().contains(switch));
                dynamic = (dynamic || says("-Bdynamic")) && !says("-Bstatic");
                None
            }
            Item::Source(_) => Some(vec![Arg::Output(own.next()?)]),
            Item::Input(path) => {
                let maker = self.maker(&workspace.resolve(&cwd.join(path)))?;
                // An image would name such a library by the path that it was linked with.
                (!self.recording.steps[maker].is_nameless_library())
                    .then(|| vec![Arg::Output(maker)])
            }
            Item::Library(name) => {
                let found = command
                    .library_paths(name, dynamic)
                    .map(|path| workspace.resolve(&cwd.join(path)))
                    .find(|path| {
                        self.makers.contains_key(path) || workspace.readable(path).exists()
                    });
                let maker = self.maker(&found?)?;
                let step = &self.recording.steps[maker];
                Some(match step.action {
                    Action::Link => {
                        vec![Arg::LibraryFolder(maker), Arg::Word(joined("-l:", &step.name))]
                    }
                    _ => vec![Arg::Output(maker)],
                })
            }
        })
    }

    fn archive(&mut self, tool: Tool, args: &[OsString]) {
        let Some(addition) = commands::addition(args) else { return };
        let place = |path: &OsString| self.workspace.resolve(&tool.cwd.join(path));
        let archive = place(addition.archive);
        let added: Vec<_> = addition.members.iter().map(place).collect();
        let mut members = self.archives.remove(&archive).map_or(Vec::new(), |(_, members)| members);
        let earlier = members.len();
        for path in added {
            let arg = self.maker(&path).map_or_else(|| Arg::Word(path.clone().into()), Arg::Output);
            let is_replaced = |(old, _): &(PathBuf, Arg)| {
                *old == path || (addition.replaces && old.file_name() == path.file_name())
            };
            match members[..earlier].iter().position(is_replaced) {
                Some(place) => members[place] = (path, arg),
                None => members.push((path, arg)),
            }
        }
        self.makers.remove(&archive);
        self.outputs.push(archive.clone());
        self.archives.insert(archive, (tool, members));
    }

    fn add(&mut self, step: Step) -> usize {
        self.recording.steps.push(step);
        self.recording.steps.len() - 1
    }

    fn made(&mut self, step: usize, output: PathBuf) {
        self.recording.steps[step].made = Some(output.clone());
        self.outputs.push(output.clone());
        self.makers.insert(output, step);
    }

    /// The step that made what is at `path`, if the build made it.
    fn maker(&mut self, path: &Path) -> Option<usize> {
        if let Some(maker) = self.makers.get(path) {
            return Some(*maker);
        }
        if let Some((tool, members)) = self.archives.get(path) {
            let args = members.iter().map(|(_, arg)| arg.clone()).collect();
            let step = Step::archive(tool.clone(), args, file_name(path));
            let index = self.add(step);
            self.made(index, path.into());
            return Some(index);
        }
        let origin = self.origin(path)?;
        self.maker(&origin)
    }

    /// The output that the file at `path` was probably moved, copied or unpacked from.
    fn origin(&self, path: &Path) -> Option<PathBuf> {
        let size = |path: &Path| self.workspace.readable(path).metadata().ok().map(|it| it.len());
        if size(path).is_some() && !self.written.contains(path) {
            return None;
        }
        let digest = |path: &Path| digest_of(&self.workspace.readable(path)).ok();
        let (length, content) = (size(path), digest(path));
        let name = path.file_name()?.as_encoded_bytes();
        let latest = || self.outputs.iter().rev();
        let is_copy =
            |it: &&PathBuf| length.is_some() && size(it) == length && digest(it) == content;
        let is_namesake = |it: &&PathBuf| match file_name(it).as_encoded_bytes() {
            same if same == name => true,
            longer => longer.starts_with(name) && size(it).is_none(),
        };
        latest().find(is_copy).or_else(|| latest().find(is_namesake)).cloned()
    }
}

fn file_name(path: &Path) -> OsString {
    path.file_name().unwrap_or(OsStr::new("output")).into()
}
