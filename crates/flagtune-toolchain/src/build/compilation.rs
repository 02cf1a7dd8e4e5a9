//! A unit's compile command, for looking into its code rather than building it.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use std::{fs, io};

use flagtune_measure::{Exec, Finished, Process};

use super::commands::driver_language;
use super::graph::{Arg, Graph, Step, Tool, joined};
use super::invocation::Invocation;
use super::{BuildError, Context, Doing, tool};
use crate::{Compiler, Family, Language};

/// How the baseline compiles one source file or crate. Whatever it runs is in the private copy.
#[derive(Clone)]
pub struct Compilation {
    /// The compiler, whose `command` may be another language's driver.
    pub compiler: Compiler,
    /// The source's language.
    pub language: Language,
    /// As on the command line.
    pub source: PathBuf,
    /// Where the compiler runs, as processes see it.
    pub cwd: PathBuf,
    /// The baseline's flags, without `-c`, the source and any output.
    pub flags: Vec<OsString>,
    /// The driver with its environment, and no arguments.
    pub(crate) driver: Process,
    pub(crate) context: Context,
}

impl Compilation {
    /// That of the first source in a command which `compiler` ran outside any graph.
    pub(crate) fn recorded(exec: &Exec, compiler: &Compiler, context: &Context) -> Option<Self> {
        let tool = Tool {
            program: exec.program.clone().into(),
            driver: driver_language(&exec.program),
            compiler: Some(Arc::new(compiler.clone())),
            cwd: exec.cwd.clone(),
            env: Some(Arc::new(exec.env.clone())),
        };
        let command = Invocation::parse(&exec.args);
        let mut source = command.sources().next()?.clone();
        source.language = source.language.map(|language| language.max(tool.driver));
        Step::compile(tool, &command, &source, "", OsString::new()).compilation(context, |_| None)
    }

    /// The [`flags`](Self::flags) as text.
    pub fn words(&self) -> Vec<String> {
        self.flags.iter().map(|flag| flag.to_string_lossy().into_owned()).collect()
    }

    /// The same source in the same place, with another compiler and its flags.
    pub fn by(&self, command: &[String]) -> Self {
        let driver = Process { program: command[0].clone().into(), ..self.driver.clone() };
        Self { driver, flags: command[1..].iter().map(Into::into).collect(), ..self.clone() }
    }

    /// The same source and flags with another compiler's driver for its language.
    pub(super) fn with_compiler(&self, other: &Compiler) -> Result<Self, BuildError> {
        let driver =
            Process { program: other.driver(self.language)?.into(), ..self.driver.clone() };
        Ok(Self { compiler: other.clone(), driver, ..self.clone() })
    }

    /// The same with a candidate's time limit, for flags that may make it take very long.
    pub fn limited(mut self, baseline_took: Duration) -> Self {
        self.driver.limits.time = tool::limits(baseline_took, None).time;
        self
    }

    /// Any program, in the compiler's folder and environment.
    pub fn process(&self, program: impl Into<OsString>) -> Process {
        let process = Process { program: program.into(), ..self.driver.clone() };
        let process = tool::reproducible(self.context.workspace.enter(process));
        process.cwd(&self.cwd).env("PWD", &self.cwd).env("LC_ALL", "C")
    }

    /// The user's own file for a path that the compiler printed; `None` for a generated one.
    pub fn user_file(&self, named: &Path) -> Option<PathBuf> {
        let workspace = &self.context.workspace;
        workspace.original(&workspace.resolve(&self.cwd.join(named)))
    }

    /// Compiles with the flags that `flags` gives for writing to a file, and returns that file's
    /// text: empty if none was written. They must send every other output nowhere.
    pub fn dump(&self, flags: impl FnOnce(&Path) -> Vec<OsString>) -> Result<String, BuildError> {
        let scratch = self.context.workspace.temporary_folder()?;
        let output = scratch.path().join("dump");
        self.run(scratch.path(), flags(&output))?;
        match fs::read(&output) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(String::new()),
            read => Ok(String::from_utf8_lossy(&read.doing("read", &output)?).into_owned()),
        }
    }

    /// What the compiler says on stderr while it optimises the unit with some more flags.
    pub fn diagnostics(&self, flags: &[&str]) -> Result<String, BuildError> {
        let scratch = self.context.workspace.temporary_folder()?;
        let finish: &[&str] = match self.compiler.family {
            Family::Gcc | Family::Clang => &["-fno-lto", "-S", "-o", "/dev/null"],
            Family::Rustc => &["--emit=obj"],
        };
        let flags = flags.iter().chain(finish).map(OsString::from).collect();
        Ok(String::from_utf8_lossy(&self.run(scratch.path(), flags)?.stderr).into_owned())
    }

    /// Compiles to an object of machine code, in a folder that is free for other outputs too.
    pub(super) fn object(&self, folder: &Path) -> Result<PathBuf, BuildError> {
        let object = folder.join("object.o");
        self.run(folder, vec!["-fno-lto".into(), "-c".into(), "-o".into(), object.clone().into()])?;
        Ok(object)
    }

    pub(super) fn run(&self, scratch: &Path, flags: Vec<OsString>) -> Result<Finished, BuildError> {
        let side_outputs = match self.language {
            Language::Fortran => Some(joined("-J", scratch)),
            Language::Rust => Some(joined("--out-dir=", scratch)),
            Language::C | Language::Cxx => None,
        };
        let mut process = (self.process(&self.driver.program).env("TMPDIR", scratch))
            .args(self.flags.iter().cloned().chain(side_outputs).chain(flags))
            .arg(&self.source);
        process.limits.memory = self.context.memory_limit;
        // A large unit has a great deal to remark on.
        process.limits.output *= 8;
        let what = format!("compiling {}", self.source.display());
        tool::run(&self.context.supervisor, &process, &what)
    }
}

impl Graph {
    /// The steps that compile a unit. `modules` gives the folder of a step's Fortran modules.
    pub(super) fn compilations(
        &self,
        unit: &str,
        context: &Context,
        modules: impl Fn(usize) -> Option<PathBuf>,
    ) -> Vec<Compilation> {
        let steps = self.steps.iter().filter(|step| step.unit().is_some_and(|it| **it == *unit));
        steps.filter_map(|step| step.compilation(context, &modules)).collect()
    }
}

impl Step {
    /// `None` unless it compiles a unit with a known compiler.
    pub(super) fn compilation(
        &self,
        context: &Context,
        modules: impl Fn(usize) -> Option<PathBuf>,
    ) -> Option<Compilation> {
        let source = self.source().filter(|source| !source.is_stdin())?;
        let flags = self.args.iter().filter_map(|arg| match arg {
            Arg::Word(word) => Some(word.clone()),
            _ => Some(joined("-I", modules(arg.step()?)?)),
        });
        let forced = source.forced.iter().flat_map(|name| ["-x".into(), name.clone()]);
        Some(Compilation {
            compiler: Compiler::clone(self.tool.compiler.as_ref()?),
            language: source.language?,
            source: source.path.clone(),
            cwd: self.tool.cwd.clone(),
            flags: flags.chain(forced).collect(),
            driver: self.tool.process(self.tool.program.clone()),
            context: context.clone(),
        })
    }
}
