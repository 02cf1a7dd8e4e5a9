//! What another compiler needs in order to stand in for the baseline's, or why it cannot.
//!
//! A compiler's defaults come from its configuration, its specs or a script around it. So both are
//! asked, with the build's own flags, and their answers are compared.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use super::hardening::{BY_FUNCTION, defences};
use super::{BuildError, Compilation, Doing, Program, depfile};
use crate::compiler::macros;
use crate::{Class, Compiler, Language};

/// A source that includes a header of each standard library. Firmware may have neither.
const QUESTION: &str = "#if __has_include(<assert.h>)\n#include <assert.h>\n#endif\n\
    #if defined __cplusplus && __has_include(<cstddef>)\n#include <cstddef>\n#endif\n";

/// A part of each flag, besides those that harden, that can change a compiler's answers.
const TELLING: [&str; 8] =
    ["-O", "FORTIFY", "-specs", "freestanding", "sysroot", "-stdlib", "-nostd", "-fopen"];

/// Flags that make errors of warnings without naming one. Each compiler has warnings of its own.
const BLANKET_ERRORS: [&str; 4] = ["-Werror", "-Werror=all", "-Werror=extra", "-Werror=pedantic"];

/// Flags that link a runtime, of which GCC and Clang each have their own. Clang can link GCC's, but
/// then it ignores the directives.
const THREAD_RUNTIMES: [&str; 2] = ["-fopenmp", "-fopenacc"];

/// The flags with which another compiler keeps what the baseline's does unasked.
#[derive(Debug, Default)]
pub struct Replacement {
    /// For every compile and link.
    pub flags: Vec<String>,
    /// For a [`Unit::source`](super::Unit::source) that is hardened otherwise than another.
    pub files: BTreeMap<String, Vec<String>>,
}

impl Replacement {
    /// [Refuses](BuildError::Refused), with a phrase that says why, if `other` cannot take the
    /// build's flags or would give up something that the user does not `allow`.
    pub fn of(
        program: &dyn Program,
        other: &Compiler,
        allow: &BTreeSet<Class>,
    ) -> Result<Self, BuildError> {
        let facts = program.facts();
        let mut answered = BTreeMap::new();
        let mut needs = BTreeMap::<String, BTreeSet<String>>::new();
        for unit in &facts.units {
            let compilations = program.compilations(&unit.source).into_iter();
            for compilation in compilations.filter(|it| it.language != Language::Rust) {
                let mut telling = compilation.words();
                telling
                    .retain(|flag| TELLING.iter().chain(&BY_FUNCTION).any(|it| flag.contains(it)));
                let question = (compilation.language, telling);
                if !answered.contains_key(&question) {
                    answered.insert(question.clone(), lacking(&compilation, other, allow)?);
                }
                needs.entry(unit.source.clone()).or_default().extend(answered[&question].clone());
            }
        }

        let is_for_all = |flag: &&String| {
            flag.starts_with("-Wl,") || needs.values().all(|it| it.contains(*flag))
        };
        let for_all: BTreeSet<_> = needs.values().flatten().filter(is_for_all).cloned().collect();
        let own =
            needs.iter().map(|(file, flags)| (file.clone(), Vec::from_iter(flags - &for_all)));
        let files: BTreeMap<_, _> = own.filter(|(_, flags)| !flags.is_empty()).collect();
        let hold = facts.compiler.as_ref().and_then(|own| own.exceptions.hold.as_ref());
        if !files.is_empty() && hold.is_some_and(|hold| hold.is_in_use) {
            return refuse(other, "cannot harden the held files; see --allow unharden");
        }

        let is_given =
            |flag: &&str| facts.units.iter().flat_map(|it| &it.flags).any(|it| it == flag);
        let lenient =
            BLANKET_ERRORS.into_iter().filter(is_given).map(|it| it.replace("-W", "-Wno-"));
        Ok(Self { flags: for_all.into_iter().chain(lenient).collect(), files })
    }
}

/// The flags for the defences that `other` would lack in one compilation.
fn lacking(
    compilation: &Compilation,
    other: &Compiler,
    allow: &BTreeSet<Class>,
) -> Result<BTreeSet<String>, BuildError> {
    let own = &compilation.compiler;
    if (own.architecture(), own.is_cross()) != (other.architecture(), other.is_cross()) {
        return refuse(other, &format!("builds for {}, not {}", other.target, own.target));
    }
    let Ok(replaced) = compilation.with_compiler(other) else {
        return refuse(other, &format!("has no {} driver", compilation.language));
    };
    let keeps_abi = !allow.contains(&Class::Abi);
    let flags = compilation.words();
    let is_runtime =
        |flag: &&String| THREAD_RUNTIMES.iter().any(|it| flag.split('=').next() == Some(it));
    if let Some(flag) = flags.iter().find(is_runtime)
        && keeps_abi
        && own.family != other.family
    {
        return refuse(other, &format!("links another runtime for {flag}; see --allow abi"));
    }

    let (had, has) = (Defaults::of(compilation)?, Defaults::of(&replaced)?);
    if keeps_abi && had.c_library != has.c_library {
        refuse(other, "uses another C library or sysroot; see --allow abi")
    } else if keeps_abi && had.cxx_library != has.cxx_library {
        refuse(other, "uses another C++ library; see --allow abi")
    } else if allow.contains(&Class::Unharden) {
        Ok(BTreeSet::new())
    } else if had.links_pie && !has.links_pie {
        refuse(other, "does not make position-independent programs; see --allow unharden")
    } else {
        Ok(&had.defences - &has.defences)
    }
}

fn refuse<T>(compiler: &Compiler, why: &str) -> Result<T, BuildError> {
    Err(BuildError::Refused(format!("{} {why}", compiler.command)))
}

/// What a compiler does with a compilation's flags, whatever the source.
struct Defaults {
    /// Where it finds `assert.h`.
    c_library: Option<PathBuf>,
    /// Whether it is libc++, and otherwise which ABI libstdc++ has.
    cxx_library: (bool, Option<String>),
    links_pie: bool,
    defences: BTreeSet<String>,
}

impl Defaults {
    fn of(compilation: &Compilation) -> Result<Self, BuildError> {
        let workspace = &compilation.context.workspace;
        let folder = workspace.temporary_folder()?;
        let [source, included] = ["question", "included"].map(|name| folder.path().join(name));
        fs::write(&source, QUESTION).doing("write", &source)?;
        let asked = Compilation { source, ..compilation.clone() };
        let language = if asked.language == Language::Cxx { "c++" } else { "c" };
        let ask = |flags: &[&str], last: &Path| {
            let flags = flags.iter().map(OsString::from).chain([last.into()]);
            let flags = flags.chain(["-w", "-x", language].map(OsString::from));
            asked.run(folder.path(), flags.collect()).or_else(|error| match error {
                BuildError::Failed { message, .. } => {
                    let said = message.lines().find(|it| it.contains("error")).unwrap_or(&message);
                    refuse(&asked.compiler, &format!("cannot take the build's flags: {said}"))
                }
                error => Err(error),
            })
        };
        let definitions = ask(&["-E", "-dM", "-MD", "-MT", "x", "-MF"], &included)?.stdout;
        let definitions = String::from_utf8_lossy(&definitions);
        let macros = macros(&definitions);
        let headers = depfile::prerequisites(&fs::read(&included).doing("read", &included)?);
        let header = headers.iter().rfind(|header| header.ends_with("assert.h"));

        // The driver prints its commands indented, with quotes around some of their words.
        let log = ask(&["-###", "-o"], Path::new("/dev/null"))?.stderr;
        let log = String::from_utf8_lossy(&log).replace('"', "");
        let commands = log.lines().filter(|line| line.starts_with(' ')).collect::<String>() + " ";
        Ok(Self {
            c_library: header.map(|header| workspace.resolve(&asked.cwd.join(header))),
            cxx_library: (
                macros.contains_key("_LIBCPP_VERSION"),
                macros.get("_GLIBCXX_USE_CXX11_ABI").map(ToString::to_string),
            ),
            links_pie: commands.contains(" -pie "),
            defences: defences(&macros, &commands),
        })
    }
}
