//! Tells from a build's commands whether a [plain](super::plain) export did what a trial does: put
//! the flags last on every compile and link, and change nothing else.

use std::collections::{BTreeSet, HashSet};
use std::env;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use flagtune_measure::Exec;

use super::{Answer, Format, Plain, wrapper};
use crate::build::commands::{driver_language, essential, is_archiver};
use crate::build::exceptions::shared_flags;
use crate::build::invocation::{Invocation, Item, Mode};
use crate::build::{BuildError, link_flags, overriding};
use crate::options::spelling;
use crate::{Language, Workspace};

/// Prefixes of the flags that choose how code is optimised. One may undo another of any name, as
/// `-O2` undoes Clang's `-fno-vectorize`.
const OPTIMISING: [&str; 5] = ["-O", "-f", "-m", "--param", "-Xclang"];

/// Prefixes among those that undo no other flag, and that build systems put late on a command.
const UNRELATED: [&str; 7] =
    ["-fPIC", "-fPIE", "-fpic", "-fpie", "-fvisibility", "-fdiagnostics-", "-fopenmp"];

/// The commands by which a build called its compilers.
#[derive(Default)]
pub(crate) struct Calls(Vec<Call>);

#[derive(PartialEq)]
struct Call {
    /// The compiler's file name.
    program: String,
    mode: Mode,
    /// The file names of its sources.
    sources: Vec<PathBuf>,
    /// With no mention of the copy that it ran in.
    flags: Vec<String>,
    /// Whether it was run by a make that another make had started.
    is_nested: bool,
}

impl Calls {
    pub fn new(execs: &[Exec], copy: &Workspace) -> Self {
        let compilers = essential(execs).filter(|exec| !is_archiver(&exec.program));
        Self(compilers.filter_map(|exec| Call::new(exec, copy)).collect())
    }

    /// The plain export that is worth trying on the build that made these calls.
    pub fn plain_form(&self, format: Format, answer: &Answer) -> Option<Plain> {
        let names = wrapper::names(answer);
        let tuned = self.0.iter().filter(|call| names.contains(&call.program));
        Plain::can_say(format, &answer.fitted()).then(|| Plain {
            format,
            languages: tuned.flat_map(Call::languages).collect(),
            is_recursive: format == Format::Make && self.0.iter().any(|call| call.is_nested),
        })
    }

    /// Fails unless these calls are the `baseline`'s with the answer's flags in force.
    pub fn confirm(&self, baseline: &Self, answer: &Answer) -> Result<(), BuildError> {
        let answer = &answer.fitted();
        let (words, names) = (answer.flags(), wrapper::names(answer));
        let flags = spelling::flags(&words);
        // The baseline was given the defaults of the user's parameters.
        let added = [answer.flags_for_any_step(), overriding(&answer.baseline_flags)].concat();
        let added = BTreeSet::from_iter(spelling::flags(added));
        let own_part = |call: &Call| {
            let is_tuned = names.contains(&call.program);
            let own = call.flags.iter().filter(|flag| !(is_tuned && added.contains(*flag)));
            (call.sources.clone(), Vec::from_iter(own.cloned()))
        };
        let is_held = |call: &&Call| {
            !call.sources.is_empty() && answer.hold().is_some_and(|hold| hold.covers(&call.flags))
        };
        let (held, tuned): (Vec<_>, Vec<_>) = baseline.0.iter().partition(is_held);
        let known: HashSet<_> = tuned.into_iter().map(own_part).collect();
        let shares_flags = !shared_flags(&words, answer.hold()).is_empty();

        let has_lto = self.0.iter().any(|call| link_flags::lto(&call.flags) == Some(true));
        let is_heeded_by_links = has_lto
            || answer.compiler().is_none_or(|it| !link_flags::heeded(&words, it).is_empty());
        let needs_flags = |call: &Call| match call.mode {
            _ if !names.contains(&call.program) => false,
            Mode::Text => shares_flags,
            Mode::Link if call.sources.is_empty() => is_heeded_by_links,
            _ => true,
        };
        for call in self.0.iter().filter(|call| shares_flags || !held.contains(call)) {
            let fault = if !known.contains(&own_part(call)) {
                "has other flags of the project's own"
            } else if needs_flags(call) && !call.obeys(&flags) {
                "does not get the flags last"
            } else {
                continue;
            };
            let subject = call.sources.first().map_or("a link".into(), |it| it.to_string_lossy());
            return Err(BuildError::Failed {
                what: format!("{subject} {fault}"),
                message: "the build does not take the export's flags as a trial does".into(),
            });
        }
        Ok(())
    }
}

impl Call {
    /// `None` for a command that only asks the compiler something.
    fn new(exec: &Exec, copy: &Workspace) -> Option<Self> {
        let invocation = Invocation::parse(&exec.args);
        let paths = || invocation.sources().map(|source| &source.path);
        if paths().chain(&invocation.output).any(|path| path == Path::new("/dev/null"))
            || invocation.items.iter().all(|item| matches!(item, Item::Option(_)))
        {
            return None;
        }
        let mirror = copy.mirror().to_string_lossy();
        let words = invocation.options().flatten();
        let level = exec.env.iter().find(|(name, _)| name == "MAKELEVEL");
        Some(Self {
            program: exec.program.file_name()?.to_string_lossy().into(),
            mode: invocation.mode,
            sources: paths().filter_map(|path| Some(path.file_name()?.into())).collect(),
            flags: spelling::flags(words.map(|word| word.to_string_lossy().replace(&*mirror, ""))),
            is_nested: make_level(level.map(|(_, level)| &**level))
                > make_level(env::var_os("MAKELEVEL").as_deref()) + 1,
        })
    }

    /// A makefile may give any driver the flags of its source's language.
    fn languages(&self) -> impl Iterator<Item = Language> {
        let of_sources = self.sources.iter().filter_map(|source| Language::of_source(source));
        of_sources.chain([driver_language(self.program.as_ref())])
    }

    /// Whether it has these flags in a row, and nothing after them that could undo one.
    fn obeys(&self, flags: &[String]) -> bool {
        let start = self.flags.windows(flags.len()).rposition(|row| row == flags);
        let is_harmless = |later: &String| !flags.iter().any(|flag| may_undo(later, flag));
        start.is_some_and(|start| self.flags[start + flags.len()..].iter().all(is_harmless))
    }
}

fn make_level(variable: Option<&OsStr>) -> u32 {
    variable.and_then(|level| level.to_str()?.parse().ok()).unwrap_or(0)
}

fn may_undo(later: &str, flag: &str) -> bool {
    let is_among = |prefixes: &[&str], flag: &str| prefixes.iter().any(|it| flag.starts_with(it));
    let optimises = |flag| is_among(&OPTIMISING, flag);
    topic(later) == topic(flag)
        || optimises(flag) && optimises(later) && !is_among(&UNRELATED, later)
}

/// What a flag sets, without its value or its polarity.
fn topic(flag: &str) -> String {
    let (kind, name) = match flag.strip_prefix("-Wl,") {
        Some(option) => ("linker ", option.trim_start_matches('-')),
        None if flag.starts_with("-D") || flag.starts_with("-U") => ("macro ", &flag[2..]),
        None => ("", flag),
    };
    let name = name.split(['=', ',']).next().unwrap_or(name);
    format!("{kind}{}", name.replacen("no-", "", 1).to_lowercase())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_later_flag_counts_against_those_that_it_could_undo() {
        for (flag, later, undoes) in [
            ("-fno-vectorize", "-O2", true),
            ("-march=x86-64-v3", "-mno-avx", true),
            ("-DTILE=8", "-UTILE", true),
            ("-Wl,--gc-sections", "-Wl,--no-gc-sections", true),
            ("-fno-pie", "-fPIE", true),
            ("-O3", "-fPIC", false),
            ("-O3", "-Wl,-O1", false),
            ("-DTILE=8", "-DPIC", false),
            ("-Wl,--gc-sections", "-Wl,-soname,liba.so", false),
        ] {
            assert_eq!(may_undo(later, flag), undoes, "{flag} {later}");
        }
    }
}
