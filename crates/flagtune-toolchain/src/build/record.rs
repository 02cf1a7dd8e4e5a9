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
use super::invocation::{Invocation, Item, Mode, Source};
use super::plan::{Action, Arg, Environment, Plan, Step, Target, Tool, joined, object_name};
use super::store::digest_of;
use super::{BuildError, Context};
use crate::{Compiler, CompilerError, Language, Workspace};

/// Variables that tie a command to the run of make that started it.
const TRANSIENT: [&str; 5] = ["MAKEFLAGS", "MFLAGS", "DEPENDENCIES_OUTPUT", "OLDPWD", "_"];

/// Everything that a build compiled, archived and linked.
pub(super) struct Recording {
    pub steps: Vec<Step>,
    /// The links, in order, with where each put its result.
    pub links: Vec<(usize, PathBuf)>,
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
            recording: Self { steps: Vec::new(), links: Vec::new() },
            outputs: Vec::new(),
            makers: HashMap::new(),
            archives: HashMap::new(),
            preprocessed: HashMap::new(),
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
        Ok(recorder.recording)
    }

    /// The steps that lead to some targets. Only those of their main compiler's kind are tuned.
    pub fn plan(&self, targets: Vec<Target>) -> Plan {
        let mut plan = Plan::new(&self.steps, targets);
        if let Some(main) = plan.compiler() {
            for step in &mut plan.steps {
                let is_foreign =
                    |it: &mut Arc<Compiler>| (it.family, &it.target) != (main.family, &main.target);
                step.tool.compiler.take_if(is_foreign);
            }
        }
        plan
    }

    /// A plan of every step, to describe a build that is not, or not yet, replayed.
    pub fn whole_plan(&self) -> Plan {
        self.plan((0..self.steps.len()).map(|link| Target { link, path: PathBuf::new() }).collect())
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
}

impl Recorder<'_> {
    /// Only the project's folder is copied, so a tuned build would replace such files for real.
    fn refuse_outside_outputs(&self) -> Result<(), BuildError> {
        let (workspace, layout) = (self.workspace, self.workspace.layout());
        let is_outside = |path: &&PathBuf| {
            workspace.relative(path).is_none() && !path.starts_with(&layout.study) && path.is_file()
        };
        match self.outputs.iter().find(is_outside) {
            None => Ok(()),
            Some(path) => Err(BuildError::Refused(format!(
                "the build writes {}, outside {}, so tuning would leave a candidate's code there: \
                 run flagtune from a folder that holds all that is built, with a --build such as \
                 'make -C app'",
                path.display(),
                layout.root.display(),
            ))),
        }
    }

    fn invoke(&mut self, tool: Tool, exec: &Exec) {
        let invocation = Invocation::parse(&exec.args);
        let workspace = self.workspace;
        let place = |path: &Path| workspace.resolve(&exec.cwd.join(path));
        let output = invocation.output.as_deref();
        if invocation.mode == Mode::Text {
            let pair = output.zip(invocation.sources().next());
            self.preprocessed.extend(pair.map(|(text, source)| (place(text), place(&source.path))));
            return;
        }
        let took = exec.wall / invocation.sources().count().max(1) as u32;
        let mut objects = Vec::new();
        for source in invocation.sources() {
            let default = PathBuf::from(object_name(&source.path));
            let object = output.filter(|_| invocation.mode == Mode::Compile).unwrap_or(&default);
            let step = self.compile(tool.clone(), &invocation, source, file_name(object));
            let kept = (invocation.mode == Mode::Compile).then(|| place(object));
            objects.push(self.add(Step { took, ..step }, kept));
        }
        let has_inputs = invocation.items.iter().any(|item| !matches!(item, Item::Option(_)));
        if invocation.mode == Mode::Link && has_inputs {
            let output = place(output.unwrap_or(Path::new("a.out")));
            let step = self.link(tool, &invocation, file_name(&output), objects);
            let link = self.add(Step { took, ..step }, Some(output.clone()));
            self.recording.links.push((link, output));
        }
    }

    fn compile(&self, tool: Tool, command: &Invocation, source: &Source, name: OsString) -> Step {
        let path = self.workspace.resolve(&tool.cwd.join(&source.path));
        let path = self.preprocessed.get(&path).unwrap_or(&path);
        let unit = self.workspace.relative(path).unwrap_or(path).to_string_lossy();
        let mut source = source.clone();
        if tool.driver == Language::Cxx && source.forced.is_none() {
            source.language = source.language.map(|language| language.max(Language::Cxx));
        }
        Step::compile(tool, command, &source, &unit, name)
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

    fn add(&mut self, step: Step, output: Option<PathBuf>) -> usize {
        let index = self.recording.steps.len();
        self.recording.steps.push(step);
        if let Some(output) = output {
            self.outputs.push(output.clone());
            self.makers.insert(output, index);
        }
        index
    }

    /// The step that made what is at `path`, if the build made it.
    fn maker(&mut self, path: &Path) -> Option<usize> {
        if let Some(maker) = self.makers.get(path) {
            return Some(*maker);
        }
        if let Some((tool, members)) = self.archives.get(path) {
            let args = members.iter().map(|(_, arg)| arg.clone()).collect();
            let step = Step::archive(tool.clone(), args, file_name(path));
            return Some(self.add(step, Some(path.into())));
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
