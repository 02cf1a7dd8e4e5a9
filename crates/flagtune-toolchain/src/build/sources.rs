//! Programs given as source files: what `cc SOURCES FLAGS` would build.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{env, fs, iter};

use super::built::Placed;
use super::fortran::{Interface, compile_order};
use super::graph::{Action, Arg, Graph, Step, Target, Tool, object_name};
use super::inspect::find_placed_data;
use super::invocation::{Invocation, Item, Source};
use super::profile::Profiles;
use super::replay::{Replayer, image_store};
use super::store::Store;
use super::substitute::{quote, quote_all, substitute_word};
use super::untuned;
use super::whole::{FirstBuild, Order, Rebuilder};
use super::{
    BuildError, Built, Compilation, Context, Delta, Doing, Exported, Facts, Installer, Method,
    Orderable, Program, Subject, Train,
};
use crate::export::{Answer, Format};
use crate::{Compiler, Family, Language, Workspace};

/// What the program is called when it runs.
const PROGRAM: &str = "program";

/// What it is called in a build from an export.
const BY_HAND: &str = ".flagtune-program";

pub(super) struct Sources {
    line: CommandLine,
    graph: Graph,
    /// `None` if candidates are whole builds.
    replayer: Option<Replayer>,
    rebuilder: Rebuilder,
    profiles: Profiles,
    installer: Installer,
    baseline: Built,
    facts: Facts,
}

/// The user's command line, from which a graph is made for any values of the parameters.
struct CommandLine {
    context: Context,
    sources: Vec<String>,
    flags: Vec<String>,
    compiler: Arc<Compiler>,
    /// One for each source, empty unless it is Fortran.
    interfaces: Vec<Interface>,
    exe: PathBuf,
}

impl Sources {
    pub fn prepare(
        sources: &[String],
        flags: &[String],
        compiler: Option<&str>,
        context: Context,
    ) -> Result<Self, BuildError> {
        let workspace = &context.workspace;
        let invocation = parse(sources, flags, &context, &context.parameters);
        let command = compiler.map_or_else(|| default_compiler(&invocation), String::from);
        let compiler = Compiler::detect(&command, &context.supervisor)?;
        let line = CommandLine {
            sources: sources.into(),
            flags: flags.into(),
            compiler: Arc::new(compiler.clone()),
            interfaces: interfaces(&invocation, workspace),
            exe: workspace.folder("bin")?.join(PROGRAM),
            context: context.clone(),
        };
        line.remove_stale_modules(&invocation)?;
        let graph = line.graph(&context.parameters)?;

        let images = Arc::new(image_store(&context)?);
        if flags.iter().any(|flag| flag == "-fmodules-ts" || flag == "-fmodules")
            && compiler.family == Family::Gcc
        {
            return Self::with_modules(line, graph, images);
        }
        let (replayer, baseline) = Replayer::start(
            &context,
            &compiler,
            images.clone(),
            &graph,
            line.named_files(&invocation),
            Vec::new(),
        )?;

        let (units, link_time) = replayer.costs(&graph);
        let serial_time = link_time + units.iter().map(|unit| unit.build_time).sum();
        let rebuilder = Rebuilder::new(&context, images, serial_time);
        let dependencies = replayer.dependencies();
        let facts = Facts {
            compiler: Some(compiler),
            units,
            untuned: BTreeMap::new(),
            untuned_code: untuned::prebuilt(&dependencies),
            link_time,
            leaves_archives: false,
            products: BTreeMap::new(),
            dependencies,
            method: Method::Replay,
        };
        let installer = Installer::new(workspace.clone(), Some(line.exe.clone()));
        let profiles = Profiles::new(&context);
        Ok(Self {
            line,
            graph,
            replayer: Some(replayer),
            rebuilder,
            profiles,
            installer,
            baseline,
            facts,
        })
    }

    /// Each source may import the modules of those before it, so one command compiles them all.
    fn with_modules(
        line: CommandLine,
        graph: Graph,
        images: Arc<Store>,
    ) -> Result<Self, BuildError> {
        let (context, workspace) = (&line.context, &line.context.workspace);
        let script = line.script(&Delta::default(), &line.compiler)?;
        let first =
            FirstBuild::run(context, Format::Wrapper, &line.answer(&Delta::default()), &script)?;
        let entry = images.adopt(&workspace.copy().join(BY_HAND))?;
        let image = Placed { entry, path: line.exe.clone(), objects: Vec::new() };
        let share = first.wall / graph.steps.len() as u32;
        let (units, link_time) = graph.costs(iter::repeat(share));
        let facts = Facts {
            compiler: Some(Compiler::clone(&line.compiler)),
            units,
            untuned: BTreeMap::new(),
            untuned_code: untuned::prebuilt(&first.read),
            link_time,
            leaves_archives: false,
            products: BTreeMap::new(),
            dependencies: first.read,
            method: Method::WholeBuild { reason: "it has C++ modules".into() },
        };
        Ok(Self {
            graph,
            replayer: None,
            profiles: Profiles::new(context),
            rebuilder: Rebuilder::new(context, images, first.wall),
            installer: Installer::new(workspace.clone(), Some(line.exe.clone())),
            baseline: Built::new(vec![image], first.wall)?,
            facts,
            line,
        })
    }

    fn graph_for(&self, delta: &Delta) -> Result<Cow<'_, Graph>, BuildError> {
        let parameters = delta.parameters_over(&self.line.context.parameters);
        if parameters == self.line.context.parameters {
            return Ok(Cow::Borrowed(&self.graph));
        }
        self.line.graph(&parameters).map(Cow::Owned)
    }
}

impl Program for Sources {
    fn facts(&self) -> &Facts {
        &self.facts
    }

    fn baseline(&self) -> Built {
        self.baseline.clone()
    }

    fn narrow(&mut self, _used: Option<&BTreeSet<PathBuf>>) -> Result<(), BuildError> {
        find_placed_data(&self.baseline, &self.graph, &self.facts.dependencies, &self.line.context)
    }

    fn build(&self, delta: &Delta, train: Train) -> Result<Built, BuildError> {
        match self.replayer.as_ref().filter(|it| it.can_patch(&self.graph, delta)) {
            Some(replayer) => replayer.build(
                self.graph_for(delta)?.as_ref(),
                delta,
                &self.profiles.trainer(self, train),
            ),
            None => {
                Ok(self.build_exported(Format::Wrapper, &self.line.answer(delta), train)?.built)
            }
        }
    }

    fn orderable(&self, delta: &Delta, source: &str) -> Result<Orderable<'_>, BuildError> {
        let replayer = self.replayer.as_ref().filter(|_| delta.patches.is_empty());
        let replayer = replayer
            .ok_or_else(|| BuildError::Refused("only the whole build can compile it".into()))?;
        Orderable::open(replayer, self.graph_for(delta)?, delta, source)
    }

    fn build_exported(
        &self,
        format: Format,
        answer: &Answer,
        train: Train,
    ) -> Result<Exported, BuildError> {
        format.can_rebuild(&answer.subject)?;
        // The wrapper replaces the compiler itself; with bare flags that is left to the user.
        let compiler = answer.delta.compiler.as_ref().filter(|_| format == Format::Flags);
        let command = &self.line.script(&answer.delta, compiler.unwrap_or(&self.line.compiler))?;
        let images = &[(BY_HAND.into(), self.line.exe.clone())];
        let exported = self.rebuilder.build(
            &Order { format, answer, command, images },
            &self.profiles.trainer(self, train),
        )?;
        let exe = exported.copy.seen_root().join(BY_HAND).to_string_lossy().into_owned();
        Ok(Exported { exe: Some(exe), ..exported })
    }

    fn installer(&self) -> &Installer {
        &self.installer
    }

    fn compilations(&self, unit: &str) -> Vec<Compilation> {
        self.graph
            .compilations(unit, &self.line.context, |step| self.replayer.as_ref()?.modules(step))
    }
}

impl CommandLine {
    fn answer(&self, delta: &Delta) -> Answer {
        let (sources, flags) = (self.sources.clone(), self.flags.clone());
        let subject = Subject::Sources { sources, flags, compiler: None };
        let baseline = Answer::new(subject, &self.context, Some(Compiler::clone(&self.compiler)));
        Answer { delta: delta.clone(), ..baseline }
    }

    fn graph(&self, parameters: &BTreeMap<String, String>) -> Result<Graph, BuildError> {
        let invocation = parse(&self.sources, &self.flags, &self.context, parameters);
        let sources: Vec<_> = invocation.sources().collect();
        if sources.len() != self.interfaces.len() {
            return Err(BuildError::Refused("a parameter may not add or remove a source".into()));
        }
        let languages = languages(&invocation);
        let mut steps = Vec::new();
        let mut step_of = HashMap::new();
        for index in compile_order(&self.interfaces) {
            let source = sources[index];
            let tool = self.tool(source.language.unwrap_or(Language::C))?;
            let (unit, name) = (source.path.to_string_lossy(), object_name(&source.path));
            let mut step = Step::compile(tool, &invocation, source, &unit, name);
            if languages.len() > 1 {
                step.args.retain(|arg| !is_standard_of_another_language(arg, source));
            }
            if source.language == Some(Language::Fortran) {
                let needed = (0..sources.len())
                    .filter(|other| self.interfaces[index].needs(&self.interfaces[*other]));
                let modules = needed.filter_map(|other| step_of.get(&other).copied());
                step.args.splice(0..0, modules.map(Arg::Modules));
            }
            step_of.insert(index, steps.len());
            steps.push(step);
        }

        let linker = self.tool(main_language(&invocation))?;
        let mut objects = (0..).map(|index| vec![Arg::Output(step_of[&index])]);
        let mut link = Step::link(linker, &invocation, PROGRAM.into(), |item| {
            matches!(item, Item::Source(_)).then(|| objects.next()).flatten()
        });
        if languages.contains(&Language::Fortran) && languages.contains(&Language::Cxx) {
            link.args.push(Arg::Word("-lstdc++".into()));
        }
        let target = Target { link: steps.len(), path: self.exe.clone() };
        steps.push(link);
        Ok(Graph::new(&steps, vec![target]))
    }

    /// The commands that a user would type, with `$FLAGTUNE` and `"$@"` where an export goes.
    fn script(&self, delta: &Delta, compiler: &Compiler) -> Result<String, BuildError> {
        let parameters = delta.parameters_over(&self.context.parameters);
        let invocation = parse(&self.sources, &self.flags, &self.context, &parameters);
        let line = |driver, words: &[String], output: &str| {
            let (driver, words) = (quote(&compiler.driver(driver)?), quote_all(words));
            Ok::<_, BuildError>(format!("$FLAGTUNE {driver} {words} \"$@\" -o {output} || exit\n"))
        };
        let mut script = String::new();
        if languages(&invocation).len() == 1 && compile_order(&self.interfaces).is_sorted() {
            let flags = self.flags.iter().map(|flag| substitute_word(flag, &parameters));
            let words: Vec<_> = self.sources.iter().cloned().chain(flags).collect();
            return line(main_language(&invocation), &words, BY_HAND);
        }
        // One command would compile them in the wrong order, or all as one language.
        let object = |step| format!("{BY_HAND}-{step}.o");
        for (index, step) in self.graph(&parameters)?.steps.iter().enumerate() {
            let word = |arg: &Arg| match arg {
                Arg::Word(word) => Some(word.to_string_lossy().into_owned()),
                Arg::Output(step) => Some(object(*step)),
                Arg::LibraryFolder(_) | Arg::Modules(_) => None,
            };
            let mut words: Vec<_> = step.args.iter().filter_map(word).collect();
            script += &match &step.action {
                Action::Compile { source, .. } => {
                    words.extend(["-c".into(), source.path.to_string_lossy().into_owned()]);
                    line(step.tool.driver, &words, &object(index))?
                }
                _ => line(step.tool.driver, &words, BY_HAND)?,
            };
        }
        Ok(script)
    }

    fn tool(&self, driver: Language) -> Result<Tool, BuildError> {
        Ok(Tool {
            program: self.compiler.driver(driver)?.into(),
            driver,
            compiler: Some(self.compiler.clone()),
            cwd: self.context.workspace.seen_root().into(),
            env: None,
        })
    }

    /// The files that the command line names, wherever they are.
    fn named_files(&self, invocation: &Invocation) -> Vec<PathBuf> {
        let workspace = &self.context.workspace;
        let root = workspace.seen_root();
        let named = invocation.items.iter().filter_map(|item| match item {
            Item::Source(Source { path, .. }) | Item::Input(path) => Some(root.join(path)),
            Item::Library(name) => invocation
                .library_paths(name, true)
                .map(|path| root.join(path))
                .find(|path| workspace.readable(&workspace.resolve(path)).is_file()),
            Item::Option(_) => None,
        });
        named.chain(self.interfaces.iter().flat_map(|it| it.includes.clone())).collect()
    }

    /// gfortran prefers a module file in the current folder or the source's to any other.
    fn remove_stale_modules(&self, invocation: &Invocation) -> Result<(), BuildError> {
        let workspace = &self.context.workspace;
        let folders: BTreeSet<_> = invocation.sources().filter_map(|it| it.path.parent()).collect();
        for module in self.interfaces.iter().flat_map(|interface| &interface.defines) {
            for folder in folders.iter().chain([&Path::new("")]) {
                for name in [format!("{module}.mod"), format!("{module}.smod")] {
                    let seen = workspace.resolve(&workspace.seen_root().join(folder)).join(name);
                    let file = workspace.locate(&seen);
                    if workspace.relative(&seen).is_some() && file.is_file() {
                        fs::remove_file(&file).doing("remove", &file)?;
                    }
                }
            }
        }
        Ok(())
    }
}

fn parse(
    sources: &[String],
    flags: &[String],
    context: &Context,
    parameters: &BTreeMap<String, String>,
) -> Invocation {
    let sources = sources.iter().cloned();
    let flags = flags.iter().map(|flag| substitute_word(flag, parameters));
    let words = sources.chain(flags).chain(super::overriding(&context.baseline_flags));
    Invocation::parse(&words.map(OsString::from).collect::<Vec<_>>())
}

fn languages(invocation: &Invocation) -> BTreeSet<Language> {
    invocation.sources().filter_map(|source| source.language).collect()
}

/// The language whose driver links the others' objects too.
fn main_language(invocation: &Invocation) -> Language {
    languages(invocation).pop_last().unwrap_or(Language::C)
}

fn default_compiler(invocation: &Invocation) -> String {
    let (variable, default) = match main_language(invocation) {
        Language::Cxx => ("CXX", "c++"),
        Language::Fortran => ("FC", "gfortran"),
        Language::C | Language::Rust => ("CC", "cc"),
    };
    let named = env::var(variable).unwrap_or_default();
    let command = named.trim().trim_start_matches("ccache ").trim_start_matches("sccache ");
    if command.is_empty() { default } else { command }.into()
}

fn interfaces(invocation: &Invocation, workspace: &Workspace) -> Vec<Interface> {
    let root = workspace.seen_root();
    let search: Vec<_> = invocation.values("-I").map(|folder| root.join(folder)).collect();
    let scan = |source: &Source| match source.language {
        Some(Language::Fortran) => Interface::of(workspace, &root.join(&source.path), &search),
        _ => Interface::default(),
    };
    invocation.sources().map(scan).collect()
}

/// Whether a flag such as `-std=c++17` is meant for the other files of a mixed program.
fn is_standard_of_another_language(arg: &Arg, source: &Source) -> bool {
    let Arg::Word(word) = arg else { return false };
    let language = match word.to_str().and_then(|word| word.strip_prefix("-std=")) {
        Some(standard) if standard.contains("++") => Language::Cxx,
        Some("gnu" | "legacy") => Language::Fortran,
        Some(standard) if standard.starts_with('f') => Language::Fortran,
        Some(_) => Language::C,
        None => return false,
    };
    source.language != Some(language)
}
