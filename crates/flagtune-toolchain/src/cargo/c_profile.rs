//! A profile for the C and C++ of build scripts, from the same runs that train the Rust.

use std::path::Path;

use flagtune_measure::{Process, Supervisor};
use regex::bytes::Regex;

use crate::build::profile::{C_FOLDER, MERGED, clang_merger};
use crate::build::substitute::{double_quote, quote};
use crate::build::tool;
use crate::compiler::{Counting, query};
use crate::{BuildError, Compiler, Family, Profile, why_no_profiles};

/// How a C compiler's counts can be had from a program that `rustc` has instrumented, if they can.
pub(super) fn counting(
    compiler: &Compiler,
    rustc: &Compiler,
    supervisor: &Supervisor,
) -> Option<Counting> {
    if compiler.family == Family::Gcc {
        let is_able = why_no_profiles(compiler, supervisor).is_none();
        return is_able.then(|| Counting::Gcc(compiler.command.clone()));
    }
    // A program has one runtime for LLVM's counters, so both compilers must lay them out alike.
    let clang = query(&compiler.command)
        .args("-fprofile-generate -S -emit-llvm -o - -x c /dev/null".split(' '));
    let rustc = query(&rustc.command)
        .args("-Cprofile-generate --crate-type=lib --emit=llvm-ir -o - /dev/null".split(' '));
    let is_alike = raw_format(&clang, supervisor)? == raw_format(&rustc, supervisor)?;
    let merger = clang_merger(compiler, supervisor).filter(|_| is_alike)?;
    Some(Counting::Clang(merger.to_str()?.into()))
}

/// The version of the counters' layout in the instrumented code that a compiler prints.
fn raw_format(compile: &Process, supervisor: &Supervisor) -> Option<u32> {
    let definition =
        Regex::new(r"@__llvm_profile_raw_version = .* i64 (\d+)").expect("a valid regex");
    let code = supervisor.run(compile).ok()?.stdout;
    let version: u64 = str::from_utf8(&definition.captures(&code)?[1]).ok()?.parse().ok()?;
    // The upper half says which kinds of counter there are.
    Some(version as u32)
}

impl Counting {
    pub(super) fn family(&self) -> Family {
        match self {
            Self::Gcc(_) => Family::Gcc,
            Self::Clang(_) => Family::Clang,
        }
    }

    /// What rustc needs to link the instrumented code, each for the inside of double quotes.
    pub(super) fn rustflags(&self) -> Vec<String> {
        let Self::Gcc(gcc) = self else { return Vec::new() };
        let runtime = format!("-Clink-arg=$({} -print-file-name=libgcov.a)", double_quote(gcc));
        // It comes after the C library, which it needs.
        vec![runtime, "-Clink-arg=-lc".into()]
    }

    /// Shell that finishes the profile in `$profile`, once the workloads have run.
    pub(super) fn finish_command(&self) -> String {
        let folder = format!("\"$profile/{C_FOLDER}\"");
        let finish = match self {
            // Many projects have Git ignore such files.
            Self::Gcc(_) => format!("echo '!*.gcda' > {folder}/.gitignore"),
            // The tool that suits rustc may write a format that is too new for this Clang.
            Self::Clang(merger) => format!(
                "{} merge -sparse -o {folder}/{MERGED} \"$profile\"/*.profraw",
                quote(merger)
            ),
        };
        format!("mkdir -p {folder} && {finish}")
    }

    /// Adds the C's counts, which training has left in `folder`, to the Rust's profile.
    pub(super) fn add_to(
        &self,
        profile: &Profile,
        folder: &Path,
        supervisor: &Supervisor,
    ) -> Result<Profile, BuildError> {
        let finish = Process::shell(&self.finish_command()).env("profile", folder);
        tool::run(supervisor, &finish, "finishing the C code's profile")?;
        profile.with_subfolder(folder, C_FOLDER)
    }
}
