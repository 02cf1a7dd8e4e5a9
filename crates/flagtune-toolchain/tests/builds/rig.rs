//! A user's folder, and what the tuner does with it.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use flagtune_measure::{CodeHash, Image, Supervisor, Watch};
use flagtune_toolchain::export::Answer;
use flagtune_toolchain::{
    BuildError, Built, Context, Delta, Layout, Program, Subject, Workspace, prepare,
};
use tempfile::TempDir;

/// A loop whose code changes with the level and with unrolling.
pub const SUM: &str = "
    unsigned sum(const unsigned *values, int count) {
        unsigned total = 0;
        for (int i = 0; i < count; i++) total = total * 31 + values[i];
        return total;
    }";

/// Prints 1026.
pub const MAIN: &str = r#"
    #include <stdio.h>
    unsigned sum(const unsigned *values, int count);
    int main(int argc, char **argv) {
        unsigned values[] = {1, 2, 3};
        printf("%u\n", sum(values, argc + 2));
    }"#;

/// Defines `level`, which says how its file was optimised.
pub const LEVEL: &str = r#"
    const char *level(void) {
    #ifdef __OPTIMIZE_SIZE__
        return "size";
    #elif __OPTIMIZE__
        return "speed";
    #else
        return "none";
    #endif
    }"#;

/// Prints `level()`.
pub const SHOW: &str =
    "#include <stdio.h>\nconst char *level(void);\nint main(void) { printf(\"%s\", level()); }";

pub struct Rig {
    _folder: TempDir,
    pub layout: Layout,
    pub supervisor: Supervisor,
}

/// A prepared subject.
pub struct Tuning {
    pub subject: Subject,
    pub program: Box<dyn Program>,
    pub context: Context,
}

impl Rig {
    /// A folder with these files. Their paths may start with `../`.
    pub fn new(files: &[(&str, &str)]) -> Self {
        Self::named("project", files)
    }

    pub fn named(name: &str, files: &[(&str, &str)]) -> Self {
        let folder = TempDir::new().unwrap();
        let root = folder.path().canonicalize().unwrap().join(name);
        let study = root.join(".flagtune");
        fs::create_dir_all(&study).unwrap();
        let (scratch, inputs, outputs) = (study.join("scratch"), Vec::new(), Vec::new());
        let layout = Layout {
            root,
            study,
            scratch,
            inputs,
            outputs,
            skipped: vec![],
            writable: vec![],
            reversed_patches: BTreeMap::new(),
            complete: true,
            mount: true,
            has_remote_processes: false,
        };
        let rig = Self { _folder: folder, layout, supervisor: Supervisor::new(2).unwrap() };
        files.iter().for_each(|(path, text)| rig.write(path, text));
        rig
    }

    pub fn mounting(mut self, mount: bool) -> Self {
        self.layout.mount = mount;
        self
    }

    /// Makes an empty file beside the project that builds can really write to.
    pub fn logging(mut self, name: &str) -> Self {
        self.write(&format!("../{name}"), "");
        self.layout.writable.push(self.layout.root.with_file_name(name));
        self
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.layout.root.join(relative)
    }

    pub fn write(&self, path: &str, text: &str) {
        fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        fs::write(self.path(path), text).unwrap();
    }

    /// Runs a command in the user's own folder, as the user would.
    pub fn by_hand(&self, command: &str) -> String {
        let mut shell = Command::new("sh");
        let output = shell.args(["-c", command]).current_dir(&self.layout.root).output().unwrap();
        assert!(output.status.success(), "{command}: {output:?}");
        String::from_utf8_lossy(&output.stdout).into()
    }

    pub fn code(&self, image: &str) -> CodeHash {
        Image::read(&self.path(image)).unwrap().code
    }

    /// The name, time and contents of everything in the user's folder but the study.
    pub fn snapshot(&self) -> String {
        self.by_hand(
            r"find . -mindepth 1 -name .flagtune -prune -o -printf '%p %T@ %l\n' \
              -type f -exec cksum {} \; | sort",
        )
    }

    pub fn workspace(&self) -> Workspace {
        Workspace::create(self.layout.clone()).unwrap()
    }

    pub fn context(&self) -> Context {
        let workspace = Arc::new(self.workspace());
        Context {
            cache: workspace.study().join("cache"),
            workspace,
            supervisor: self.supervisor.clone(),
            cache_limit: 1 << 30,
            memory_limit: None,
            parameters: BTreeMap::new(),
            baseline_flags: Vec::new(),
            training: String::new(),
            training_inputs: Arc::default(),
        }
    }

    pub fn sources(&self, sources: &[&str], flags: &str, compiler: Option<&str>) -> Tuning {
        Tuning::new(&sources_subject(sources, flags, compiler), self.context()).unwrap()
    }

    /// Prepares a project, and narrows it to what `run` uses, as the tuner does.
    pub fn project(&self, build: &str, run: &str) -> Tuning {
        self.try_project(build, run, self.context()).unwrap()
    }

    pub fn try_project(
        &self,
        build: &str,
        run: &str,
        context: Context,
    ) -> Result<Tuning, BuildError> {
        let mut tuning = Tuning::new(&Subject::Project { build: build.into() }, context)?;
        let watch = Watch::start(tuning.context.workspace.copy()).unwrap();
        tuning.run(&tuning.program.baseline(), run);
        tuning.program.narrow(Some(&watch.finish().unwrap()))?;
        Ok(tuning)
    }

    /// Why a project is refused.
    pub fn refusal(&self, build: &str, run: &str) -> String {
        match self.try_project(build, run, self.context()).err() {
            Some(BuildError::Refused(message)) => message,
            other => panic!("not refused: {other:?}"),
        }
    }

    /// Runs a command in a workspace, and returns its output if it succeeds.
    pub fn run(&self, workspace: &Workspace, command: &str) -> Option<String> {
        let finished = self.supervisor.run(&workspace.shell(command)).unwrap();
        finished.succeeded().then(|| String::from_utf8_lossy(&finished.stdout).into())
    }
}

impl Tuning {
    pub fn new(subject: &Subject, context: Context) -> Result<Self, BuildError> {
        Ok(Self { subject: subject.clone(), program: prepare(subject, context.clone())?, context })
    }

    pub fn build(&self, delta: &Delta) -> Built {
        self.try_build(delta).unwrap()
    }

    pub fn try_build(&self, delta: &Delta) -> Result<Built, BuildError> {
        self.program.build(delta, &|_| panic!("only a profile needs training"))
    }

    pub fn answer(&self, delta: &Delta) -> Answer {
        Answer {
            subject: self.subject.clone(),
            baseline_compiler: self.program.facts().compiler.clone(),
            baseline_flags: self.context.baseline_flags.clone(),
            delta: delta.clone(),
            training: vec!["./app".into()],
            profile: None,
            plain: None,
            folder: None,
        }
    }

    /// Builds a delta, and checks that its export builds the same code and not the baseline's.
    pub fn build_both_ways(&self, delta: &Delta) -> Built {
        let root = &self.context.workspace.private_folders()[0].0;
        let (built, answer) = (self.build(delta), self.answer(delta));
        let exported = self.program.build_exported(answer.format(root), &answer, &|_| Ok(()));
        assert_eq!(exported.unwrap().built.image().code, built.image().code, "{:?}", self.subject);
        assert_ne!(built.image().code, self.program.baseline().image().code);
        built
    }

    pub fn units(&self) -> Vec<&str> {
        self.program.facts().units.iter().map(|unit| unit.source.as_str()).collect()
    }

    /// The output of a command, in which `$EXE` is the program, with a build installed.
    pub fn run(&self, built: &Built, command: &str) -> String {
        let installed = self.program.installer().install(built, false).unwrap();
        let process = self.context.workspace.shell(command);
        let process = process.env("EXE", installed.exe().unwrap_or(Path::new("")));
        let finished = self.context.supervisor.run(&process).unwrap();
        assert!(finished.succeeded(), "{command}: {}", finished.message());
        String::from_utf8_lossy(&finished.stdout).into()
    }

    pub fn output(&self, built: &Built) -> String {
        self.run(built, r#""$EXE""#)
    }
}

pub fn sources_subject(sources: &[&str], flags: &str, compiler: Option<&str>) -> Subject {
    let sources = sources.iter().map(|source| source.to_string()).collect();
    Subject::Sources { sources, flags: words(flags), compiler: compiler.map(String::from) }
}

pub fn words(line: &str) -> Vec<String> {
    line.split_whitespace().map(String::from).collect()
}

pub fn flags(line: &str) -> Delta {
    Delta { flags: words(line), ..Delta::default() }
}

/// A delta with flags for all files, and more for one.
pub fn per_file(all: &str, source: &str, own: &str) -> Delta {
    Delta { files: BTreeMap::from([(source.into(), words(own))]), ..flags(all) }
}

/// The system's compiler, and Clang if it is installed.
pub fn compilers() -> Vec<String> {
    ["cc".into()].into_iter().chain(flagtune_testkit::clang()).collect()
}

/// The flags for LTO. A Clang that has no plug-in for GNU ld, as on conda-forge, links with lld.
pub fn lto(compiler: &str) -> &'static str {
    let folder = flagtune_testkit::folder(&[("a.c", "int main(void) { return 0; }")]);
    let link = Command::new(compiler).args(["-flto", "a.c"]).current_dir(folder.path()).output();
    if link.unwrap().status.success() { "-flto" } else { "-flto -fuse-ld=lld -Qunused-arguments" }
}

/// Where a program on `PATH` is installed, such as `/usr`.
pub fn prefix_of(program: &str) -> PathBuf {
    which::which(program).unwrap().canonicalize().unwrap().ancestors().nth(2).unwrap().into()
}
