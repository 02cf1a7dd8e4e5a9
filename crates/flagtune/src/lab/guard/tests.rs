//! Builds numeric programs all over the safe space, and compares every bit that they print.
//!
//! No output check has a part in this, so it shows what happens on inputs that no workload has.
//! `POINTS=100 cargo test -p flagtune --lib guard -- --nocapture` takes every lever, every known
//! edit of the passes, and that many random points.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::process::Command;

use flagtune_search::{Domain, Point};
use flagtune_testkit::{clang, installed, skip};
use flagtune_toolchain::{repertoire, why_no_profiles};
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

use super::*;
use crate::axes::Axes;
use crate::config::{Config, Options};
use crate::lab::command_log::CommandLog;
use crate::recipe::Recipe;
use crate::space::TuningSpace;
use crate::space::discover;

const C: &str = "'*.c'";

/// The files that were left alone in every build, and in at least one.
#[derive(Default)]
struct Held {
    always: Vec<String>,
    ever: BTreeSet<String>,
}

fn sweep(compiler: &str, sources: &str, flags: &str) -> Held {
    sweep_without_openmp(compiler, sources, &format!("{flags} -fopenmp-simd"))
}

fn sweep_without_openmp(compiler: &str, sources: &str, flags: &str) -> Held {
    let options = format!(
        "sources = [{sources}]\ncompiler = '{compiler}'\nflags = '{flags} -lm'\n\
         objective = 'time'\nversus = 'size'"
    );
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/numeric");
    let config = Config::new(Options::from_toml(&options).unwrap(), &folder).unwrap();
    let held = Lab::with_temporary(&config, |lab| {
        let space = TuningSpace::new(discover(&lab)?, &config)?;
        let expected = output(&lab.baseline);
        let always = lab.held_files()?.into_iter().map(|(file, _)| file).collect();
        let (mut held, mut builds) = (Held { always, ..Held::default() }, BTreeSet::new());
        for variant in variants(&lab, &space) {
            let delta = variant.delta.clone();
            let candidate = match lab.build(variant) {
                Ok(candidate) => candidate,
                Err(stop) => {
                    println!("{compiler} {}: {stop:?}", delta.flags.join(" "));
                    continue;
                }
            };
            let printed = output(&candidate);
            let differing = expected.lines().zip(printed.lines()).find(|(old, new)| old != new);
            assert!(printed == expected, "{differing:?} with {compiler} {flags} and {delta:?}");
            builds.insert(candidate.key);
            held.ever.extend(candidate.variant.delta.held);
        }
        println!("{compiler} {flags}: {} builds agree; held: {:?}", builds.len(), held.ever);
        let is_all_held = lab.facts().is_some_and(|it| it.units.len() == held.always.len());
        assert!(builds.len() > 1 || is_all_held, "nothing was tuned");
        Ok(held)
    });
    held.unwrap()
}

fn output(candidate: &Candidate) -> String {
    let (_, program) = candidate.built.as_ref().unwrap().files().next().unwrap();
    let ran = Command::new(program).output().unwrap();
    assert!(ran.status.success() && !ran.stdout.is_empty());
    String::from_utf8(ran.stdout).unwrap()
}

fn variants(lab: &Lab, space: &TuningSpace) -> Vec<Variant> {
    let broad = std::env::var("POINTS").ok().map(|count| count.parse::<usize>().unwrap());
    let (axes, menu) = (Axes::of(&space.axes, None).unwrap(), space.menu(0, &lab.config).unwrap());
    let delta =
        |settings| Recipe::from_iter(axes.steps(&axes.space().with(&Point::default(), settings)));
    let at = |settings: Vec<_>| space.variant(&delta(settings));
    let first = &menu.levers[0].settings;
    let is_quick =
        |name: &str| ["level", "more inlining", "peeling"].iter().any(|it| name.contains(it));
    let levers = menu.levers[1..].iter().filter(|lever| broad.is_some() || is_quick(&lever.name));
    let levers = levers.take(broad.map_or(4, |_| usize::MAX));
    let mut variants =
        vec![at(first.clone()), space.variant(&delta(first.clone()).with(&menu.big_steps))];
    variants.extend(levers.map(|lever| at([first.clone(), lever.settings.clone()].concat())));

    let mut random = SmallRng::seed_from_u64(1);
    for _ in 0..broad.unwrap_or(2) {
        let dimensions = axes.space().dimensions().iter().enumerate();
        let settings = dimensions.filter_map(|(index, dimension)| {
            let value = match dimension.domain {
                Domain::Choice { count } => random.random_range(0..count) as f64,
                Domain::Integer { low, high, .. } => random.random_range(low..=high) as f64,
                Domain::Real { .. } => unreachable!("no option takes a fraction"),
            };
            let is_major = ["level", "target"].contains(&dimension.group.as_str());
            (is_major || random.random_bool(0.2)).then_some((index, value))
        });
        variants.push(at(settings.collect()));
    }

    let safe = repertoire().only(|_, pass| pass.experimental.is_none());
    let edits = safe.speed.gains.keys().chain(safe.size.gains.keys());
    let (edits, baseline) = (Vec::from_iter(edits.cloned()), &lab.baseline.variant);
    let units = lab.facts().into_iter().flat_map(|facts| &facts.units);
    let orderable: Vec<_> = units
        .filter_map(|it| Some((&it.source, lab.orderable(baseline, &it.source).ok()?)))
        .collect();
    for edits in edits.chunks(if broad.is_some() { 1 } else { edits.len() }) {
        for (file, source) in &orderable {
            let mut variant = baseline.clone();
            variant.delta.passes.insert(file.to_string(), source.passes(edits));
            variants.push(variant);
        }
    }
    variants
}

#[test]
fn gcc_gives_c_the_same_bits() {
    if installed(&["gcc"]) {
        let held = sweep("gcc", C, "-O2 -std=c11");
        assert_eq!(held.always, ["constants.c", "lanes.c", "loosened.c"]);
        assert!(!held.ever.contains("plain.c"));
        // GCC 16 gives a vectorised `fma` the place of its assignment, so it looks like a new one.
        let version = Command::new("gcc").arg("-dumpversion").output().unwrap().stdout;
        assert!(!held.ever.contains("fused.c") || version.starts_with(b"16"));
    }
}

#[test]
fn clang_gives_c_the_same_bits() {
    let Some(clang) = clang() else { return };
    let held = sweep(&clang, C, "-O3");
    if cfg!(target_arch = "x86_64") {
        assert_eq!(held.always, ["constants.c", "hinted.c", "lanes.c", "loosened.c"]);
        assert!(!held.ever.contains("plain.c"));
    }
}

#[test]
fn the_standard_librarys_complex_numbers_do_not_keep_cxx_from_being_tuned() {
    if installed(&["g++"]) {
        assert!(
            sweep("gcc", "'templates.cpp'", "-O2").always.is_empty()
                || !cfg!(target_arch = "x86_64")
        );
    }
}

#[test]
fn gfortran_gives_the_same_bits() {
    if installed(&["gfortran"]) {
        let held = sweep("gfortran", "'*.f90'", "-O2");
        assert!(held.always.contains(&"lanes.f90".into()) && held.ever.contains("powers.f90"));
        let has_vectors = |file: &str| ["lanes.f90", "ragged.f90", "tables.f90"].contains(&file);
        assert!(!cfg!(target_arch = "x86_64") || held.always.iter().all(|it| has_vectors(it)));
        // Here the files with vector maths are tuned too.
        sweep_without_openmp("gfortran", "'*.f90'", "-O2");
    }
}

#[test]
fn fortran_with_vector_maths_is_tuned_while_each_call_keeps_its_function() {
    if !installed(&["gfortran"]) {
        return;
    }
    // Nothing in the code tells which of this statement's calls is which.
    let shared_place = "x = exp(x) + exp(z)";
    // `-O3` writes out the loop over four elements as scalar calls.
    let short_loop =
        "do k = 1, 99\ncall random_number(x)\nprint *, sum(exp(x)) - sum(exp(x(1:4)))\nend do";
    for (statement, flag, has_profile, is_held) in [
        ("x = exp(x)", "-O3", false, false),
        ("x = exp(x)", "-O3", true, true),
        ("x = exp(x)", "-fno-tree-vectorize", false, true),
        (shared_place, "-O3", false, true),
        (short_loop, "-O3", false, true),
    ] {
        let program = format!("real(8) :: x(1024), z\nread *, x, z\n{statement}\nprint *, x\nend");
        with_sources(&[("a.f90", &program)], "-O2", |lab| {
            if lab.freedoms(None).unwrap().whole_vectors.is_empty() {
                return skip("it needs gfortran 12 to 14 and glibc's vector functions, on x86-64");
            }
            let mut variant = lab.baseline.variant.clone();
            variant
                .delta
                .flags
                .extend([flag, "-march=x86-64-v3", NO_CONTRACTION].map(String::from));
            variant.delta.pgo = has_profile;
            let was_held = match has_profile {
                true => !lab.restrain(variant).unwrap().delta.held.is_empty(),
                false => match lab.build(variant) {
                    Ok(candidate) => candidate.key == lab.baseline.key,
                    Err(Stop::Rejected(rejection, _)) if rejection.cause == Cause::Rounding => true,
                    Err(stop) => panic!("{stop:?}"),
                },
            };
            assert_eq!(was_held, is_held, "{statement} with {flag}");
        });
    }
}

#[test]
#[ignore = "it takes minutes"]
fn other_languages_and_baselines_give_the_same_bits() {
    let Some(clang) = clang().filter(|_| installed(&["g++", "gfortran"])) else { return };
    for flags in ["-O1", "-O3", "-Os"] {
        sweep("gfortran", "'*.f90'", flags);
    }
    for flags in ["-O1", "-O2", "-O3", "-Os", "-O2 -march=native", "-O2 -ffast-math"] {
        for compiler in ["gcc", &clang] {
            sweep(compiler, C, flags);
            if !flags.contains("native") && !flags.contains("fast") {
                sweep(compiler, "'templates.cpp'", flags);
            }
        }
    }
}

/// Lends `work` the lab of some sources that GCC builds.
fn with_sources(files: &[(&str, &str)], flags: &str, work: impl FnOnce(&Lab)) {
    let folder = flagtune_testkit::folder(files);
    let sources = Vec::from_iter(files.iter().map(|it| it.0).filter(|it| !it.ends_with(".h")));
    let options = format!(
        "sources = {sources:?}\ncompiler = 'gcc'\nflags = '{flags}'\nobjective = 'time'\nversus = 'size'"
    );
    let config = Config::new(Options::from_toml(&options).unwrap(), folder.path()).unwrap();
    Lab::with_temporary(&config, |lab| {
        work(&lab);
        Ok(())
    })
    .unwrap();
}

#[test]
fn a_patch_goes_with_flags_unless_it_loses_a_check() {
    if clang().is_none() || !installed(&["gcc"]) {
        return;
    }
    let source = "#include <stdio.h>\n#include <string.h>\nint a[99], b[99]; char line[16];
        void fill(int n) {
            for (int i = 0; i < n; i++) a[i] = i;
            for (int i = 0; i < n; i++) b[i] += a[i];
        }
        int main(int n, char **v) {
            if (n > 1) strcpy(line, v[1]);
            fill(n + 8), printf(\"%d\", b[5]);
        }\n";
    with_sources(&[("a.c", source)], "-O2 -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2", |lab| {
        let file = String::from("a.c");
        let [first, second] =
            ["a[i] = i;", "b[i] += a[i];"].map(|it| format!("for (int i = 0; i < n; i++) {it}"));
        let fused = source
            .replace(&second, "")
            .replace(&first, "for (int i = 0; i < n; i++) b[i] += a[i] = i;");
        assert_ne!(fused, source);
        let fusion = String::from_utf8(flagtune_loops::unified_diff(
            &file,
            source.as_bytes(),
            fused.as_bytes(),
            3,
        ))
        .unwrap();
        let mut variant = lab.baseline.variant.clone();
        variant.delta.flags.push("-funroll-loops".into());
        let unpatched = lab.build(variant.clone()).unwrap();
        variant.delta.patches.insert(file.clone(), fusion);
        let fused = lab.build(variant.clone()).unwrap();
        assert!(fused.variant == variant && fused.key != unpatched.key);
        assert_eq!(output(&fused), "5");

        let unchecked =
            "--- a/a.c\n+++ b/a.c\n@@ -1 +1,2 @@\n+#undef _FORTIFY_SOURCE\n #include <stdio.h>\n";
        variant.delta.patches.insert(file, unchecked.into());
        let Err(Stop::Rejected(rejection, _)) = lab.build(variant) else { panic!("not rejected") };
        assert_eq!(rejection.cause, Cause::Dropped);
    });
}

#[test]
fn the_other_family_is_found_and_is_offered_only_if_it_can_stand_in() {
    if clang().is_none() || !installed(&["gcc"]) {
        return;
    }
    for (flags, refusal) in [("", None), ("-fopenmp", Some("runtime")), ("-Ofast", Some("round"))] {
        with_sources(&[("a.c", "int main(int n, char **v) { return n * 0.3; }")], flags, |lab| {
            match (&crate::lab::compilers::other_compilers(lab)[0], refusal) {
                (Ok(other), None) => assert_eq!(other.family, flagtune_toolchain::Family::Clang),
                (Err(why), Some(word)) => assert!(why.starts_with("clang") && why.contains(word)),
                unexpected => panic!("{flags}: {unexpected:?}"),
            }
        });
    }
}

/// Lends `work` a program in which LTO makes the exponent 2 in one copy of `call`, and finds that
/// the other copy never runs.
fn with_power(call: &str, more: &str, work: impl FnOnce(&Lab)) {
    let library = format!(
        "#include <math.h>\nint puts(const char *);
        static inline double power(double x, double y) {{ return {call}(x, y); }}
        double either(int first, double x, double y) {{
            if (first) return power(x, y) + puts(\"a\");
            return power(y, x) * 3;
        }}\n{more}"
    );
    let main = "int printf(const char *, ...); double either(int, double, double);
        int unused(int n) { return n * n; }
        int main(int n, char **v) { printf(\"%a\", either(1, n * 0.3, 2)); }";
    with_sources(&[("power.c", &library), ("main.c", main)], "-O2 -lm", work);
}

fn with_lto(lab: &Lab, flags: &[&str]) -> Variant {
    let mut variant = lab.baseline.variant.clone();
    variant.delta.flags.extend(["-O3", "-flto"].iter().chain(flags).map(ToString::to_string));
    variant
}

fn lto_links(lab: &Lab) -> usize {
    let log = fs::read_to_string(CommandLog::path(&lab.home)).unwrap();
    log.lines()
        .filter(|it| it.contains("-O3 -flto") && it.contains("power.o "))
        .filter(|it| !it.contains(" -c "))
        .count()
}

#[test]
fn a_maths_call_with_several_copies_is_sealed_beforehand_and_the_link_is_made_once() {
    if clang().is_none() || !installed(&["gcc"]) {
        return;
    }
    with_power("pow", "", |lab| {
        let clang = crate::lab::compilers::other_compilers(lab).remove(0).unwrap();
        let can_profile = why_no_profiles(&clang, &lab.supervisor).is_none();
        let compilers = [None].into_iter().chain(can_profile.then_some(Some(clang)));
        for (index, compiler) in compilers.enumerate() {
            // Not every Clang has a plug-in for GNU ld.
            let linker = compiler.as_ref().map(|_| "-fuse-ld=lld");
            let mut variant = with_lto(lab, linker.as_slice());
            (variant.delta.compiler, variant.delta.pgo) = (compiler, true);
            let candidate = lab.build(variant).unwrap();
            let delta = &candidate.variant.delta;
            assert!(delta.held.is_empty() && delta.files["power.c"] == ["-fno-builtin-pow"]);
            assert!(!delta.flags.contains(&"-g1".into()));
            let (_, program) = candidate.built.as_ref().unwrap().files().next().unwrap();
            let imported = flagtune_measure::undefined_symbols(program).unwrap();
            assert!(imported.iter().any(|name| name.starts_with("pow")), "{imported:?}");
            assert_eq!(lto_links(lab), index + 1);
        }
    });
}

#[test]
fn a_file_that_cannot_be_sealed_is_held_and_later_deltas_do_not_pay_for_that_again() {
    if !installed(&["gcc"]) {
        return;
    }
    let worked_out = "double root(void) { return pow(2.25, 0.5); }";
    for (call, more) in [("__builtin_pow", ""), ("pow", worked_out)] {
        with_power(call, more, |lab| {
            for (flags, links) in [(&[][..], 2), (&["-funroll-loops"], 3)] {
                let delta = lab.build(with_lto(lab, flags)).unwrap().variant.delta;
                assert_eq!(Vec::from_iter(delta.held), ["power.c"], "{call} {more}");
                assert_eq!(lto_links(lab), links, "{call} {more}");
            }
        });
    }
}
