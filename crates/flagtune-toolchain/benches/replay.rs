//! What a candidate costs in a project, beside what the project's own build takes for the same.
//!
//! With no arguments the project is 2,000 generated files. For another, give its folder, its build
//! command, the program that it builds and its hottest source.

use std::collections::BTreeSet;
use std::error::Error;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use flagtune_measure::{Supervisor, own_usage};
use flagtune_toolchain::export::Answer;
use flagtune_toolchain::{Built, Context, Layout, Program, Recipe, Subject, Workspace, prepare};

const FILES: usize = 2_000;
const CANDIDATES: u32 = 12;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn main() -> Result<()> {
    let args: Vec<_> = env::args().skip(1).filter(|arg| arg != "--bench").collect();
    if let [root, build, image, hot] = &args[..] {
        return compare(root.as_ref(), build, image, hot);
    }
    let root = tempfile::tempdir()?;
    generate(root.path())?;
    compare(root.path(), "make -j2", "app", "unit0.c")
}

fn generate(root: &Path) -> Result<()> {
    for unit in 0..FILES {
        let body = format!("int t = {unit}; while (n--) t = t * 31 + n; return t;");
        fs::write(root.join(format!("unit{unit}.c")), format!("int f{unit}(int n) {{ {body} }}"))?;
    }
    fs::write(root.join("main.c"), "int f0(int); int main(int n) { return f0(n); }")?;
    let rules = "CFLAGS = -O2\napp: $(patsubst %.c,%.o,$(wildcard *.c))\n\t$(CC) $^ -o $@\n";
    Ok(fs::write(root.join("Makefile"), rules)?)
}

fn compare(root: &Path, build: &str, image: &str, hot: &str) -> Result<()> {
    let (root, study) = (root.canonicalize()?, tempfile::tempdir()?);
    let context = context(&root, &study.path().canonicalize()?)?;
    let subject = Subject::Project { build: build.into() };
    let (program, recording) = timed(|| prepare(&subject, context.clone()));
    let mut program = program?;
    let (narrowed, proving) = timed(|| program.narrow(Some(&BTreeSet::from([image.into()]))));
    narrowed?;
    let facts = program.facts();
    println!("{} units, {:?}", facts.units.len(), facts.method);
    println!("recording {recording:.2?}, proving {proving:.2?}, one link {:.2?}", facts.link_time);

    let recipe = |number: u32| Recipe {
        files: [(
            hot.into(),
            vec![
                format!("-falign-loops={}", 1 << (number % 6 + 1)),
                format!("-O{}", number / 6 + 2),
            ],
        )]
        .into(),
        ..Recipe::default()
    };
    let (built, replaying) = timed(|| build_all(&*program, (0..CANDIDATES).map(recipe)));
    let codes: BTreeSet<_> = built?.iter().map(|built| built.image().code).collect();
    println!(
        "a candidate {:.2?} ({} distinct of {CANDIDATES})",
        replaying / CANDIDATES,
        codes.len()
    );
    let (known, cached) = timed(|| program.build(&recipe(0), &|_| Ok(())));
    println!("a known candidate {cached:.2?}");

    let answer = Answer {
        subject,
        baseline_compiler: facts.compiler.clone(),
        baseline_flags: Vec::new(),
        recipe: recipe(0),
        training: Vec::new(),
    };
    let format = answer.format(&root);
    let (exported, exporting) = timed(|| program.build_exported(format, &answer, &|_| Ok(())));
    let agrees = exported?.image().code == known?.image().code;
    println!("from the {format} export {exporting:.2?}, same code: {agrees}");

    drop((program, context));
    let context = self::context(&root, &study.path().canonicalize()?)?;
    let clean = context.supervisor.run(&context.workspace.shell(build))?.wall;
    let ratio = clean.as_secs_f64() * codes.len() as f64 / replaying.as_secs_f64();
    println!("a clean build {clean:.2?}: {ratio:.1}x as many distinct candidates a minute");
    println!("peak memory {} MB", own_usage().1 >> 20);
    Ok(())
}

fn context(root: &Path, study: &Path) -> Result<Context> {
    let workspace = Workspace::create(Layout {
        root: root.into(),
        study: study.into(),
        scratch: study.join("scratch"),
        inputs: Vec::new(),
        outputs: Vec::new(),
        skipped: Vec::new(),
        complete: true,
        mount: true,
    })?;
    Ok(Context {
        workspace: Arc::new(workspace),
        supervisor: Supervisor::new(thread::available_parallelism()?.get())?,
        cache: study.join("cache"),
        cache_limit: 1 << 30,
        memory_limit: None,
        parameters: Default::default(),
        baseline_flags: Vec::new(),
    })
}

/// Builds several at once, as a search does.
fn build_all(program: &dyn Program, recipes: impl Iterator<Item = Recipe>) -> Result<Vec<Built>> {
    thread::scope(|scope| {
        let start = |recipe| scope.spawn(move || program.build(&recipe, &|_| Ok(())));
        let builds: Vec<_> = recipes.map(start).collect();
        builds.into_iter().map(|build| Ok(build.join().expect("a build does not panic")?)).collect()
    })
}

fn timed<T>(action: impl FnOnce() -> T) -> (T, Duration) {
    let started = Instant::now();
    (action(), started.elapsed())
}
