//! A temporary folder to run commands in.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use flagtune_learn::estimate::{Estimate, median};
use rand::SeedableRng;
use rand::rngs::SmallRng;
use rand::seq::SliceRandom;
use serde_json::Value;
use tempfile::TempDir;

pub struct Folder(TempDir);

impl Folder {
    pub fn new(files: &[(&str, &str)]) -> Self {
        Self(flagtune_testkit::folder(files))
    }

    pub fn copy_of(source: &Path) -> Self {
        let folder = Self::new(&[]);
        folder.copy_in(source, ".");
        folder
    }

    pub fn copy_in(&self, source: &Path, name: &str) {
        self.shell(&format!("cp -RT {} {name}", quote_path(source)));
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::write(self.path().join(name), bytes).unwrap();
    }

    /// The stdout of a command that must succeed. `flagtune` is on its `PATH`.
    pub fn shell(&self, line: &str) -> String {
        let binaries = Path::new(env!("CARGO_BIN_EXE_flagtune")).parent().unwrap();
        let output = Command::new("sh")
            .args(["-c", line])
            .current_dir(self.path())
            .env("PATH", format!("{}:{}", binaries.display(), std::env::var("PATH").unwrap()))
            .output()
            .unwrap();
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        assert!(
            output.status.success(),
            "{line}\n{}{}",
            text(&output.stdout),
            text(&output.stderr)
        );
        text(&output.stdout)
    }

    pub fn seconds(&self, line: &str) -> f64 {
        let started = Instant::now();
        self.shell(line);
        started.elapsed().as_secs_f64()
    }

    /// The logarithm of each program's speedup over `before`, from rounds in a random order. Each
    /// run is of a new copy, since where a file lies in memory changes its speed.
    pub fn speedups(
        &self,
        before: &str,
        programs: &[String],
        workload: &str,
        rounds: usize,
    ) -> Vec<Estimate> {
        let run = format!("exec > /dev/null; {}", workload.replace("{exe}", "./fresh"));
        // Every ratio shares the noise of `before`, so it runs more often.
        let befores = vec![before; programs.len().div_ceil(8)];
        let all: Vec<&str> = programs.iter().map(String::as_str).chain(befores).collect();
        let (mut order, mut random) = (Vec::from_iter(0..all.len()), SmallRng::seed_from_u64(0));
        let mut gains = vec![Vec::new(); programs.len()];
        for _ in 0..rounds {
            let mut times = vec![0.0; all.len()];
            order.shuffle(&mut random);
            for &index in &order {
                self.shell(&format!("rm -rf fresh && cp -R {} fresh", all[index]));
                times[index] = self.seconds(&run).ln();
            }
            let before = median(&times[programs.len()..]);
            gains.iter_mut().zip(times).for_each(|(own, time)| own.push(before - time));
        }
        gains.iter().map(|own| Estimate::of(own).unwrap()).collect()
    }

    /// Runs a new study. The summary gains the `wall` and `cpu` seconds of the command, builds and
    /// runs included, as seen from outside.
    pub fn tune(&self, arguments: &str) -> Value {
        self.shell("rm -rf .flagtune");
        let (started, cpu_before) = (Instant::now(), childrens_cpu());
        let mut summary: Value =
            serde_json::from_str(&self.shell(&format!("flagtune tune --json {arguments}")))
                .unwrap();
        summary["wall"] = started.elapsed().as_secs_f64().into();
        summary["cpu"] = (childrens_cpu() - cpu_before).into();
        summary
    }

    /// Runs a new study, and interrupts it when its search ends.
    pub fn search(&self, arguments: &str) -> Value {
        let summary = self.shell(&format!(
            "flagtune tune --json {arguments} 2> .flagtune.log & tuner=$!
            until grep -qse ^dropping -e '^building the answer' -e ^flagtune: .flagtune.log
            do kill -0 $tuner || break; sleep 1; done
            kill $tuner; wait $tuner || [ $? = 130 ] || {{ cat .flagtune.log >&2; false; }}"
        ));
        serde_json::from_str(&summary).unwrap()
    }
}

pub fn flagtune() -> String {
    std::env::var("FLAGTUNE_BINARY").unwrap_or_else(|_| env!("CARGO_BIN_EXE_flagtune").into())
}

pub fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").canonicalize().unwrap()
}

pub fn quote(word: &str) -> String {
    shlex::try_quote(word).unwrap().into()
}

pub fn quote_path(path: &Path) -> String {
    quote(path.to_str().unwrap())
}

fn childrens_cpu() -> f64 {
    const TICKS_A_SECOND: f64 = 100.0;
    let stat = fs::read_to_string("/proc/self/stat").unwrap();
    // The fields `cutime` and `cstime` of proc(5).
    let ticks = stat.rsplit_once(") ").unwrap().1.split(' ').skip(13).take(2);
    ticks.map(|field| field.parse::<f64>().unwrap()).sum::<f64>() / TICKS_A_SECOND
}

/// flagtune's own CPU time, as shares of the command's CPU time and of its wall time.
pub fn overhead(summary: &Value) -> String {
    let share = |of| 100.0 * figure(summary, "/search/own_cpu_seconds") / figure(summary, of);
    format!("{:.1}% | {:.1}%", share("/cpu"), share("/wall"))
}

/// The number at a JSON pointer.
pub fn figure(summary: &Value, pointer: &str) -> f64 {
    summary
        .pointer(pointer)
        .and_then(Value::as_f64)
        .unwrap_or_else(|| panic!("no {pointer} in {summary}"))
}

/// A speedup and its interval.
pub fn gain(summary: &Value) -> String {
    let [speedup, low, high] =
        ["/speedup", "/interval/0", "/interval/1"].map(|key| figure(summary, key));
    format!("{speedup:.3}x ({low:.3} to {high:.3})")
}

/// A JSON list of flags.
pub fn words(list: &Value) -> Vec<&str> {
    list.as_array().into_iter().flatten().filter_map(Value::as_str).collect()
}
