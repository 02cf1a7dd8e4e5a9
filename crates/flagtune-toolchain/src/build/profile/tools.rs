//! The programs and libraries that a compiler needs in order to use a profile.

use std::path::{Path, PathBuf};

use flagtune_measure::{Process, Supervisor};

use super::MERGED;
use crate::build::substitute::quote;
use crate::build::{BuildError, tool};
use crate::compiler::{ask, query};
use crate::{Compiler, Family};

/// The first GCC in which `-dumpbase` names an object's counts.
const FIRST_GCC: u32 = 11;

/// Why a compiler cannot use profiles on this machine, and the cure; `None` if it can.
///
/// It builds nothing of the user's. GCC and Clang answer at once, and rustc within two small compiles.
pub fn why_no_profiles(compiler: &Compiler, supervisor: &Supervisor) -> Option<String> {
    let major = compiler.major_version();
    match compiler.family {
        Family::Gcc if major < FIRST_GCC => {
            Some(format!("{compiler} ties a profile to one folder: use GCC {FIRST_GCC} or later"))
        }
        Family::Clang if clang_merger(compiler, supervisor).is_none() => Some(format!(
            "{compiler} has no llvm-profdata: install its LLVM tools (llvm-{major} on Debian)"
        )),
        Family::Clang if !has_runtime(compiler, supervisor) => Some(format!(
            "{compiler} has no profiling library: install compiler-rt (libclang-rt-{major}-dev on \
             Debian)"
        )),
        Family::Rustc if !can_rustc_merge(compiler, supervisor) => Some(format!(
            "no llvm-profdata matches {compiler}: run `rustup component add llvm-tools`, or set \
             LLVM_PROFDATA"
        )),
        _ => None,
    }
}

/// Merges LLVM's raw profiles in a folder.
///
/// `-sparse` leaves out the functions that never ran. They are then optimised as if there were no
/// profile, and not as cold code.
pub(super) fn merge(
    compiler: &Compiler,
    folder: &Path,
    raw: &[PathBuf],
    supervisor: &Supervisor,
) -> Result<(), BuildError> {
    let process = match compiler.family {
        Family::Rustc => with_rustc(compiler, folder, &merge_command()),
        _ => {
            let merger = clang_merger(compiler, supervisor).unwrap_or("llvm-profdata".into());
            Process::new(merger).args(["merge", "-sparse", "-o"]).arg(folder.join(MERGED)).args(raw)
        }
    };
    tool::run(supervisor, &process, "merging the profile").map(drop)
}

/// Shell that merges rustc's raw profiles in `$profile`, with the first tool that can read them.
pub(crate) fn merge_command() -> String {
    format!(
        "for tool in ${{LLVM_PROFDATA:+\"$LLVM_PROFDATA\"}} \
         \"$(rustc --print sysroot)\"/lib/rustlib/*/bin/llvm-profdata \
         llvm-profdata /usr/bin/llvm-profdata-*; \
         do \"$tool\" merge -sparse -o \"$profile/{MERGED}\" \"$profile\"/*.profraw \
         2>/dev/null && break; done"
    )
}

pub(crate) fn clang_merger(compiler: &Compiler, supervisor: &Supervisor) -> Option<PathBuf> {
    let answer = ask(query(&compiler.command).arg("-print-prog-name=llvm-profdata"), supervisor);
    which::which(String::from_utf8_lossy(&answer.ok()?.stdout).trim()).ok()
}

/// Whether the library that Clang would link an instrumented program with is there.
fn has_runtime(compiler: &Compiler, supervisor: &Supervisor) -> bool {
    let link = query(&compiler.command).args(["-###", "-fprofile-generate", "/dev/null"]);
    let Ok(answer) = ask(link, supervisor) else { return false };
    let log = String::from_utf8_lossy(&answer.stderr);
    log.split('"').any(|word| word.contains("clang_rt.profile") && Path::new(word).exists())
}

/// Takes a trivial program through all the steps, since a version number does not tell which
/// formats a tool reads.
fn can_rustc_merge(compiler: &Compiler, supervisor: &Supervisor) -> bool {
    let Ok(folder) = tempfile::tempdir() else { return false };
    let compile = "echo 'fn main() {}' | rustc -O -o \"$profile/a\" -";
    // A profile that rustc cannot read draws only a warning.
    let script = format!(
        "set -e; {compile} -Cprofile-generate=\"$profile\"; \"$profile/a\"; {}; \
         test -z \"$({compile} --emit=obj -Cprofile-use=\"$profile/{MERGED}\" 2>&1)\"",
        merge_command()
    );
    supervisor.run(&with_rustc(compiler, folder.path(), &script)).is_ok_and(|it| it.succeeded())
}

/// Runs a script in which `rustc` is this compiler and `$profile` is the folder.
fn with_rustc(compiler: &Compiler, folder: &Path, script: &str) -> Process {
    let (rustc, folder) = (quote(&compiler.command), quote(&folder.to_string_lossy()));
    Process::shell(&format!("rustc() {{ command {rustc} \"$@\"; }}; profile={folder}; {script}"))
}
