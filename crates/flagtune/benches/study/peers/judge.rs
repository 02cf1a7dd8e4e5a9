//! Rebuilding, checking and timing an answer, on a workload that no tuner saw.

use std::collections::HashMap;

use flagtune_learn::estimate::Estimate;

use super::entrants::Answer;
use super::programs::Program;
use crate::folder::Folder;

const PAIRS: usize = 24;

pub struct Judge {
    pub folder: Folder,
    environment: String,
    workload: &'static str,
    /// By a program's checksum, so that equal answers get equal verdicts.
    verdicts: HashMap<String, Estimate>,
}

impl Judge {
    pub fn new(program: &Program) -> Self {
        let (folder, environment) = ((program.folder)(), program.environment());
        let plain = Answer::of_flags(program.compilers[0], false, &[]).build;
        let checksum = folder.shell(&format!(
            "{environment}; {plain} && mv answer/program plain && cksum < plain && ({}) > expected",
            program.unseen.replace("{exe}", "./plain")
        ));
        let verdicts = HashMap::from([(checksum, Estimate { centre: 0.0, margin: 0.0 })]);
        Self { folder, environment, workload: program.unseen, verdicts }
    }

    /// The logarithm of the speedup over `-O3`; `None` if the build fails or its output differs.
    pub fn gain(&mut self, build: &str) -> Option<Estimate> {
        let checksum = self.folder.shell(&format!(
            "{}; {build} && ({}) | cmp -s - expected && cksum < answer/program; true",
            self.environment,
            self.workload.replace("{exe}", "answer/program")
        ));
        let (folder, workload) = (&self.folder, self.workload);
        let measure = || folder.speedup(["plain", "answer/program"], workload, PAIRS);
        (!checksum.is_empty()).then(|| *self.verdicts.entry(checksum).or_insert_with(measure))
    }
}
