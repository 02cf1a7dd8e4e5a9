//! Having Clang parse a unit, whichever compiler builds it.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, BufReader};
use std::path::Path;
use std::thread;

use flagtune_loops::{DUMP_ARGUMENTS, PREPROCESS_ARGUMENTS, Unit};
use flagtune_measure::{Ending, total_memory};
use flagtune_toolchain::{Compilation, Family, Language};
use rustix::fs::{CWD, Mode, mkfifoat};

use crate::error::{Error, Result, refuse};
use crate::lab::{Lab, compilers};

/// The flags that decide what the code says, and are followed by a value.
const WITH_VALUE: &str =
    "-I -D -U -x -include -imacros -isystem -iquote -idirafter -isysroot --sysroot";

/// How the others begin. The rest are left out, as Clang does not know all of GCC's.
const BEGINNINGS: &str = "-std= -stdlib= -ansi -nostdinc -O -pthread -m32 -m64 -march= -mcpu= -mthumb \
    -mavx2 -mavx512 -mbmi -msse -mfma --target= -fopenmp -fsigned-char -funsigned-char -fshort- -ffast-math \
    -ffreestanding -fno-exceptions -fno-rtti -fms-extensions --std= -Wp,-D -Wp,-U";

/// The program's own compiler if that is Clang, or else an installed one.
pub(super) fn find(lab: &Lab) -> Result<String> {
    let Some(facts) = lab.facts() else { refuse!("there is no program to look for loops in") };
    if !facts.units.iter().any(|unit| matches!(unit.language, Language::C | Language::Cxx)) {
        refuse!(
            "loops are patched only in C and C++, and not where a Cargo build script compiles those"
        );
    }
    let own = facts.compiler.as_ref().filter(|compiler| compiler.family == Family::Clang);
    let missing = "Clang is needed to read the loops, though not to build them; install it \
                   (apt install clang), or put it on PATH";
    let found = own
        .map(|compiler| compiler.command.clone())
        .or_else(|| compilers::installed(Family::Clang).next());
    found.ok_or_else(|| Error::Usage(missing.into()))
}

/// One unit's syntax tree, or what Clang said instead. `scratch` is a folder that it can see.
pub(super) fn parse(
    lab: &Lab,
    clang: &str,
    compilation: &Compilation,
    text: &[u8],
    scratch: &Path,
) -> Result<Result<Unit, String>> {
    let mut flags = meaningful(&compilation.words());
    if !lab.baseline.image().is_some_and(|image| image.runs_here) {
        flags.insert(0, format!("--target={}", compilation.compiler.target));
    }
    let language = if compilation.language == Language::Cxx { "c++" } else { "c" };
    let mut command = [vec![clang.into(), "-x".into(), language.into()], flags].concat();
    let mut parsed = dump(lab, compilation, &command, text, scratch)?;
    // A cross compiler, or a wrapper such as mpicc, knows folders that no flag names.
    if parsed.as_ref().is_err_and(|complaint| complaint.contains("file not found")) {
        command.extend(search_path(compilation)?);
        parsed = dump(lab, compilation, &command, text, scratch)?;
    }
    let Ok(unit) = parsed else { return Ok(parsed) };
    let preprocess = |output: &Path| -> Vec<OsString> {
        PREPROCESS_ARGUMENTS
            .into_iter()
            .chain(["-o"])
            .map(Into::into)
            .chain([output.into()])
            .collect()
    };
    let [as_built, as_read] =
        [compilation.clone(), compilation.by(&command)].map(|it| it.dump(preprocess));
    Ok(Ok(unit.compared(&as_built?, &as_read?)))
}

/// The folders that the unit's own compiler looks for headers in.
fn search_path(compilation: &Compilation) -> Result<Vec<String>> {
    let said = compilation.diagnostics(&["-v", "-fsyntax-only"])?;
    let lines = said.lines().skip_while(|line| !line.starts_with("#include <"));
    let folders = lines.skip(1).map_while(|line| line.strip_prefix(' '));
    Ok(folders.map(|folder| format!("-idirafter{folder}")).collect())
}

fn meaningful(flags: &[String]) -> Vec<String> {
    let (mut kept, mut flags) = (Vec::new(), flags.iter());
    while let Some(flag) = flags.next() {
        let mut known = WITH_VALUE.split(' ').chain(BEGINNINGS.split(' '));
        if WITH_VALUE.split(' ').any(|name| flag == name) {
            kept.extend([flag].into_iter().chain(flags.next()).cloned());
        } else if known.any(|beginning| flag.starts_with(beginning)) {
            kept.push(flag.clone());
        }
    }
    kept
}

/// The tree may take gigabytes, so it goes through a pipe and is never stored.
fn dump(
    lab: &Lab,
    compilation: &Compilation,
    command: &[String],
    text: &[u8],
    scratch: &Path,
) -> Result<Result<Unit, String>> {
    let folder = tempfile::tempdir_in(scratch).map_err(Error::io("cannot make a folder"))?;
    let pipe = folder.path().join("tree");
    let (reader, writer) = open_pipe(&pipe).map_err(Error::io("cannot make a pipe"))?;
    let mut process = (compilation.process("sh").args(["-c", r#"exec "$@" > "$0""#]).arg(&pipe))
        .args(command)
        .args(DUMP_ARGUMENTS)
        .arg(&compilation.source);
    process.limits.memory = Some(total_memory() / 2);

    let header = |name: &str| {
        let file = compilation.user_file(Path::new(name))?;
        file.starts_with(&lab.config.root).then(|| fs::read(file).ok())?
    };
    let (finished, unit) = thread::scope(|scope| {
        let (dump, main) =
            (BufReader::with_capacity(1 << 16, reader), compilation.source.to_string_lossy());
        let reading = thread::Builder::new()
            .spawn_scoped(scope, move || Unit::read(dump, &main, text.into(), header));
        let finished = lab.supervisor.run(&process);
        drop(writer);
        (finished, reading.and_then(|it| it.join().expect("reading does not panic")))
    });
    let finished = finished.map_err(Error::io("cannot run Clang"))?;
    Ok(match finished.ending {
        Ending::Cancelled => return Err(Error::Interrupted),
        Ending::Exited(1..) => {
            let said = String::from_utf8_lossy(&finished.stderr);
            Err(said.lines().find(|line| line.contains("error")).unwrap_or(&said).into())
        }
        _ => unit.map_err(|error| error.to_string()),
    })
}

/// Both ends of a new named pipe. While the writing end is open, reading waits and does not end.
fn open_pipe(path: &Path) -> io::Result<(File, File)> {
    mkfifoat(CWD, path, Mode::RUSR | Mode::WUSR)?;
    // Opening one end waits for the other, unless the pipe is open for both.
    let _both = File::options().read(true).write(true).open(path)?;
    Ok((File::open(path)?, File::options().write(true).open(path)?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn clang_gets_the_flags_that_shape_the_code_and_no_others() {
        let flags =
            "-O2 -fipa-pta -I inc -DN=3 -MD -MF a.d -std=c11 -Werror -isystem /opt -fopenmp";
        let flags: Vec<_> = flags.split(' ').map(String::from).collect();
        assert_eq!(
            meaningful(&flags).join(" "),
            "-O2 -I inc -DN=3 -std=c11 -isystem /opt -fopenmp"
        );
    }
}
