//! Runs compilers on the tests' sources.

use std::ffi::OsStr;
use std::fs;
use std::process::Command;

use flagtune_analyze::{
    Function, LoopReport, Machine, Remarks, Stage, dump_flags, find, loops, parse, remark_flags,
};
use flagtune_testkit::{clang, folder, installed};
use flagtune_toolchain::Family;
use tempfile::TempDir;

pub const MACHINE: Machine = Machine { balance: 1.0, cache_bytes: 1 << 20 };

#[derive(Clone)]
pub struct Compiler {
    pub family: Family,
    program: String,
}

impl Compiler {
    /// The compiler with this name, if it is installed.
    pub fn named(program: &str) -> Option<Self> {
        let family = if program == "rustc" { Family::Rustc } else { Family::Gcc };
        installed(&[program]).then(|| Self { family, program: program.into() })
    }

    /// This driver of GCC's, and Clang.
    pub fn with_clang(gcc: &str) -> impl Iterator<Item = Self> {
        Self::named(gcc)
            .into_iter()
            .chain(clang().map(|program| Self { family: Family::Clang, program }))
    }

    pub fn dump(&self, stage: Stage, file: &str, source: &str, flags: &[&str]) -> String {
        self.dump_in(&folder(&[(file, source)]), stage, file, flags)
    }

    pub fn compile(&self, file: &str, source: &str, flags: &[&str]) -> Unit {
        self.unit(&self.dump(Stage::Source, file, source, flags), "", source, flags)
    }

    pub fn compile_with_remarks(&self, file: &str, source: &str, flags: &[&str]) -> Unit {
        let folder = folder(&[(file, source)]);
        let assembly = if self.family == Family::Rustc { "--emit=asm" } else { "-S" };
        let stderr =
            self.run(&folder, file, flags, &[remark_flags(self.family), &[assembly]].concat());
        self.unit(&self.dump_in(&folder, Stage::Source, file, flags), &stderr, source, flags)
    }

    fn unit(&self, dump: &str, stderr: &str, source: &str, flags: &[&str]) -> Unit {
        Unit {
            functions: parse(self.family, dump),
            remarks: Remarks::parse(self.family, stderr),
            source: source.into(),
            compiler: format!("{} {flags:?}", self.program),
        }
    }

    fn dump_in(&self, folder: &TempDir, stage: Stage, file: &str, flags: &[&str]) -> String {
        let output = folder.path().join("dump");
        self.run(folder, file, flags, &dump_flags(self.family, stage, flags, &output));
        fs::read_to_string(output).unwrap()
    }

    fn run(
        &self,
        folder: &TempDir,
        file: &str,
        flags: &[&str],
        added: &[impl AsRef<OsStr>],
    ) -> String {
        let mut command = Command::new(&self.program);
        command.current_dir(folder).env("LC_ALL", "C").arg(file).args(flags).args(added);
        let output = command.output().unwrap();
        let stderr = String::from_utf8_lossy(&output.stderr).into_owned();
        assert!(output.status.success(), "{command:?}: {stderr}");
        stderr
    }
}

pub struct Unit {
    functions: Vec<Function>,
    remarks: Remarks,
    source: String,
    /// For messages.
    pub compiler: String,
}

impl Unit {
    pub fn loops(&self, symbol: &str) -> Vec<LoopReport> {
        let function = find(&self.functions, symbol)
            .unwrap_or_else(|| panic!("no {symbol} from {}", self.compiler));
        loops(function, &MACHINE, &self.remarks)
    }

    /// The number of the only line that holds `text`.
    pub fn line(&self, text: &str) -> u32 {
        let mut lines = self.source.lines().zip(1..).filter(|(line, _)| line.contains(text));
        let (_, number) = lines.next().expect(text);
        assert!(lines.next().is_none(), "{text} is on several lines");
        number
    }

    /// Checks the flops, bytes read and bytes written of each loop of a function.
    #[track_caller]
    pub fn assert_counts(&self, symbol: &str, expected: &[(u64, u64, u64)]) {
        let counts = self.loops(symbol).into_iter().map(|it| it.counts);
        let counts: Vec<_> = counts.map(|it| (it.flops, it.bytes_read, it.bytes_written)).collect();
        assert_eq!(counts, expected, "{symbol} from {}", self.compiler);
    }

    /// Checks the kinds of advice for all loops of a function.
    #[track_caller]
    pub fn assert_advice(&self, symbol: &str, expected: &[&str]) {
        let advice: Vec<_> = self.loops(symbol).into_iter().flat_map(|it| it.advice).collect();
        let names: Vec<_> = advice.iter().map(|it| it.change.name()).collect();
        assert_eq!(names, expected, "{symbol} from {}: {advice:?}", self.compiler);
    }
}
