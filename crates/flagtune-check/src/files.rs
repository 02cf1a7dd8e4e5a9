//! Pairs up the streams of different runs, and judges from its name whether a file is a result.

use std::collections::{BTreeMap, HashMap};

use crate::Output;
use crate::field::shared_ends;
use crate::label::words;
use crate::unit::is_one_of;

#[rustfmt::skip]
const BY_PRODUCTS: &[&str] = &[
    "log", "logs", "logfile", "trace", "debug", "progress", "seed", "random", "rng", "nonce", "pid",
    "lock", "tmp", "temp", "scratch", "cache", "stamp", "prof", "profile", "timing", "timings",
];
const RESULTS: &[&str] = &["result", "results", "out", "output", "answer", "solution"];

/// How the baseline names its streams.
pub struct Names {
    /// How many streams of each name every run has.
    steady: HashMap<String, usize>,
    /// The other files, by their extension.
    families: BTreeMap<String, Family>,
}

/// Files whose names differ from run to run.
pub struct Family {
    prefix: String,
    /// Matches them all.
    pub glob: String,
    pub example: String,
    /// Whether every run has equally many, so that their contents can be compared.
    is_counted: bool,
}

impl Names {
    pub fn of(runs: &[Output]) -> Self {
        let mut counts = BTreeMap::<&str, Vec<usize>>::new();
        for (run, output) in runs.iter().enumerate() {
            for stream in &output.streams {
                counts.entry(&stream.name).or_insert_with(|| vec![0; runs.len()])[run] += 1;
            }
        }
        let is_even = |counts: &[usize]| counts.iter().all(|&count| count == counts[0]);
        let (mut steady, mut others) = (HashMap::new(), BTreeMap::<&str, Vec<&str>>::new());
        for (&name, counts) in &counts {
            match is_even(counts) {
                true => drop(steady.insert(name.into(), counts[0])),
                false => others.entry(extension(name)).or_default().push(name),
            }
        }
        let family = |(extension, names): (&str, Vec<&str>)| {
            let stems = names.iter().map(|name| &name.as_bytes()[..name.len() - extension.len()]);
            let (shared, _) = shared_ends(&stems.collect::<Vec<_>>());
            let last_mark =
                names[0].as_bytes()[..shared].iter().rposition(|it| b"/._-".contains(it));
            let prefix = &names[0][..last_mark.map_or(0, |at| at + 1)];
            let in_run = |run: usize| names.iter().map(|name| counts[name][run]).sum();
            let family = Family {
                prefix: prefix.into(),
                glob: format!("{prefix}*{extension}"),
                example: names[0].into(),
                is_counted: is_even(&(0..runs.len()).map(in_run).collect::<Vec<_>>()),
            };
            (extension.into(), family)
        };
        Self { steady, families: others.into_iter().map(family).collect() }
    }

    /// The contents of a run's streams under the names that they are compared by, in the run's order.
    pub fn group<'a>(&'a self, output: &'a Output) -> Vec<(&'a str, Vec<&'a [u8]>)> {
        let (mut groups, mut places) = (Vec::<(&str, Vec<&[u8]>)>::new(), HashMap::new());
        for stream in &output.streams {
            let name = match self.family_of(&stream.name) {
                Some(family) if family.is_counted => &family.glob,
                Some(_) => continue,
                None => &stream.name,
            };
            let place = *places.entry(name).or_insert(groups.len());
            if place == groups.len() {
                groups.push((name, Vec::new()));
            }
            groups[place].1.push(&stream.bytes);
        }
        // Random names come in no order.
        let random = groups.iter_mut().filter(|(name, _)| !self.steady.contains_key(*name));
        random.for_each(|(_, contents)| contents.sort_unstable());
        groups
    }

    /// The families of which some runs write more files than others. These are not compared.
    pub fn passing(&self) -> impl Iterator<Item = &Family> {
        self.families.values().filter(|family| !family.is_counted)
    }

    /// Whether the family's glob would also match a file that every run writes.
    pub fn has_steady_namesake(&self, family: &Family) -> bool {
        let extension = extension(&family.example);
        let matches = |name: &String| name.starts_with(&family.prefix) && name.ends_with(extension);
        self.steady.keys().any(|name| is_file(name) && matches(name))
    }

    fn family_of(&self, name: &str) -> Option<&Family> {
        let family = self.families.get(extension(name))?;
        (!self.steady.contains_key(name) && name.starts_with(&family.prefix)).then_some(family)
    }
}

/// With its dot. The random end of a temporary name is none.
fn extension(name: &str) -> &str {
    let ending = name.rfind('.').map_or("", |dot| &name[dot..]);
    let is_usual = ending.len() <= 5 && ending.bytes().skip(1).all(|it| it.is_ascii_lowercase());
    if is_usual { ending } else { "" }
}

pub fn is_file(name: &str) -> bool {
    !matches!(name, "stdout" | "stderr")
}

/// Whether a file that nobody declared, and that varies for no known reason, may be the program's
/// result. It takes two signs, of which a name such as `out.dat` gives both and `run.log` none.
pub fn may_be_result(name: &str, varies_in_a_result: bool, is_only_outcome: bool) -> bool {
    let has_word_of = |text: &str, known: &[&str]| {
        let parts = text.as_bytes().split(|byte| !byte.is_ascii_alphabetic());
        parts.flat_map(words).any(|word| is_one_of(word, known))
    };
    let own_name = name.rsplit('/').next().unwrap_or(name);
    let is_hidden = name.split('/').any(|part| part.starts_with('.') && part.len() > 2);
    let by_name = match () {
        () if has_word_of(own_name, BY_PRODUCTS) => 0,
        () if has_word_of(own_name, RESULTS) => 2,
        () if is_hidden || has_word_of(name, BY_PRODUCTS) => 0,
        () => 1 + usize::from(has_word_of(name, RESULTS)),
    };
    by_name + usize::from(varies_in_a_result) + usize::from(is_only_outcome) >= 2
}
