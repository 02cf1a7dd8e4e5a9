//! Parsing, patching and running one file.

use std::fs;
use std::io::BufReader;
use std::ops::RangeInclusive;
use std::process::{Command, Stdio};

use flagtune_loops::{
    Assumptions, DUMP_ARGUMENTS, Findings, Fusion, Machine, Nest, PREPROCESS_ARGUMENTS, Quest,
    Unit, apply,
};
use flagtune_testkit::{clang, folder, installed};
use tempfile::TempDir;

pub const USUAL: Assumptions = Assumptions {
    strict_aliasing: true,
    visited_once: false,
    products_must_stay: false,
    arithmetic_must_stay: false,
    errno_must_stay: false,
    may_use_threads: false,
};

pub fn driver(source: &str) -> &'static str {
    if source.ends_with(".c") { "cc" } else { "c++" }
}

pub struct Case {
    folder: TempDir,
    pub name: &'static str,
    pub text: Vec<u8>,
    pub unit: Unit,
    pub findings: Findings,
}

impl Case {
    /// `None` if the test is skipped.
    pub fn new(
        name: &'static str,
        text: impl AsRef<[u8]>,
        assumptions: Assumptions,
    ) -> Option<Self> {
        let clang = clang().filter(|_| name.ends_with(".c") || installed(&["c++"]))?;
        let (folder, text) = (folder(&[]), text.as_ref().to_vec());
        fs::write(folder.path().join(name), &text).unwrap();
        let mut parser = Command::new(&clang);
        parser.args(DUMP_ARGUMENTS).arg(name).current_dir(&folder).stdout(Stdio::piped());
        let mut parser = parser.spawn().unwrap();
        let dump = BufReader::new(parser.stdout.take().unwrap());
        let unit = Unit::read(dump, name, text.clone(), |_| None).unwrap();
        assert!(parser.wait().unwrap().success());
        let [built, read] = [driver(name), &clang].map(|compiler| {
            let mut command = Command::new(compiler);
            let output = command.args(PREPROCESS_ARGUMENTS).arg(name).current_dir(&folder).output();
            String::from_utf8_lossy(&output.unwrap().stdout).into_owned()
        });
        let unit = unit.compared(&built, &read);
        Some(Self { findings: unit.fusions(assumptions), folder, name, text, unit })
    }

    /// As many as can be applied together.
    pub fn fusions(&self) -> Vec<&Fusion> {
        let mut chosen: Vec<&Fusion> = Vec::new();
        for fusion in &self.findings.fusions {
            chosen.extend(
                (!chosen.iter().any(|it| it.change.overlaps(&fusion.change))).then_some(fusion),
            );
        }
        chosen
    }

    pub fn patched(&self) -> Vec<u8> {
        apply(&self.text, self.fusions().into_iter().map(|it| &it.change))
    }

    pub fn patched_text(&self) -> String {
        String::from_utf8(self.patched()).unwrap()
    }

    #[track_caller]
    pub fn fusion_in(&self, function: &str) -> &Fusion {
        let found = self.findings.fusions.iter().find(|it| it.function == function);
        found.unwrap_or_else(|| {
            panic!("nothing is fused in {function}: {:#?}", self.findings.refusals)
        })
    }

    #[track_caller]
    pub fn refuses(&self, function: &str, reason: &str) {
        assert!(
            !self.findings.fusions.iter().any(|it| it.function == function),
            "{function} is fused"
        );
        let refusals: Vec<_> =
            self.findings.refusals.iter().filter(|it| it.function == function).collect();
        assert!(refusals.iter().any(|it| it.reason.contains(reason)), "{function}: {refusals:#?}");
    }

    /// What the program prints before the patch, and after it.
    pub fn outputs(&self, flags: &str) -> [String; 2] {
        [self.text.clone(), self.patched()].map(|text| self.output(&text, driver(self.name), flags))
    }

    /// What the program prints with this text.
    pub fn output(&self, text: &[u8], compiler: &str, flags: &str) -> String {
        fs::write(self.folder.path().join(self.name), text).unwrap();
        let line = format!("{compiler} {} {flags} -lm && ./a.out", self.name);
        let ran =
            Command::new("sh").args(["-c", &line]).current_dir(&self.folder).output().unwrap();
        let [stdout, stderr] = [&ran.stdout, &ran.stderr].map(|it| String::from_utf8_lossy(it));
        assert!(ran.status.success(), "{}\n{stderr}", String::from_utf8_lossy(text));
        stdout.into_owned()
    }

    /// The nests of every function but `main`.
    pub fn nests(
        &self,
        assumptions: Assumptions,
        vector_bytes: u64,
        most_families: usize,
    ) -> Vec<Nest> {
        let machine = Machine { vector_bytes, cache_bytes: [32 << 10, 1 << 20] };
        let main = String::from_utf8_lossy(&self.text)
            .lines()
            .take_while(|it| !it.starts_with("int main"))
            .count();
        let share = |_: &str, lines: RangeInclusive<usize>| f64::from(*lines.start() <= main);
        self.unit.nests(&Quest {
            assumptions,
            machine,
            share: &share,
            least_share: 0.5,
            most_nests: usize::MAX,
            most_families,
        })
    }

    /// Also holds the patch to the warnings that a careful project turns on.
    #[track_caller]
    pub fn keeps_its_output(&self) {
        let [before, after] = self.outputs("-O1 -Wall -Wextra -Werror -pthread");
        assert!(!before.is_empty());
        assert_eq!(before, after, "{}", String::from_utf8_lossy(&self.patched()));
    }
}
