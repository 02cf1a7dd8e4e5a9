//! The time of each of the baseline's functions, in the baseline and in the answer.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use flagtune_analyze::is_library;
use flagtune_measure::{Frame, demangle, frames};
use flagtune_toolchain::Class;

use crate::error::Result;
use crate::lab::{Account, Accounts, Candidate, Lab, Sampled, SampledFunction};
use crate::profile::stem;
use crate::recipe::Kind;
use crate::record::Proof;

/// The indices of the baseline's and the answer's side of everything here.
pub(super) const BEFORE: usize = 0;
pub(super) const AFTER: usize = 1;

const LITTLE_WAITING: f64 = 0.1;

/// All times are parts of the baseline's whole time.
pub(super) struct Ledger {
    /// By the function's name.
    pub entries: BTreeMap<String, Entry>,
    pub sides: [Side; 2],
}

/// How the answer's whole time compares with the baseline's.
#[derive(Clone, Copy)]
pub(super) struct Scale {
    speedup: f64,
    /// Otherwise the whole is the processor's time alone.
    counts_waiting: bool,
}

impl Scale {
    /// A few sampled runs are noisier than those that have `confirmed` a gain, so that is taken if it can be.
    pub fn new(lab: &Lab, answer: &Proof, runs: [&Sampled; 2], confirmed: Option<f64>) -> Self {
        let [before, after] = runs;
        // No compiler changes how long a program waits, but a busy machine does.
        let counts_waiting = answer.recipe.has(Kind::Runtime)
            || lab.config.allow.contains(&Class::Threads)
            || !lab.config.parameters.is_empty();
        let waits = runs.iter().any(|it| it.seconds() < (1.0 - LITTLE_WAITING) * it.wall_seconds());
        let speedup = match counts_waiting {
            true => confirmed.unwrap_or(before.wall_seconds() / after.wall_seconds()),
            false => confirmed.filter(|_| !waits).unwrap_or(before.seconds() / after.seconds()),
        };
        Self { speedup, counts_waiting }
    }
}

/// What holds for all of one program's runs.
pub(super) struct Side {
    pub total: f64,
    accounts: Accounts,
    /// The time that one sample stands for.
    pub grain: f64,
    /// In one run of each workload.
    pub page_faults: u64,
}

/// One function.
#[derive(Default)]
pub(super) struct Entry {
    pub charges: [Charge; 2],
    /// Whether the build makes it.
    pub is_built: bool,
    /// The function that calls it most in the baseline.
    pub caller: Option<String>,
}

/// The samples that one program has of a function.
#[derive(Default)]
pub(super) struct Charge {
    pub time: f64,
    /// By the image's readable file, and the offset in it.
    pub offsets: BTreeMap<PathBuf, BTreeMap<u64, f64>>,
    /// By the file and the line in the user's source.
    pub lines: BTreeMap<(PathBuf, u32), f64>,
    /// The part of it that was inlined, by the function that holds that code.
    pub hosts: BTreeMap<String, f64>,
}

/// A sampled instruction.
struct Sample<'a> {
    function: &'a SampledFunction,
    offset: u64,
    time: f64,
    /// Its line, and then those of the calls that were inlined to put it there.
    frames: Vec<Frame>,
}

impl Ledger {
    pub fn new(lab: &Lab, programs: [&(Candidate, Sampled); 2], scale: Scale) -> Result<Self> {
        let [before, after] = programs.map(|(program, sampled)| lab.functions(program, sampled));
        let functions = [before?, after?];
        let sides = [(BEFORE, 1.0), (AFTER, 1.0 / scale.speedup)].map(|(side, total)| {
            let sampled = &programs[side].1;
            let accounts = lab.accounts(sampled, &functions[side]);
            let accounts = if scale.counts_waiting { accounts } else { accounts.without_waiting() };
            let grain = total / sampled.samples().max(1) as f64;
            Side { total, accounts, grain, page_faults: sampled.page_faults() }
        });
        let samples = [BEFORE, AFTER].map(|side| samples(lab, &functions[side], &sides[side]));

        let mut entries = BTreeMap::<String, Entry>::new();
        for function in &functions[BEFORE] {
            let entry = entries.entry(function.name.clone()).or_default();
            entry.is_built |= function.built_file.is_some();
            entry.caller =
                entry.caller.take().or(function.callers.first().map(|it| it.name.clone()));
        }
        let owners = Owners::new(&functions[BEFORE], &samples[BEFORE]);
        for (side, samples) in samples.iter().enumerate() {
            for sample in samples {
                let owner = owners.of(sample);
                entries.entry(owner.into()).or_default().charges[side].add(sample, owner);
            }
        }
        Ok(Self { entries, sides })
    }
}

impl Side {
    pub fn time_of(&self, is_counted: impl Fn(&Account) -> bool) -> f64 {
        self.total * self.accounts.share(is_counted)
    }
}

/// The samples of all functions but the allocator's, which has an account of its own.
fn samples<'a>(lab: &Lab, functions: &'a [SampledFunction], side: &Side) -> Vec<Sample<'a>> {
    let in_user_space = side.total * side.accounts.in_user_space();
    let mut by_file = BTreeMap::<Option<&Path>, Vec<Sample>>::new();
    for function in functions {
        let kept = in_user_space * (1.0 - lab.allocating_share(function) / function.share);
        let own = function.offsets.iter().map(|(&offset, share)| Sample {
            function,
            offset,
            time: kept * share,
            frames: Vec::new(),
        });
        by_file.entry(function.built_file.as_deref()).or_default().extend(own);
    }
    // Reading a file's debug information takes much longer than looking an offset up.
    for (file, samples) in &mut by_file {
        let offsets = Vec::from_iter(samples.iter().map(|sample| sample.offset));
        let found = file.and_then(|file| frames(file, &offsets).ok()).unwrap_or_default();
        samples.iter_mut().zip(found).for_each(|(sample, frames)| sample.frames = frames);
    }
    by_file.into_values().flatten().collect()
}

impl Sample<'_> {
    /// The short names of the functions that were inlined to put it there, innermost first.
    fn inlined(&self) -> impl Iterator<Item = String> {
        let inner = self.frames.iter().take(self.frames.len().saturating_sub(1));
        inner.filter_map(|frame| Some(stem(&demangle(frame.function.as_ref()?)).into()))
    }
}

/// Tells which of the baseline's functions a sample belongs to.
struct Owners<'a> {
    /// The baseline's own functions, by their short names.
    linked: HashMap<&'a str, &'a str>,
    /// Where the baseline has inlined each of the others, by the same.
    hosts: HashMap<String, &'a str>,
}

impl<'a> Owners<'a> {
    /// Of several functions with the same short name, the hottest stands for it.
    fn new(functions: &'a [SampledFunction], samples: &[Sample<'a>]) -> Self {
        let built = functions.iter().rev().filter(|function| function.built_file.is_some());
        let linked = built.map(|function| (stem(&function.name), &*function.name)).collect();
        let mut times = BTreeMap::<(String, &str), f64>::new();
        for sample in samples {
            let host = &*sample.function.name;
            sample
                .inlined()
                .for_each(|name| *times.entry((name, host)).or_default() += sample.time);
        }
        let mut times = Vec::from_iter(times);
        times.sort_by(|(_, a), (_, b)| a.total_cmp(b));
        Self { linked, hosts: times.into_iter().map(|(pair, _)| pair).collect() }
    }

    fn of<'s>(&'s self, sample: &'s Sample) -> &'s str {
        let own = &*sample.function.name;
        let inlined = || sample.inlined().find_map(|name| self.linked.get(&*name).copied());
        // The answer may keep apart a function that the baseline has inlined.
        let host =
            || self.hosts.get(stem(own)).copied().filter(|_| !self.linked.contains_key(stem(own)));
        inlined().or_else(host).unwrap_or(own)
    }
}

impl Charge {
    fn add(&mut self, sample: &Sample, owner: &str) {
        let Sample { function, offset, time, frames } = sample;
        self.time += time;
        if let Some(file) = &function.built_file {
            *self.offsets.entry(file.clone()).or_default().entry(*offset).or_default() += time;
        }
        if let Some(Frame { file, line, .. }) = users_frame(frames) {
            *self.lines.entry((file.clone(), *line)).or_default() += time;
        }
        if function.name != owner && sample.inlined().any(|name| name == stem(owner)) {
            *self.hosts.entry(function.name.clone()).or_default() += time;
        }
    }

    /// The function that holds most of its time, if most of that is inlined.
    pub fn host(&self) -> Option<&str> {
        let is_mostly_inlined = 2.0 * self.hosts.values().sum::<f64>() > self.time;
        let largest = self.hosts.iter().max_by(|(_, a), (_, b)| a.total_cmp(b));
        largest.filter(|_| is_mostly_inlined).map(|(name, _)| name.as_str())
    }
}

/// The innermost frame that is not in a standard library.
pub(super) fn users_frame(frames: &[Frame]) -> Option<&Frame> {
    frames.iter().find(|frame| frame.line > 0 && !is_library(&frame.file.to_string_lossy()))
}
