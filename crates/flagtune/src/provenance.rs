//! What measurements depend on, so that those from before a change are never mixed with later ones.
//!
//! Only digests are kept, since a build's flags and files may hold credentials.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File, Metadata};
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{env, io};

use flagtune_measure::{cpu_model, glibc_version, huge_page_mode};
use flagtune_toolchain::{Compiler, reverse_patch};
use serde::Serialize;

use crate::config::Workload;
use crate::lab::{Bench, Lab};
use crate::record::Setup;
use crate::space::Branch;

/// Larger files are known by their size and time of change, which needs no reading.
const LARGEST_HASHED: u64 = 64 << 20;

/// Options that say how long and how hard to search, not what is measured.
const SEARCH_KEYS: &[&str] = &[
    "budget",
    "trials",
    "strategy",
    "seed",
    "jobs",
    "search",
    "features",
    "model",
    "study",
    "json",
    "verbose",
    "no-mount",
    "writable",
    // What it holds counts instead, if it is read.
    "stdin",
    "slurm",
    "ssh",
    "cluster",
    "visited-once",
    "threshold",
    "peak-gflops",
    "peak-bandwidth",
];

/// The name under which the space of options is kept.
pub(crate) const SPACE: &str = "the options that can be tried";

const RESULTS: &str = "what the baseline prints";
pub(crate) const GLIBC: &str = "glibc";
pub(crate) const HUGE_PAGES: &str = "the huge-page mode";

/// Not every study has these, so they count only where both do.
const OPTIONAL: [&str; 3] = [RESULTS, GLIBC, HUGE_PAGES];

/// How the names start of the variables that steer the loader, the allocator and OpenMP.
const RUNTIME_VARIABLES: [&str; 6] =
    ["GLIBC_TUNABLES", "GOMP_", "LD_PRELOAD", "MALLOC_", "MIMALLOC_", "OMP_"];

const FILE: &str = "the file ";

const COMPILER: &str = "the compiler ";

/// Options that say what may be tried, and so leave the earlier measurements true.
const SPACE_KEYS: &[&str] =
    &["allow", "compiler", "only", "without", "portable", "target", "include", "exclude", "try"];

/// The version of this machine's C library, if that is glibc.
pub(crate) fn glibc() -> Option<String> {
    glibc_version().map(|(major, minor)| format!("{major}.{minor}"))
}

/// What is measured on `bench`, with nothing yet of what a search may set.
pub(crate) fn setup(bench: &Bench) -> Setup {
    let (lab, objective) = (bench.lab(), bench.scorer().objective());
    let config = &lab.config;
    let sources = lab.facts().into_iter().flat_map(|facts| &facts.dependencies);
    let sources = sources.filter_map(|path| {
        let name = path.strip_prefix(&config.root).ok()?.to_str()?;
        let digest = source_digest(&config.root, name, &config.reversed_patches)?;
        Some((name.into(), digest))
    });
    Setup {
        subject: config.subject.clone(),
        compiler: lab.facts().and_then(|facts| facts.compiler.clone()),
        baseline: lab.baseline.variant.clone(),
        workloads: config.workloads.clone(),
        objective: objective.quantity,
        maximize: objective.maximize,
        versus: objective.versus,
        axes: Vec::new(),
        hot_files: Vec::new(),
        sources: sources.collect(),
        checks: bench.checks(),
        cpu: cpu_model(),
        glibc: glibc(),
        huge_pages: huge_page_mode(),
        notes: Vec::new(),
    }
}

/// The digest of a source below `root`, as it is without its patch. `None` if it cannot be read.
pub(crate) fn source_digest(
    root: &Path,
    name: &str,
    patches: &BTreeMap<String, String>,
) -> Option<String> {
    let text = fs::read(root.join(name)).ok()?;
    let unpatched = patches.get(name).and_then(|diff| reverse_patch(&text, diff).ok());
    let mut text = unpatched.unwrap_or(text);
    // Git may give a clone other line endings, which change nothing for a compiler.
    text.retain(|byte| *byte != b'\r');
    Some(blake3::hash(&text).to_hex()[..16].into())
}

/// `opened` holds what the workloads read, and `started` is from before anything was run.
pub(crate) fn provenance(
    bench: &Bench,
    branches: &[Branch],
    opened: &BTreeSet<PathBuf>,
    started: SystemTime,
) -> BTreeMap<String, String> {
    let lab = bench.lab();
    let config = &lab.config;
    let mut options = config.options.clone().into_table();
    options.retain(|key, _| !SEARCH_KEYS.contains(&key.as_str()));
    let options: BTreeMap<_, _> = options.into_iter().collect();
    let mut facts: BTreeMap<String, String> =
        options.iter().map(|(key, value)| (option(key), digest(value))).collect();

    facts.extend(bench.results_digest().map(|digest| (RESULTS.into(), digest)));
    facts.extend(branches.iter().map(|branch| identify(&branch.compiler)));
    facts.extend(glibc().map(|version| (GLIBC.into(), version)));
    facts.extend(huge_page_mode().map(|mode| (HUGE_PAGES.into(), mode)));
    facts.extend(program_provenance(lab, opened, started));
    facts
}

/// The part of the [`provenance`] that decides the baseline's code and where its time goes.
pub(crate) fn program_provenance(
    lab: &Lab,
    opened: &BTreeSet<PathBuf>,
    started: SystemTime,
) -> BTreeMap<String, String> {
    let config = &lab.config;
    let mut facts = BTreeMap::from([("the CPU".into(), cpu_model())]);
    facts.extend(lab.facts().and_then(|facts| facts.compiler.as_ref()).map(identify));
    let units = lab.facts().into_iter().flat_map(|facts| &facts.units);
    let units: BTreeSet<_> =
        units.map(|unit| (&unit.source, lab.as_the_user_sees(&unit.flags.join(" ")))).collect();
    facts.insert("the build's files or flags".into(), digest(&units));
    let variables = env::vars_os().filter_map(|(name, it)| Some((name.into_string().ok()?, it)));
    let variables = variables.filter(|(name, _)| is_runtime_variable(name));
    facts.extend(variables.map(|(name, value)| (name, digest(&value))));
    let input = lab.standard_input().and_then(|file| content_digest(file).ok());
    facts.extend(input.map(|digest| ("standard input".into(), digest)));

    for path in files_read(lab, opened) {
        // What changed during the baseline is something that it writes, such as a log.
        let is_input = |file: &Metadata| {
            (file.is_file() || file.is_dir()) && file.modified().is_ok_and(|time| time < started)
        };
        if let Some(file) = fs::metadata(&path).ok().filter(is_input)
            && let Ok(digest) = file_digest(&path, &file)
        {
            let name = path.strip_prefix(&config.root).unwrap_or(&path);
            facts.insert(format!("{FILE}{}", name.display()), digest);
        }
    }
    facts
}

fn is_runtime_variable(name: &str) -> bool {
    RUNTIME_VARIABLES.iter().any(|start| name.starts_with(start))
}

fn identify(compiler: &Compiler) -> (String, String) {
    (format!("{COMPILER}{}", compiler.command), compiler.identity.clone())
}

fn option(key: &str) -> String {
    format!("the option `{key}`")
}

/// Whether two campaigns measured the same baseline in the same way, whatever else each could try.
pub(crate) fn differs_only_in_space(
    before: &BTreeMap<String, String>,
    now: &BTreeMap<String, String>,
) -> bool {
    let is_of_the_space = |name: &String| {
        let is_new_or_gone = before.contains_key(name) != now.contains_key(name);
        name == SPACE
            || SPACE_KEYS.iter().any(|key| *name == option(key))
            || name.starts_with(COMPILER) && is_new_or_gone
    };
    changes(before, now).iter().all(is_of_the_space)
}

/// Whether a [`program_provenance`] is part of a whole one. As in [`changes`], a file that only one
/// of them read does not count.
pub(crate) fn agrees(part: &BTreeMap<String, String>, whole: &BTreeMap<String, String>) -> bool {
    let holds = |(name, digest): (&String, &String)| {
        whole.get(name).map_or(name.starts_with(FILE), |theirs| theirs == digest)
    };
    let mut variables = whole.keys().filter(|name| is_runtime_variable(name));
    part.iter().all(holds) && variables.all(|name| part.contains_key(name))
}

/// The names of what differs. A file that is only now read does not count: whatever made the
/// program read it has changed too, or else the program itself wrote it in an earlier run.
pub(crate) fn changes(
    before: &BTreeMap<String, String>,
    now: &BTreeMap<String, String>,
) -> Vec<String> {
    let changed = before.iter().filter(|(name, digest)| now.get(*name) != Some(digest));
    let added =
        now.iter().filter(|(name, _)| !before.contains_key(*name) && !name.starts_with(FILE));
    let is_comparable = |name: &&String| {
        !OPTIONAL.contains(&name.as_str()) || before.contains_key(*name) && now.contains_key(*name)
    };
    changed.chain(added).map(|(name, _)| name).filter(is_comparable).cloned().collect()
}

/// The files of the user's folder that are not, on this machine, what `provenance` says.
pub(crate) fn differing_files(provenance: &BTreeMap<String, String>, root: &Path) -> Vec<String> {
    let is_own = |name: &String| file(name).is_some_and(Path::is_relative);
    let own = provenance.iter().filter(|(name, _)| is_own(name));
    own.filter(|fact| differs(*fact, root)).map(|(name, _)| name.clone()).collect()
}

/// Whether every file is as `provenance` says, those outside the user's folder too.
pub(crate) fn has_the_same_files(provenance: &BTreeMap<String, String>, root: &Path) -> bool {
    !provenance.iter().any(|fact| differs(fact, root))
}

/// The part of `provenance` that [`has_the_same_files`] looks at.
pub(crate) fn files_only(mut provenance: BTreeMap<String, String>) -> BTreeMap<String, String> {
    provenance.retain(|name, _| file(name).is_some());
    provenance
}

fn differs((name, theirs): (&String, &String), root: &Path) -> bool {
    file(name).map(|path| root.join(path)).is_some_and(|path| {
        fs::metadata(&path).and_then(|file| file_digest(&path, &file)).ok().as_ref() != Some(theirs)
    })
}

fn file(name: &str) -> Option<&Path> {
    name.strip_prefix(FILE).map(Path::new)
}

/// The changes that the user made, as a short list.
pub(crate) fn describe_changes(mut changes: Vec<String>) -> String {
    const SHOWN: usize = 8;
    if changes.iter().any(|name| name != SPACE && name != RESULTS) {
        // They follow from the others.
        changes.retain(|name| name != SPACE && name != RESULTS);
    }
    let more = changes.split_off(changes.len().min(SHOWN)).len();
    changes.extend((more > 0).then(|| format!("and {more} more")));
    changes.join(", ")
}

pub(crate) fn digest(value: &impl Serialize) -> String {
    let json = serde_json::to_vec(value).expect("plain data");
    blake3::hash(&json).to_hex()[..32].into()
}

fn files_read(lab: &Lab, opened: &BTreeSet<PathBuf>) -> BTreeSet<PathBuf> {
    let config = &lab.config;
    // What a process on another machine reads cannot be seen, but a command usually names it.
    let words = config
        .workloads
        .iter()
        .flat_map(Workload::commands)
        .flat_map(|command| shlex::split(command).unwrap_or_default());
    let named = words.map(|word| PathBuf::from(word.rsplit(['<', '=']).next().unwrap_or(&word)));
    let inputs = opened.iter().chain(&config.inputs).cloned().chain(named);
    let inputs = inputs.filter(|path| !config.outputs.iter().any(|output| path.ends_with(output)));
    let inputs = inputs.filter(|path| !lab.has_made(path)).map(|path| config.root.join(path));
    let inputs = inputs.filter(|path| path.is_file()).chain(lab.inputs.paths().cloned());
    inputs.chain(lab.facts().iter().flat_map(|facts| facts.dependencies.clone())).collect()
}

/// A folder that a workload lists is known by the names in it.
fn file_digest(path: &Path, file: &Metadata) -> io::Result<String> {
    if file.is_dir() {
        let names = fs::read_dir(path)?.map(|entry| Ok(entry?.file_name()));
        let mut names = names.collect::<io::Result<BTreeSet<_>>>()?;
        names.retain(|name| name != "__pycache__");
        return Ok(digest(&names));
    }
    if file.len() > LARGEST_HASHED {
        return Ok(digest(&(file.len(), file.modified()?)));
    }
    content_digest(path)
}

fn content_digest(path: &Path) -> io::Result<String> {
    Ok(blake3::Hasher::new().update_reader(File::open(path)?)?.finalize().to_hex()[..32].into())
}
