//! Spells `native` as a named processor, so that the answer means the same on every machine, and
//! finds the standard levels that may stand in for it.

use std::collections::{BTreeMap, BTreeSet};
use std::slice;
use std::sync::LazyLock;

use flagtune_measure::Supervisor;
use serde::Deserialize;

use super::probe::Prober;
use super::{CatalogueError, spelling};
use crate::compiler::macros;
use crate::{Compiler, Family};

/// This machine's instruction set, as one compiler sees it.
#[derive(Debug)]
pub(super) struct Native {
    /// The compiler's name for the processor.
    pub cpu: String,
    /// That name, and corrections for the features that a virtual machine hides or the name lacks.
    pub flags: Vec<String>,
    /// Present if it has fused multiply-add and the baseline does not.
    pub unfused: Option<Unfused>,
}

/// The same instruction set, less fused multiply-add.
#[derive(Debug)]
pub(super) struct Unfused {
    pub flags: Vec<String>,
    /// AVX-512 cannot be had without it.
    pub loses_vectors: bool,
}

#[derive(Deserialize)]
struct Processors {
    never_generated: BTreeSet<String>,
    /// The macro of each extension.
    aarch64: BTreeMap<String, String>,
}

static PROCESSORS: LazyLock<Processors> = LazyLock::new(|| {
    toml::from_str(include_str!("../../data/cpu.toml")).expect("the data files are well formed")
});

type Features = BTreeSet<String>;

/// The features that bring fused multiply-add on x86. Elsewhere it is part of the base set.
const FUSED: [&str; 3] = ["fma", "fma4", "avx512f"];

/// The levels of the x86-64 psABI, lowest first.
const LEVELS: [&str; 3] = ["x86-64-v2", "x86-64-v3", "x86-64-v4"];

/// The flags of each standard level that may replace the `chosen` instruction set, lowest first.
///
/// A level has nothing that this machine or `chosen` lacks, and adds to all that the `baseline`'s
/// flags give. It treats fused multiply-add as `chosen` does. There are none on other
/// architectures, or with a compiler that does not know them.
pub fn standard_levels(
    compiler: &Compiler,
    baseline: &[String],
    chosen: &[String],
    supervisor: &Supervisor,
) -> Result<Vec<Vec<String>>, CatalogueError> {
    let (prober, chosen) = (Prober::new(compiler, supervisor, None), spelling::flags(chosen));
    let option = if compiler.family == Family::Rustc { "-Ctarget-cpu" } else { "-march" };
    let named = |cpu: &str| vec![format!("{option}={cpu}")];
    let Some((_, vocabulary)) = expand(&prober, option, &named("native"))? else {
        return Ok(Vec::new());
    };
    let target = Target { prober: &prober, vocabulary };
    let features = |flags: &[String]| target.features(flags).map(Option::unwrap_or_default);
    let (machine, ceiling) = (features(&named("native"))?, features(&chosen)?);
    let mut floor = features(&[])?;
    let baseline = BTreeSet::from_iter(spelling::flags(baseline));
    for flag in baseline.into_iter().filter(|flag| spelling::split(flag).0 == option) {
        floor.extend(features(&[flag])?);
    }

    let mut levels = Vec::new();
    for mut flags in LEVELS.map(named) {
        let mut level = features(&flags)?;
        if !level.is_subset(&machine) || !level.is_superset(&floor) || level == floor {
            continue;
        }
        if level.contains("fma") && ceiling.contains("fma") {
            flags.extend(chosen.iter().filter(|flag| !is_for_the_target(flag)).cloned());
        } else if level.remove("fma") {
            flags.push(target.switch("fma", false));
        }
        if level.is_subset(&ceiling) {
            levels.push(spelling::words(flags));
        }
    }
    Ok(levels)
}

/// Whether a flag names a processor or a feature. The others of an instruction set keep the compiler
/// from fusing.
fn is_for_the_target(flag: &str) -> bool {
    flag.starts_with("-Ctarget-") || flag.starts_with("-m") && !flag.starts_with("-mllvm")
}

/// What `wanted` (such as `-march=native`) comes to, less any feature that the level or processor `cap`
/// lacks. `None` if the compiler cannot say.
pub(super) fn resolve(
    prober: &Prober,
    baseline: &[String],
    wanted: &[String],
    cap: Option<&str>,
) -> Result<Option<Native>, CatalogueError> {
    let option = spelling::split(&wanted[0]).0;
    let Some((cpu, vocabulary)) = expand(prober, option, wanted)? else { return Ok(None) };
    let target = Target { prober, vocabulary };
    let Some(mut features) = target.features(wanted)? else { return Ok(None) };
    let processor = match cap {
        // `-mcpu` takes only processors, and no version of the architecture.
        Some(cap) if option == "-mcpu" && cap.starts_with("armv") => format!("-march={cap}"),
        _ => format!("{option}={}", cap.unwrap_or(&cpu)),
    };
    if let Some(cap) = cap {
        let unknown = || CatalogueError::Target {
            command: prober.compiler.command.clone(),
            target: cap.into(),
        };
        let allowed = target.features(slice::from_ref(&processor))?.ok_or_else(unknown)?;
        features.retain(|name| allowed.contains(name));
    }
    let Some(flags) = target.correct(processor, &features)? else { return Ok(None) };
    let is_fused = |features: &Features| FUSED.iter().any(|name| features.contains(*name));
    let mut unfused = None;
    if is_fused(&features) && !target.features(baseline)?.is_some_and(|base| is_fused(&base)) {
        let mut flags = flags.clone();
        let mut left = features.clone();
        for name in FUSED {
            if left.contains(name) {
                flags.push(target.switch(name, false));
                left = target.features(&flags)?.unwrap_or_default();
            }
        }
        unfused = Some(Unfused { flags, loses_vectors: features.contains("avx512f") });
    }
    // On AArch64, GCC's answer has the extensions after the name, where `-mtune` takes none.
    let cpu = cpu.split('+').next().unwrap_or_default().into();
    Ok(Some(Native { cpu, flags, unfused }))
}

/// The processor's name, and the names of the features that the driver switches with it.
fn expand(
    prober: &Prober,
    option: &str,
    wanted: &[String],
) -> Result<Option<(String, Features)>, CatalogueError> {
    let family = prober.compiler.family;
    if family == Family::Rustc {
        let listing = prober.ask(&["--print=target-cpus".into()])?.stdout;
        let current = listing.split_once("(currently ").and_then(|(_, rest)| rest.split_once(')'));
        return Ok(current.map(|(cpu, _)| (cpu.into(), Features::new())));
    }
    let log = prober.ask(&[wanted, &spelling::parse("-### -c -x c /dev/null")].concat())?.stderr;
    let command = log.lines().find(|line| line.starts_with(' ') && line.contains("cc1"));
    let words = command.and_then(shlex::split).unwrap_or_default();
    let after = |name: &'static str| words.windows(2).filter(move |w| w[0] == name).map(|w| &*w[1]);
    let (cpu, features): (_, Vec<_>) = if family == Family::Clang {
        (after("-target-cpu").next(), after("-target-feature").filter_map(|f| f.get(1..)).collect())
    } else {
        let switches = words.iter().filter_map(|word| word.strip_prefix("-m"));
        (
            words.iter().find_map(|word| word.strip_prefix(option)?.strip_prefix('=')),
            switches.map(|name| name.trim_start_matches("no-")).collect(),
        )
    };
    let cpu = cpu.filter(|cpu| *cpu != "native");
    Ok(cpu.map(|cpu| (cpu.into(), features.into_iter().map(String::from).collect())))
}

struct Target<'a> {
    prober: &'a Prober<'a>,
    vocabulary: Features,
}

impl Target<'_> {
    /// The features that these flags turn on, among those that can change generated code.
    fn features(&self, flags: &[String]) -> Result<Option<Features>, CatalogueError> {
        let is_rustc = self.prober.compiler.family == Family::Rustc;
        let question =
            spelling::parse(if is_rustc { "--print=cfg" } else { "-dM -E -x c /dev/null" });
        let reply = self.prober.ask(&[flags, &question].concat())?;
        let mut features: Features = if is_rustc {
            let values =
                reply.stdout.lines().filter_map(|line| line.strip_prefix("target_feature="));
            values.map(|value| value.trim_matches('"').into()).collect()
        } else {
            let defined = macros(&reply.stdout);
            let on = self.macros().into_iter().filter(|(_, name)| defined.contains_key(&**name));
            on.map(|(feature, _)| feature).collect()
        };
        features.retain(|name| !PROCESSORS.never_generated.contains(name));
        // rustc only warns of a processor that it does not know.
        let is_known = reply.succeeded && !reply.stderr.contains("not a recognized processor");
        Ok(is_known.then_some(features))
    }

    /// Each feature, and the macro that GCC or Clang defines when it is on.
    fn macros(&self) -> BTreeMap<String, String> {
        if self.takes_modifiers() {
            return PROCESSORS.aarch64.clone();
        }
        let macro_of = |name: &str| format!("__{}__", name.to_uppercase().replace(['.', '-'], "_"));
        self.vocabulary.iter().map(|name| (name.clone(), macro_of(name))).collect()
    }

    /// Whether features are switched after the processor's name, as in `-mcpu=neoverse-v1+nosve`.
    fn takes_modifiers(&self) -> bool {
        let compiler = self.prober.compiler;
        compiler.architecture() == "aarch64" && compiler.family != Family::Rustc
    }

    /// Adds switches to a processor until they give exactly the wanted features. `None` if they never do.
    ///
    /// One switch at a time, since each implies others: the shortest name to turn off (`avx512f`)
    /// is the one that the rest depend on, and the longest to turn on depends on the rest.
    fn correct(
        &self,
        processor: String,
        wanted: &Features,
    ) -> Result<Option<Vec<String>>, CatalogueError> {
        let mut parts = vec![processor];
        loop {
            let flags = if self.takes_modifiers() { vec![parts.concat()] } else { parts.clone() };
            let Some(found) = self.features(&flags)? else { return Ok(None) };
            let surplus = found.difference(wanted).min_by_key(|name| name.len());
            let missing = wanted.difference(&found).max_by_key(|name| name.len());
            let switch = match (surplus, missing) {
                (Some(name), _) => self.switch(name, false),
                (None, Some(name)) => self.switch(name, true),
                (None, None) => return Ok(Some(flags)),
            };
            if parts.contains(&switch) {
                return Ok(None);
            }
            parts.push(switch);
        }
    }

    fn switch(&self, feature: &str, on: bool) -> String {
        match (self.prober.compiler.family, on) {
            (Family::Rustc, true) => format!("-Ctarget-feature=+{feature}"),
            (Family::Rustc, false) => format!("-Ctarget-feature=-{feature}"),
            (_, true) if self.takes_modifiers() => format!("+{feature}"),
            (_, false) if self.takes_modifiers() => format!("+no{feature}"),
            (_, true) => format!("-m{feature}"),
            (_, false) => format!("-mno-{feature}"),
        }
    }
}

#[cfg(all(test, target_arch = "x86_64"))]
mod tests {
    use super::*;

    /// Resolves flags that stand in for `native` on another machine.
    fn resolved(command: &str, wanted: &str) -> Native {
        let supervisor = Supervisor::new(2).unwrap();
        let compiler = Compiler::detect(command, &supervisor).unwrap();
        resolve(&Prober::new(&compiler, &supervisor, None), &[], &spelling::parse(wanted), None)
            .unwrap()
            .unwrap()
    }

    #[test]
    fn hidden_features_are_turned_off_in_few_words() {
        for command in ["cc".into()].into_iter().chain(flagtune_testkit::clang()) {
            let wanted =
                "-march=skylake-avx512 -mno-avx512vl -mno-avx512bw -mno-avx512f -mno-pku -msha";
            let native = resolved(&command, wanted);
            assert_eq!(native.flags, ["-march=skylake-avx512", "-mno-avx512f", "-msha"]);
        }
    }

    #[test]
    fn an_aarch64_processor_is_named_without_the_extensions_that_are_hidden() {
        let Some(clang) = flagtune_testkit::clang() else { return };
        let folder = tempfile::tempdir().unwrap();
        // Clang takes its target from the name that it is called by.
        let cross = folder.path().join("aarch64-linux-gnu-clang");
        std::os::unix::fs::symlink(which::which(clang).unwrap(), &cross).unwrap();
        let gcc = Some("aarch64-linux-gnu-gcc").filter(|gcc| flagtune_testkit::installed(&[gcc]));
        for command in cross.to_str().into_iter().chain(gcc) {
            for (cpu, extensions) in
                [("neoverse-v1", "+nosve"), ("neoverse-n2", "+nosve"), ("cortex-a72", "+lse")]
            {
                let wanted = format!("-mcpu={cpu}{extensions}");
                let native = resolved(command, &wanted);
                assert_eq!((&*native.cpu, native.flags), (cpu, vec![wanted]), "{command}");
            }
        }
    }

    #[test]
    fn rustc_takes_a_cap_that_it_knows() {
        let supervisor = Supervisor::new(2).unwrap();
        let compiler = Compiler::detect("rustc", &supervisor).unwrap();
        let (prober, wanted) =
            (Prober::new(&compiler, &supervisor, None), ["-Ctarget-cpu=haswell".into()]);
        let capped = |cap| resolve(&prober, &[], &wanted, Some(cap)).map(|it| it.unwrap().flags);
        assert_eq!(capped("x86-64-v2").unwrap(), ["-Ctarget-cpu=x86-64-v2"]);
        assert!(matches!(capped("v2"), Err(CatalogueError::Target { .. })));
    }

    fn levels(command: &str, baseline: &str, chosen: &str) -> Vec<String> {
        let supervisor = Supervisor::new(2).unwrap();
        let compiler = Compiler::detect(command, &supervisor).unwrap();
        let [baseline, chosen] = [baseline, chosen].map(spelling::parse);
        let levels = standard_levels(&compiler, &baseline, &chosen, &supervisor).unwrap();
        levels.iter().map(|flags| flags.join(" ")).collect()
    }

    #[test]
    fn levels_lie_between_the_baseline_and_the_machine_and_fuse_no_more_than_the_choice() {
        if !is_x86_feature_detected!("avx2") {
            return flagtune_testkit::skip("this processor lacks AVX2");
        }
        let (v2, v3) = ("-march=x86-64-v2", "-march=x86-64-v3");
        for cc in ["cc".into()].into_iter().chain(flagtune_testkit::clang()) {
            assert_eq!(levels(&cc, "-O2", "-march=haswell"), [v2, v3]);
            assert_eq!(levels(&cc, "", "-march=sandybridge"), [v2]);
            assert_eq!(levels(&cc, v2, "-march=haswell -mno-fma"), [format!("{v3} -mno-fma")]);
            assert_eq!(levels(&cc, "-march=haswell", "-march=skylake"), [""; 0]);
            let wide = levels(&cc, "", "-march=skylake-avx512 -msha -ffp-contract=off");
            assert_eq!(wide[..2], [v2.into(), format!("{v3} -ffp-contract=off")]);
            assert_eq!(wide.len() == 3, is_x86_feature_detected!("avx512vl"));
        }
        assert_eq!(
            levels("rustc", "", "-Ctarget-cpu=haswell -Ctarget-feature=-fma"),
            ["-Ctarget-cpu=x86-64-v2", "-Ctarget-cpu=x86-64-v3 -Ctarget-feature=-fma"]
        );
    }

    #[test]
    fn giving_up_fused_multiply_add_gives_up_avx512() {
        if flagtune_testkit::installed(&["gcc"]) {
            let wanted = "-march=skylake-avx512 -mfma -mavx512f";
            let unfused = resolved("gcc", wanted).unfused.unwrap();
            assert_eq!(unfused.flags, ["-march=skylake-avx512", "-mno-fma", "-mno-avx512f"]);
            assert!(unfused.loses_vectors);
        }
    }
}
