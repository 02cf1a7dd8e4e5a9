//! The C and C++ that build scripts compile into the program, and which of it can be tuned.

use std::collections::{BTreeSet, HashMap};
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use flagtune_measure::Exec;

use super::c_profile;
use crate::build::commands;
use crate::build::exceptions::Hold;
use crate::build::graph::object_name;
use crate::build::invocation::{Invocation, Mode};
use crate::compiler::{CCompiler, CRoute, CTuning};
use crate::{Compilation, Compiler, Context, Language, level};

/// Prefixes of flags under which another level or instruction set could change a result, or by which
/// a file has chosen its instructions already.
pub(super) const OWN_CHOICES: [&str; 11] = [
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
pub(super) const ANY_PROCESSOR: &str = "-march=x86-64";

/// The variables in which a build script may look for flags.
pub(super) const VARIABLES: [&str; 2] = ["CFLAGS", "CXXFLAGS"];

/// One source that a build script compiled.
pub(super) struct Compile {
    pub package: String,
    /// Its package and its file's name, as in `zstd-sys's huf.c`.
    pub unit: String,
    pub took: Duration,
    /// `None` for assembly, or a compiler that flagtune does not know.
    pub compilation: Option<Compilation>,
    pub object: PathBuf,
    pub flags: Vec<String>,
    /// The compiler's name, if it was looked for on `PATH`.
    name: Option<String>,
    /// Whether its script reads flags from a variable, and the user has put none there.
    reads_variable: bool,
    /// Why it is left alone, if it is.
    pub untuned: Option<String>,
}

impl Compile {
    fn own_choice(&self) -> Option<&String> {
        let is_choice = |flag: &&String| OWN_CHOICES.iter().any(|it| flag.starts_with(it));
        self.flags.iter().filter(|flag| *flag != ANY_PROCESSOR).find(is_choice)
    }
}

/// The compiles among all that Cargo's build executed.
pub(super) fn compiles(execs: &[Exec], context: &Context) -> Vec<Compile> {
    let mut compilers = HashMap::new();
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
        let package = text(variable("CARGO_PKG_NAME")?);
        let name = exec.program.file_name().filter(|_| !exec.is_named_by_path);
        let compiler = compilers.entry(exec.program.clone()).or_insert_with(|| {
            let command = name.unwrap_or(exec.program.as_os_str()).to_string_lossy();
            Compiler::detect(&command, &context.supervisor).ok()
        });
        Some(Compile {
            unit: format!("{package}'s {}", source.path.file_name()?.display()),
            package,
            took: exec.wall,
            compilation: compiler.as_ref().and_then(|it| Compilation::recorded(exec, it, context)),
            object: exec
                .cwd
                .join(command.output.clone().unwrap_or(object_name(&source.path).into())),
            flags: command.compile_options().flatten().map(text).collect(),
            name: name.map(|it| it.to_string_lossy().into()),
            reads_variable: variable(flags_variable).is_none()
                && fs::read_to_string(report).is_ok_and(|report| report.contains(&declaration)),
            untuned: None,
        })
    };
    commands::compiles(execs).filter_map(of).collect()
}

/// Chooses how flags get to the compiles of the packages that `is_tuned`, and marks those that they
/// must not or cannot get to. `None` if a delta can change nothing for them.
pub(super) fn tuning(
    compiles: &mut [Compile],
    is_tuned: impl Fn(&str) -> bool,
    rustc: &Compiler,
    context: &Context,
) -> Option<CTuning> {
    let wanted = compiles.iter().filter(|compile| is_tuned(&compile.package));
    let hold = Hold::below(wanted.filter_map(|it| level(&it.flags).map(String::from)));
    for compile in compiles.iter_mut() {
        compile.untuned = if hold.covers(&compile.flags) {
            Some(format!("held at {}", level(&compile.flags).unwrap_or("-O0")))
        } else if rustc.architecture() != "x86_64" {
            // There products are fused by default, and differently at each level.
            Some("compiled by a build script".into())
        } else {
            compile.own_choice().map(|flag| format!("compiled with {flag}"))
        };
    }
    let route = if compiles.iter().all(|it| it.reads_variable && it.untuned.is_none()) {
        CRoute::Variables
    } else {
        for compile in compiles.iter_mut().filter(|compile| compile.name.is_none()) {
            compile.untuned.get_or_insert("its build script names the compiler's folder".into());
        }
        let reached =
            compiles.iter().filter(|it| it.untuned.is_none() || it.own_choice().is_some());
        CRoute::Path {
            names: reached.filter_map(|it| it.name.clone()).collect(),
            hold: hold.clone(),
        }
    };
    let reached =
        Vec::from_iter(compiles.iter().filter(|it| it.untuned.is_none() && is_tuned(&it.package)));
    let compiler = only_compiler(&reached).map(|(compiler, names)| {
        let counting = c_profile::counting(&compiler, rustc, &context.supervisor);
        Box::new(CCompiler { compiler, names, hold: hold.clone(), counting })
    });
    let optimised = compiles.iter().filter(|it| is_tuned(&it.package) && !hold.covers(&it.flags));
    let levels =
        optimised.clone().filter_map(|it| Some((it.unit.clone(), level(&it.flags)?.into())));
    let own_choices = optimised.filter(|it| it.own_choice().is_some() && it.name.is_some());
    let own_choices = BTreeSet::from_iter(own_choices.map(|it| it.unit.clone()));
    (!reached.is_empty() || !own_choices.is_empty()).then(|| CTuning {
        route,
        native_has_avx2: has_avx2(),
        compiler,
        levels: levels.collect(),
        own_choices,
        is_all_left_alone: reached.is_empty(),
    })
}

/// The compiler of all these compiles and its names, if they have just one and find it on `PATH`.
fn only_compiler(compiles: &[&Compile]) -> Option<(Compiler, BTreeSet<String>)> {
    let names = compiles.iter().map(|it| it.name.clone()).collect::<Option<_>>()?;
    let mut compilers = compiles.iter().filter_map(|it| Some(&it.compilation.as_ref()?.compiler));
    let first = compilers.next()?;
    compilers
        .all(|it| it.is_like(first) && it.version == first.version)
        .then(|| (first.clone(), names))
}

fn has_avx2() -> bool {
    #[cfg(target_arch = "x86_64")]
    return is_x86_feature_detected!("avx2") && is_x86_feature_detected!("bmi2");
    #[cfg(not(target_arch = "x86_64"))]
    false
}
