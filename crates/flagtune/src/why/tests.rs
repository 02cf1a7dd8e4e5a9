//! Programs with a planted cause, each with the recipe that removes it.

use std::path::Path;

use flagtune_testkit::{installed, skip};

use super::*;
use crate::config::{Config, Options};
use crate::recipe::{Environment, Kind, Recipe, Step};
use crate::record::Gain;
use crate::saving::ReasonKind;

/// The savings of a recipe, which is taken to be three times as fast if the machine is idle.
fn savings_of(sources: &str, baseline: &str, flags: &str, recipe: Recipe) -> Vec<Saving> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../benchmarks/causes");
    let sources = Vec::from_iter(sources.split(' '));
    let config = format!("sources = {sources:?}\nflags = {baseline:?}\ncompiler = 'gcc'");
    let config = Config::new(Options::from_toml(&config).unwrap(), &folder).unwrap();
    let found = Lab::with_temporary(&config, |lab| {
        let mut variant = lab.baseline.variant.clone();
        variant.delta.flags.extend(flags.split_whitespace().map(String::from));
        variant.launcher = recipe.launcher();
        let gain = Gain { speedup: 3.0, interval: [3.0; 2] };
        savings(&lab, &Proof::estimated(recipe, variant, gain), true, Depth::Glance)
    });
    found.unwrap()
}

#[test]
#[cfg(target_arch = "x86_64")]
fn the_first_reason_is_the_planted_one() {
    if !is_x86_feature_detected!("avx2") {
        return skip("this processor lacks AVX2");
    }
    if !installed(&["gcc"]) {
        return;
    }
    let branching = "-O2 -fno-if-conversion -fno-if-conversion2 -fno-tree-loop-if-convert";
    for (sources, baseline, flags, reason) in [
        ("wide.c", "-O3", "-mavx2", "now takes 8 floats at a time, not 4"),
        ("division.c elsewhere.c", "-O2", "-flto", "no longer divides"),
        ("calls.c elsewhere.c", "-O2", "-flto", "`mix` is inlined into `main`"),
        ("bits.c", "-O2", "-mpopcnt", "`__popcountdi2` is no longer called"),
        ("guess.c", branching, "-fif-conversion", "now selects a value where it used to branch"),
    ] {
        let savings = savings_of(sources, baseline, flags, Recipe::default());
        assert!(savings[0].reasons[0].text.contains(reason), "{savings:#?}");
        assert!(savings.iter().any(|it| !it.lines.is_empty()), "{savings:#?}");
    }
}

#[test]
fn page_faults_are_counted() {
    if !installed(&["gcc"]) {
        return;
    }
    let tunables = "glibc.malloc.mmap_max=0:glibc.malloc.trim_threshold=1000000000";
    let kept = Environment::new(Kind::Memory, "kept", "kept", &[("GLIBC_TUNABLES", tunables)]);
    let savings = savings_of("faults.c", "-O2", "", Recipe::from_iter([Step::Environment(kept)]));
    let first = (&*savings[0].place, savings[0].reasons[0].kind);
    assert_eq!(first, ("the kernel", ReasonKind::PageFaults), "{savings:#?}");
}
