//! Rebuilding, checking and timing answers, on a workload that no tuner saw.

use std::collections::BTreeMap;
use std::fs;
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

/// What is kept between runs, so that equal answers get equal verdicts.
#[derive(Default, Serialize, Deserialize)]
struct Memory {
    /// By the command that built it, a program's checksum; empty if it is wrong.
    programs: BTreeMap<String, String>,
    /// By checksum.
    verdicts: BTreeMap<String, Verdict>,
}

pub struct Judge<'a> {
    pub folder: Folder,
    program: &'a Program,
    /// Holds the memory, and the build at `-O3` with its output.
    kept: PathBuf,
    memory: Memory,
}

impl<'a> Judge<'a> {
    pub fn new(program: &'a Program, kept: PathBuf) -> Self {
        let folder = (program.folder)();
        let memory = load(&kept.join("judge.json")).unwrap_or_else(|| {
            let plain = Answer::of_flags(program.compilers[0], false, &[]).build;
            let checksum = folder.shell(&format!(
                "{}; {plain} && ({}) > {kept}/expected && cp answer/program {kept}/plain && {CHECKSUM}",
                program.environment(),
                program.unseen.replace("{exe}", "answer/program"),
                kept = quote(kept.to_str().unwrap()),
            ));
            let verdicts = [(checksum.clone(), Verdict::default())].into();
            Memory { programs: [(plain, checksum)].into(), verdicts }
        });
        fs::copy(kept.join("plain"), folder.path().join("plain")).unwrap();
        fs::copy(kept.join("expected"), folder.path().join("expected")).unwrap();
        Self { folder, program, kept, memory }
    }

    /// The programs that are new are timed together, each round with one run at `-O3`.
    pub fn verdicts(&mut self, answers: &[Answer]) -> Vec<Verdict> {
        let checksums: Vec<String> = answers.iter().map(|it| self.build(&it.build)).collect();
        let is_new = |it: &&String| !it.is_empty() && !self.memory.verdicts.contains_key(*it);
        let mut new: Vec<&str> = checksums.iter().filter(is_new).map(String::as_str).collect();
        new.sort_unstable();
        new.dedup();
        let gains = self.folder.speedups("plain", &new, self.program.unseen, ROUNDS);
        for (checksum, Estimate { centre, margin }) in new.into_iter().zip(gains) {
            let verdict = Verdict { gain: centre, margin, is_wrong: false };
            self.memory.verdicts.insert(checksum.into(), verdict);
        }
        save(&self.kept.join("judge.json"), &self.memory);
        let wrong = Verdict { is_wrong: true, ..Verdict::default() };
        checksums.iter().map(|it| *self.memory.verdicts.get(it).unwrap_or(&wrong)).collect()
    }

    /// The program's checksum, which is also its name in the folder if it has no verdict yet.
    fn build(&mut self, command: &str) -> String {
        let built = || {
            self.folder.shell(&format!(
                "{}; {command} && ({}) | cmp -s - expected && name=$({CHECKSUM}) && \
                 cp answer/program $name && printf $name; true",
                self.program.environment(),
                self.program.unseen.replace("{exe}", "answer/program")
            ))
        };
        self.memory.programs.entry(command.into()).or_insert_with(built).clone()
    }
}

const CHECKSUM: &str = "md5sum < answer/program | tr -dc 0-9a-f";
