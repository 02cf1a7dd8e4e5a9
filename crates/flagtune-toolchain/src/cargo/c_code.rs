//! C and C++ that build scripts compile into the program.
//!
//! It follows the two settings of a delta that mean the same to every compiler: the level and the
//! instruction set.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use flagtune_measure::Exec;

use crate::build::commands;
use crate::build::exceptions::Hold;
use crate::build::graph::object_name;
use crate::build::invocation::{Invocation, Mode};
use crate::build::substitute::{quote, quote_all};
use crate::compiler::{CRoute, CTuning};
use crate::options::spelling;
use crate::{Language, level};

/// Prefixes of flags under which another level or instruction set could change a result, or by which
/// a file has chosen its instructions already.
const OWN_CHOICES: [&str; 11] = [
    "-Ofast",
    "-ffast-math",
    "-fassociative-math",
    "-funsafe-math",
    "-fopenmp",
    "-march=",
    "-mavx",
    "-mfma",
    "-mno-avx",
    "-mno-sse",
    "-mgeneral-regs-only",
];

/// The one among them that chooses nothing. The `cc` crate gives it to every file.
const ANY_PROCESSOR: &str = "-march=x86-64";

/// x86-64-v3 and v2 as every GCC and Clang spells them, less fused multiply-add.
const AVX2: [&str; 4] = ["-mavx2", "-mbmi", "-mbmi2", "-mpopcnt"];
const SSE4: [&str; 2] = ["-msse4.2", "-mpopcnt"];

/// The variables in which a build script may look for flags.
pub(super) const VARIABLES: [&str; 2] = ["CFLAGS", "CXXFLAGS"];

/// One source that a build script compiled.
pub(super) struct Compile {
    pub package: String,
    pub source: String,
    pub object: PathBuf,
    pub flags: Vec<String>,
    /// The compiler's name, if it was looked for on `PATH`.
    name: Option<String>,
    /// Whether its script reads flags from a variable, and the user has put none there.
    reads_variable: bool,
    /// Why it is left alone, if it is.
    pub untuned: Option<String>,
}

/// The compiles among all that Cargo's build executed.
pub(super) fn compiles(execs: &[Exec]) -> Vec<Compile> {
    let of = |exec: &Exec| {
        let variable = |name: &str| exec.env.iter().find(|(set, _)| set == name).map(|it| &it.1);
        let command = Invocation::parse(&exec.args);
        let source = command.sources().next().filter(|_| command.mode != Mode::Text)?;
        // The `cc` crate tries flags out on this file.
        if source.path.file_stem()? == "flag_check" {
            return None;
        }
        let flags_variable = VARIABLES[usize::from(source.language? == Language::Cxx)];
        let report = Path::new(variable("OUT_DIR")?).with_file_name("output");
        let declaration = format!("rerun-if-env-changed={flags_variable}\n");
        let text = |word: &OsString| word.to_string_lossy().into_owned();
        Some(Compile {
            package: text(variable("CARGO_PKG_NAME")?),
            source: source.path.file_name()?.to_string_lossy().into(),
            object: exec
                .cwd
                .join(command.output.clone().unwrap_or(object_name(&source.path).into())),
            flags: command.compile_options().flatten().map(text).collect(),
            name: exec
                .program
                .file_name()
                .filter(|_| !exec.is_named_by_path)
                .map(|it| it.to_string_lossy().into()),
            reads_variable: variable(flags_variable).is_none()
                && fs::read_to_string(report).is_ok_and(|report| report.contains(&declaration)),
            untuned: None,
        })
    };
    commands::compiles(execs).filter_map(of).collect()
}

/// Chooses how flags get to the compiles of the packages that `is_tuned`, and marks those that they
/// must not or cannot get to. `None` if that is all of them.
pub(super) fn tuning(
    compiles: &mut [Compile],
    is_tuned: impl Fn(&str) -> bool,
    architecture: &str,
) -> Option<CTuning> {
    let wanted = compiles.iter().filter(|compile| is_tuned(&compile.package));
    let hold = Hold::below(wanted.filter_map(|it| level(&it.flags).map(String::from)));
    for compile in compiles.iter_mut() {
        let is_own_choice = |flag: &&String| {
            *flag != ANY_PROCESSOR && OWN_CHOICES.iter().any(|it| flag.starts_with(it))
        };
        compile.untuned = if hold.covers(&compile.flags) {
            Some(format!("held at {}", level(&compile.flags).unwrap_or("-O0")))
        } else if architecture != "x86_64" {
            // There products are fused by default, and differently at each level.
            Some("compiled by a build script".into())
        } else {
            compile.flags.iter().find(is_own_choice).map(|flag| format!("compiled with {flag}"))
        };
    }
    let route = if compiles.iter().all(|it| it.reads_variable && it.untuned.is_none()) {
        CRoute::Variables
    } else {
        for compile in compiles.iter_mut().filter(|compile| compile.name.is_none()) {
            compile.untuned.get_or_insert("its build script names the compiler's folder".into());
        }
        let reached = compiles.iter().filter(|compile| compile.untuned.is_none());
        CRoute::Path { names: reached.filter_map(|it| it.name.clone()).collect(), hold }
    };
    let is_reached = |compile: &Compile| compile.untuned.is_none() && is_tuned(&compile.package);
    compiles.iter().any(is_reached).then(|| CTuning { route, native_has_avx2: has_avx2() })
}

fn has_avx2() -> bool {
    #[cfg(target_arch = "x86_64")]
    return is_x86_feature_detected!("avx2") && is_x86_feature_detected!("bmi2");
    #[cfg(not(target_arch = "x86_64"))]
    false
}

/// What flags for rustc come to for a C compiler.
pub(super) fn flags(tuning: &CTuning, rustc_flags: &[String]) -> Vec<String> {
    let flags = spelling::flags(rustc_flags);
    let settings: BTreeMap<_, _> = flags.iter().map(|flag| spelling::split(flag)).collect();
    let value = |name| settings.get(name).copied().flatten();
    // GCC has had `-Oz` only since version 12.
    let level = value("-Copt-level").map(|level| format!("-O{}", level.replace('z', "s")));
    let extensions: &[&str] = match value("-Ctarget-cpu") {
        None | Some("x86-64") => &[],
        Some("x86-64-v2") => &SSE4,
        Some(_) if tuning.native_has_avx2 => &AVX2,
        Some(_) => &[],
    };
    level.into_iter().chain(extensions.iter().map(|flag| flag.to_string())).collect()
}

/// One line of shell that fills the folder `$compilers` with stand-ins which add the flags.
pub(super) fn stand_ins(names: &BTreeSet<String>, hold: &Hold, flags: &[String]) -> String {
    let own_choices = OWN_CHOICES.map(|prefix| format!("{prefix}*")).join(" | ");
    let script = [
        r#"case " $* " in *" -"[cS]" "*) ;; *) exec "$@" ;; esac"#.into(),
        format!(
            r#"for word; do case $word in {ANY_PROCESSOR}) ;; {own_choices}) exec "$@" ;; esac; done"#
        ),
        hold.in_shell(r#"exec "$@""#),
        format!(r#"exec "$@" {}"#, quote_all(flags)),
    ];
    format!(
        "compilers=${{CARGO_TARGET_DIR:-$PWD/target}}/flagtune-bin && mkdir -p \"$compilers\" && \
         for name in {}; do real=$(command -v \"$name\"); \
         [ \"$real\" = \"$compilers/$name\" ] && continue; \
         ln -sf \"$real\" \"$compilers/$name.real\" && \
         printf '#!/bin/sh\\n%s\\n%s\\n' {} {} > \"$compilers/$name\" && \
         chmod +x \"$compilers/$name\"; done",
        quote_all(&Vec::from_iter(names.iter().cloned())),
        quote(r#"set -- "$(readlink "$0.real")" "$@""#),
        quote(&script.join("; ")),
    )
}
