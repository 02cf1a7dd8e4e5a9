//! Where the build's own compiler sees other code than Clang did.
//!
//! The two predefine different macros, so an `#if` can go one way in the proof and the other in the
//! program.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::ops::RangeInclusive;
use std::path::{Component, Path, PathBuf};

/// Both compilers define these, and never alike.
const VERSIONS: [&str; 3] = ["__GNUC__", "__GNUC_MINOR__", "__GNUC_PATCHLEVEL__"];

/// What a preprocessor kept of the user's files.
#[derive(Default)]
struct Kept<'a> {
    /// The lines that have code, by file.
    lines: HashMap<PathBuf, BTreeSet<usize>>,
    /// Each macro's definitions, from the end of its name on.
    macros: BTreeMap<&'a str, Vec<&'a str>>,
}

pub(super) struct Dispute {
    /// The lines that the build compiles.
    lines: HashMap<PathBuf, BTreeSet<usize>>,
    /// The macros that differ, and those that use them.
    macros: HashSet<String>,
}

impl Dispute {
    /// From what each compiler prints for `-E -dD`.
    pub fn between(build: &str, clang: &str) -> Self {
        let (build, clang) = (Kept::read(build), Kept::read(clang));
        let meaning = |kept: &Kept, name: &str| -> String {
            let definitions = kept.macros.get(name).into_iter().flatten();
            definitions.flat_map(|text| text.split_whitespace().chain(["\n"])).collect()
        };
        let names = build.macros.keys().chain(clang.macros.keys()).copied();
        let differing = names.filter(|name| meaning(&build, name) != meaning(&clang, name));
        let mut open: Vec<&str> = differing.chain(VERSIONS).collect();

        let mut users = HashMap::<&str, Vec<&str>>::new();
        for (name, definitions) in &clang.macros {
            let words = definitions.iter().flat_map(|text| text.split(ends_a_name));
            words.for_each(|word| users.entry(word).or_default().push(name));
        }
        let mut macros = HashSet::new();
        while let Some(name) = open.pop() {
            macros.insert(name.into());
            open.extend(users.remove(name).unwrap_or_default());
        }
        Self { lines: build.lines, macros }
    }

    pub fn is_built(&self, file: &str, lines: RangeInclusive<usize>) -> bool {
        self.lines.get(&plain_path(file)).is_some_and(|built| built.range(lines).next().is_some())
    }

    pub fn differs(&self, name: &str) -> bool {
        self.macros.contains(name)
    }
}

impl<'a> Kept<'a> {
    fn read(output: &'a str) -> Self {
        let (mut kept, mut system_files) = (Self::default(), HashSet::new());
        let (mut file, mut number) = (None::<PathBuf>, 0);
        for line in output.lines() {
            if let Some((next, name, flags)) = marker(line) {
                // GCC also gives the flag 3 to a system macro's expansion, but not the flag 1.
                if name.starts_with('<') || flags.starts_with(" 1 3") {
                    system_files.insert(name);
                }
                let unescaped = || plain_path(&name.replace("\\\"", "\"").replace("\\\\", "\\"));
                (file, number) = ((!system_files.contains(name)).then(unescaped), next);
                continue;
            }
            match (&file, line.strip_prefix("#define ")) {
                (Some(_), Some(rest)) => {
                    let (name, text) = rest.split_at(rest.find(ends_a_name).unwrap_or(rest.len()));
                    kept.macros.entry(name).or_default().push(text);
                }
                (Some(file), None) if !line.trim().is_empty() => {
                    kept.lines.entry(file.clone()).or_default().insert(number);
                }
                _ => {}
            }
            number += 1;
        }
        kept
    }
}

/// The next line's number, its file and the flags, from a line such as `# 12 "a.h" 1 3`.
fn marker(line: &str) -> Option<(usize, &str, &str)> {
    let (number, rest) = line.strip_prefix("# ")?.split_once(" \"")?;
    let (name, flags) = rest.rsplit_once('"')?;
    Some((number.parse().ok()?, name, flags))
}

fn ends_a_name(character: char) -> bool {
    !character.is_alphanumeric() && character != '_'
}

/// Clang writes `./a.h` where GCC writes `a.h`.
fn plain_path(name: &str) -> PathBuf {
    Path::new(name).components().filter(|part| *part != Component::CurDir).collect()
}
