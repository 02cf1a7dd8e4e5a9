//! Picks out, from all that a build executes, the commands that make its code.

use std::collections::HashSet;
use std::ffi::OsString;
use std::path::Path;
use std::sync::LazyLock;

use flagtune_measure::Exec;
use regex::Regex;

use super::invocation::Invocation;
use super::pattern;
use crate::Language;
use crate::export::WRAPPER_NAME;

static COMPILER: LazyLock<Regex> = LazyLock::new(|| {
    let drivers = r"cc|c\+\+|gcc|g\+\+|gfortran|f77|f95|clang|clang\+\+|icx|icpx";
    pattern(&format!(r"^(?:[\w.]+-)*(?:{drivers})(?:-[\d.]+|\d\d)?$"))
});

static ARCHIVER: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(?:[\w.]+-)*ar(?:-[\d.]+)?$"));

/// Where Autoconf, CMake and Meson try the compiler out.
static PROBE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?:^|/)(?:conftest\.|CMakeScratch/|CMakeTmp/|CMakeFiles/\d+\.\d+\.|meson-private/)")
});

fn is_named(program: &Path, pattern: &Regex) -> bool {
    program.file_name().is_some_and(|name| pattern.is_match(&name.to_string_lossy()))
}

pub(crate) fn is_compiler(program: &Path) -> bool {
    is_named(program, &COMPILER)
}

pub(crate) fn is_archiver(program: &Path) -> bool {
    is_named(program, &ARCHIVER)
}

/// Whether to record a program: a compiler, under its own name or through a link, or an archiver.
pub(crate) fn is_recorded(program: &Path) -> bool {
    // The wrapper has a compiler's name, but may be running the whole build.
    if program.ends_with(WRAPPER_NAME) {
        return false;
    }
    is_compiler(program)
        || is_archiver(program)
        || program.canonicalize().is_ok_and(|target| is_compiler(&target))
}

pub(super) fn is_probe(path: &Path) -> bool {
    PROBE.is_match(&path.to_string_lossy())
}

/// The language whose runtime a driver links, from its name.
pub(crate) fn driver_language(program: &Path) -> Language {
    let name = program.file_name().unwrap_or_default().to_string_lossy();
    let has = |parts: &[&str]| parts.iter().any(|part| name.contains(part));
    if has(&["++", "icpx"]) {
        Language::Cxx
    } else if has(&["fortran", "f77", "f95"]) {
        Language::Fortran
    } else {
        Language::C
    }
}

/// The commands that did the work themselves, and succeeded, in order.
pub(crate) fn essential(execs: &[Exec]) -> impl Iterator<Item = &Exec> {
    let is_driver = |exec: &Exec| {
        !is_archiver(&exec.program)
            && !exec.args.first().is_some_and(|first| first.as_encoded_bytes().starts_with(b"-cc1"))
    };
    let output = |exec: &Exec| Invocation::parse(&exec.args).output;
    // A launcher, such as ccache under the name `gcc`, hands its very job to another driver.
    let launchers: HashSet<usize> = (execs.iter().filter(|exec| is_driver(exec)))
        .filter_map(|exec| exec.parent.filter(|parent| output(&execs[*parent]) == output(exec)))
        .collect();
    let is_trial = |exec: &Exec| {
        is_probe(&exec.cwd.join("")) || exec.args.iter().any(|arg| is_probe(arg.as_ref()))
    };
    let essential = move |(index, exec): &(usize, &Exec)| {
        exec.succeeded
            && !launchers.contains(index)
            && exec.parent.is_none_or(|parent| launchers.contains(&parent))
            && !is_trial(exec)
    };
    execs.iter().enumerate().filter(essential).map(|(_, exec)| exec)
}

/// The essential commands that compile a source.
pub(crate) fn compiles(execs: &[Exec]) -> impl Iterator<Item = &Exec> {
    essential(execs).filter(|exec| Invocation::parse(&exec.args).sources().next().is_some())
}

/// Whether the build named a program's folder, or put others before those of flagtune's `PATH`.
pub(super) fn may_bypass_path(exec: &Exec) -> bool {
    let own = std::env::var_os("PATH").unwrap_or_default();
    let keeps_path = |(name, value): &(OsString, OsString)| {
        name == "PATH" && value.as_encoded_bytes().starts_with(own.as_encoded_bytes())
    };
    exec.is_named_by_path || !exec.env.iter().any(keeps_path)
}

/// A command that adds members to an archive.
pub(super) struct Addition<'a> {
    pub archive: &'a OsString,
    pub members: &'a [OsString],
    /// Whether they take the place of members with the same names.
    pub replaces: bool,
}

/// Reads the arguments of `ar`.
pub(super) fn addition(mut args: &[OsString]) -> Option<Addition<'_>> {
    let mut key = String::new();
    while let [word, rest @ ..] = args {
        args = match &*word.to_string_lossy() {
            "--plugin" | "--target" => rest.get(1..)?,
            long if long.starts_with("--") => rest,
            letters if letters.starts_with('-') || key.is_empty() => {
                key.push_str(letters);
                rest
            }
            _ => break,
        };
    }
    let (archive, members) = args.split_first()?;
    let appends = key.contains(['r', 'q']) && !key.contains(['a', 'b', 'i']);
    appends.then(|| Addition { archive, members, replaces: key.contains('r') })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn compilers_are_told_from_their_companions_by_name() {
        for name in ["cc", "g++-12", "arm-none-eabi-gcc", "x86_64-linux-gnu-gfortran-12", "clang++"]
        {
            assert!(is_compiler(Path::new(name)), "{name}");
        }
        for name in ["cc1", "cc1plus", "gcc-ar-12", "gcc-ranlib", "clang-tidy", "yacc", "mpicc"] {
            assert!(!is_compiler(Path::new(name)), "{name}");
        }
    }

    #[test]
    fn the_archive_follows_the_key_however_that_is_written() {
        for line in ["rcs x.a a.o", "-c -r x.a a.o", "--plugin p.so --thin qc x.a a.o"] {
            let args: Vec<_> = line.split(' ').map(OsString::from).collect();
            let addition = addition(&args).unwrap();
            assert_eq!((addition.archive, addition.members), (&"x.a".into(), &["a.o".into()][..]));
        }
        assert!(addition(&["x".into(), "x.a".into()]).is_none());
    }
}
