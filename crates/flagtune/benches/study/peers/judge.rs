//! Keeping built answers, and checking and timing them on an input that no entrant saw.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use flagtune_learn::estimate::Estimate;
use serde::{Deserialize, Serialize};

use super::programs::Program;
use super::{duets, kept, setting};
use crate::folder::{Folder, quote, quote_path};

const USUAL_ROUNDS: u64 = 20;

/// What an answer gains over the program's own build.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Verdict {
    /// The logarithm of its speedup, and half the width of the 95% interval.
    pub gain: f64,
    pub margin: f64,
    /// An answer that does not build, or prints something else, counts as no gain.
    pub is_wrong: bool,
}

impl From<Estimate> for Verdict {
    fn from(Estimate { centre, margin }: Estimate) -> Self {
        Self { gain: centre, margin, is_wrong: false }
    }
}

/// What one of flagtune's answers gains when it shares a core with another build.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct InDuets {
    pub over_baseline: Verdict,
    /// `None` if the script has not been run.
    pub over_script: Option<Verdict>,
}

/// Copies all that it takes to judge a build to `home`, and records what it prints there.
pub fn keep(program: &Program, built: &Folder, home: &Path) {
    fs::create_dir_all(home).unwrap();
    let launcher = if built.path().join("flagtune/run").exists() { "flagtune/run" } else { "" };
    fs::write(home.join("workload"), format!("exec {launcher} sh -c {}", quote(&program.run)))
        .unwrap();
    built.shell(&format!(
        "cp -RL --parents {products} {home}
        for extra in script flagtune; do cp -R $extra {home}; done
        cd {home} && ln -sf {input} input
        if timeout 60 sh workload > output && test -s output; then cksum < output > printed; fi
        rm output",
        products = program.products.join(" "),
        home = quote_path(home),
        input = quote_path(&program.judging_input()),
    ));
}

/// The checksum of what a kept build printed, if it ran well.
pub fn printed(home: &Path) -> Option<String> {
    fs::read_to_string(home.join("printed")).ok()
}

/// By name, the verdicts on the builds that are kept in `results`. A speedup changes with the
/// machine's mood, so once there is a new answer all are timed again, together.
pub fn verdicts(results: &Path, names: &[String]) -> BTreeMap<String, Verdict> {
    kept(&results.join("verdicts.json"), || {
        eprintln!("Judging {}", results.display());
        let (baseline, home) = (results.join("baseline"), |name: &String| results.join(name));
        let (right, wrong): (Vec<_>, Vec<_>) = (names.iter().filter(|name| home(name).exists()))
            .partition(|name| printed(&home(name)) == printed(&baseline));
        let wrong_verdict = Verdict { is_wrong: true, ..Verdict::default() };
        let mut verdicts = BTreeMap::from_iter(wrong.iter().map(|&it| (it.clone(), wrong_verdict)));
        if !right.is_empty() {
            let homes = Vec::from_iter(right.iter().map(|name| quote_path(&home(name))));
            let workload = "cd {exe} && sh workload";
            let rounds = setting("rounds").unwrap_or(USUAL_ROUNDS) as usize;
            let gains = Folder::new(&[]).speedups(&quote_path(&baseline), &homes, workload, rounds);
            verdicts.extend(right.into_iter().cloned().zip(gains.into_iter().map(Verdict::from)));
        }
        verdicts
    })
}

/// `ours` and `scripts` name two answers in `results`. One that is wrong counts as the baseline.
pub fn in_duets(results: &Path, ours: &str, scripts: &str) -> InDuets {
    kept(&results.join(format!("duets-{ours}.json")), || {
        let baseline = results.join("baseline");
        let is_right = |home: &PathBuf| printed(home) == printed(&baseline);
        let home = |name| Some(results.join(name)).filter(is_right).unwrap_or(baseline.clone());
        let gain_over = |other: &Path| match home(ours) {
            ours if ours == other => Verdict::default(),
            ours => duets::speedup(other, &ours).into(),
        };
        let over_baseline = gain_over(&baseline);
        let over_script = results.join(format!("{scripts}.json")).exists().then(|| {
            if home(scripts) == baseline { over_baseline } else { gain_over(&home(scripts)) }
        });
        InDuets { over_baseline, over_script }
    })
}
