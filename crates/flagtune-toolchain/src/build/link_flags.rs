//! Which tuned flags can change what a link makes of given objects.
//!
//! Many candidates compile to objects that have been seen before. Leaving the other flags out of a
//! link's key lets them skip the link too.

use super::exceptions::FAT_OBJECTS;
use crate::Compiler;

/// Prefixes of flags that concern only the compiler proper.
const COMPILE_ONLY: [&str; 6] = ["-f", "-O", "-D", "-U", "-I", "--param"];

/// Prefixes of those among them that make the driver add a library, a start file or an option.
const EXCEPTIONS: [&str; 21] = [
    "-Ofast",
    "-ffast-math",
    "-fno-fast-math",
    "-ffp-model",
    "-funsafe-math",
    "-fno-unsafe-math",
    "-fopenmp",
    "-fopenacc",
    "-fgnu-tm",
    "-ftree-parallelize-loops",
    "-fprofile-arcs",
    "-fprofile-generate",
    "-fprofile-instr-generate",
    "-fcs-profile",
    "-fsanitize",
    "-fsplit-stack",
    "-fstack-protector",
    "-fuse-",
    "-fveclib",
    "-fxray",
    "-fhardened",
];

/// The only machine options that an x86-64 link heeds. Other targets pick libraries by any of them.
const X86_LINK: [&str; 6] = ["-m16", "-m32", "-m64", "-mx32", "-mpc", "-mdaz-ftz"];

const FORCED_LIBRARY: &str = "-Wl,--push-state,--no-as-needed,-l:";

/// Whether link-time optimisation is on after `flags`, if any of them says.
pub(crate) fn lto<S: AsRef<str>>(flags: impl IntoIterator<Item = S>) -> Option<bool> {
    let switch = |flag: S| match flag.as_ref() {
        "-fno-lto" => Some(false),
        flag => (flag == "-flto" || flag.starts_with("-flto=")).then_some(true),
    };
    flags.into_iter().filter_map(switch).last()
}

/// Whether a flag asks for link-time optimisation, or has a meaning only with it.
pub(super) fn is_part_of_lto(flag: &str) -> bool {
    let prefixes = ["-flto", "-ffat-lto", "-fwhole-program-vtables", "-fvirtual-function-elim"];
    prefixes.iter().any(|prefix| flag.starts_with(prefix))
}

/// Whether a flag only adds to what an object carries beside the code that is linked.
pub(super) fn is_baggage(flag: &str) -> bool {
    flag.starts_with("-g") || ["-fdebug-info-for-profiling", FAT_OBJECTS].contains(&flag)
}

/// Whether a flag means nothing to a compile.
pub fn is_link_only(flag: &str) -> bool {
    flag.starts_with("-Wl,") || links_statically(flag)
}

/// Whether a flag links some or all of the system's libraries in.
pub fn links_statically(flag: &str) -> bool {
    ["-static", "-static-pie"].contains(&flag) || flag.starts_with("-static-lib")
}

/// The flag that links a program with this shared library. It works anywhere on a command line, and
/// even if only other libraries call that one.
pub fn link_with(library: &str) -> String {
    format!("{FORCED_LIBRARY}{library},--pop-state")
}

/// Whether a flag must be kept from a library: static linking, or one that [`link_with`] made.
pub(crate) fn is_for_programs(flag: &str) -> bool {
    links_statically(flag) || flag.starts_with(FORCED_LIBRARY)
}

/// The flags that matter to a link without link-time optimisation.
pub(crate) fn heeded<'a>(flags: &'a [String], compiler: &Compiler) -> Vec<&'a String> {
    let mut heeded = Vec::new();
    let mut flags = flags.iter();
    while let Some(flag) = flags.next() {
        let among = |prefixes: &[&str]| prefixes.iter().any(|prefix| flag.starts_with(prefix));
        if ["-mllvm", "-Xclang", "--param"].contains(&flag.as_str()) {
            flags.next();
        } else if flag.starts_with("-m") && compiler.architecture() == "x86_64" {
            heeded.extend(among(&X86_LINK).then_some(flag));
        } else if !among(&COMPILE_ONLY) || among(&EXCEPTIONS) {
            heeded.push(flag);
        }
    }
    heeded
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use flagtune_measure::Supervisor;

    use super::*;
    use crate::{Catalogue, Class, Goal, Language, Request, Values};

    /// The command that a driver would link with, unless it rejects the flags.
    fn link_command(compiler: &Compiler, flags: &[String]) -> Option<String> {
        let mut driver = Command::new(&compiler.command);
        let output = driver.args(["-###", "/dev/null"]).args(flags).output().unwrap();
        let log = String::from_utf8_lossy(&output.stderr);
        let link = log.lines().rfind(|line| line.starts_with(' '))?;
        let words = link.split(' ').filter(|word| !word.contains("-fresolution="));
        output.status.success().then(|| words.collect())
    }

    #[test]
    fn an_option_of_llvm_is_not_taken_for_a_static_link() {
        assert!(is_link_only("-static-libstdc++"));
        assert!(!is_link_only("-static-func-full-module-prefix=false"));
    }

    #[test]
    fn no_option_that_is_left_out_of_the_key_changes_the_linkers_command() {
        let supervisor = Supervisor::new(2).unwrap();
        let allow = [
            Class::Rounding,
            Class::FastMath,
            Class::FiniteMath,
            Class::Abi,
            Class::Semantics,
            Class::Unharden,
        ];
        for command in ["cc".into()].into_iter().chain(flagtune_testkit::clang()) {
            let compiler = Compiler::detect(&command, &supervisor).unwrap();
            let request = Request {
                baselines: &[vec!["-O2".into()]],
                languages: &[Language::C].into(),
                allow: &allow.into(),
                portable: false,
                target: None,
                calls_fma: false,
                include: &[],
                exclude: &[],
                goal: Goal::Speed,
                cache: None,
            };
            let knobs = Catalogue::discover(&compiler, &request, &supervisor).unwrap().knobs;
            let choices = knobs.into_iter().flat_map(|knob| match knob.values {
                Values::Choice(choices) => choices,
                Values::Integer { .. } => Vec::new(),
            });
            let ignored =
                choices.filter(|it| lto(it).is_none() && heeded(it, &compiler).is_empty());
            let plain = link_command(&compiler, &[]).unwrap();
            let links = ignored.filter_map(|flags| Some((link_command(&compiler, &flags)?, flags)));
            let (same, different): (Vec<_>, Vec<_>) = links.partition(|(link, _)| *link == plain);
            assert!(same.len() > 20);
            assert_eq!(
                different.iter().map(|(_, flags)| flags.join(" ")).collect::<Vec<_>>(),
                [""; 0]
            );
        }
    }
}
