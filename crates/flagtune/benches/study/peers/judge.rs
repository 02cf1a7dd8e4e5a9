//! Rebuilding, checking and timing answers, on a workload that no tuner saw.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use flagtune_learn::estimate::Estimate;
use serde::{Deserialize, Serialize};

use super::entrants::Answer;
use super::programs::Program;
use super::{load, save};
use crate::folder::{Folder, quote};

const ROUNDS: usize = 16;

/// What an answer gains over `-O3`.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Verdict {
    /// The logarithm of its speedup, and half the width of the 95% interval.
    pub gain: f64,
    pub margin: f64,
    /// An answer that does not build, or prints something else, counts as no gain.
    pub is_wrong: bool,
}

pub struct Judge<'a> {
    pub folder: Folder,
    program: &'a Program,
    /// Holds each answer's program under its checksum, and the two files below.
    kept: PathBuf,
    /// By the command that built it, a program's checksum; empty if it is wrong.
    built: BTreeMap<String, String>,
}

const BUILT: &str = "built.json";
const VERDICTS: &str = "verdicts.json";

impl<'a> Judge<'a> {
    pub fn new(program: &'a Program, kept: PathBuf) -> Self {
        let built = load(&kept.join(BUILT)).unwrap_or_default();
        let mut judge = Self { folder: (program.folder)(), program, kept, built };
        judge.build(&judge.plain());
        judge
    }

    /// The checksum of the program that an answer builds. The very first sets the expected output.
    pub fn build(&mut self, answer: &Answer) -> String {
        let build = || {
            self.folder.shell(&format!(
                "{environment}; {build} && ({run}) > printed || exit 0
                test -e {kept}/expected || cp printed {kept}/expected
                cmp -s printed {kept}/expected || exit 0
                name=$(md5sum < answer/program | tr -dc 0-9a-f)
                cp answer/program {kept}/$name && printf $name",
                environment = self.program.environment(),
                build = answer.build,
                run = self.program.unseen.replace("{exe}", "answer/program"),
                kept = quote(self.kept.to_str().unwrap()),
            ))
        };
        let checksum = self.built.entry(answer.build.clone()).or_insert_with(build).clone();
        save(&self.kept.join(BUILT), &self.built);
        checksum
    }

    /// A speedup changes with the machine's mood, so if one program is new, all are timed again.
    pub fn verdicts(&mut self, answers: &[&Answer]) -> Vec<Verdict> {
        let plain = self.build(&self.plain());
        let checksums: Vec<String> = answers.iter().map(|answer| self.build(answer)).collect();
        let others: BTreeSet<_> =
            checksums.iter().filter(|it| **it != plain && !it.is_empty()).collect();
        let mut verdicts: BTreeMap<String, Verdict> =
            load(&self.kept.join(VERDICTS)).unwrap_or_default();
        if !others.iter().all(|checksum| verdicts.contains_key(*checksum)) {
            let path = |checksum: &String| quote(self.kept.join(checksum).to_str().unwrap());
            let paths: Vec<_> = others.iter().copied().map(path).collect();
            let gains = self.folder.speedups(&path(&plain), &paths, self.program.unseen, ROUNDS);
            let verdict =
                |it: Estimate| Verdict { gain: it.centre, margin: it.margin, is_wrong: false };
            verdicts = others.into_iter().cloned().zip(gains.into_iter().map(verdict)).collect();
            save(&self.kept.join(VERDICTS), &verdicts);
        }
        let of = |checksum: &String| {
            let no_gain = Verdict { is_wrong: checksum.is_empty(), ..Verdict::default() };
            *verdicts.get(checksum).unwrap_or(&no_gain)
        };
        checksums.iter().map(of).collect()
    }

    fn plain(&self) -> Answer {
        Answer::of_flags(self.program.compilers[0], false, &[])
    }
}
