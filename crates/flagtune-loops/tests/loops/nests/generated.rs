//! No rewrite changes a bit of what a random nest computes. Nothing but the proof stands in the way.

use std::collections::{BTreeMap, BTreeSet};
use std::env;

use flagtune_loops::{Assumptions, Change, Transformation, apply};
use flagtune_testkit::{clang, installed};
use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};

use super::random::Nests;
use crate::support::{Case, USUAL, driver};

const NESTS: usize = 100;

const SANITIZERS: &str = "-fsanitize=address,undefined -fno-sanitize-recover=all";

/// The transformations of each rewrite that was run.
fn try_program(seed: u64, has_sanitizers: bool) -> Option<Vec<BTreeSet<Transformation>>> {
    let (name, program) =
        (if seed % 4 < 2 { "nests.c" } else { "nests.cpp" }, Nests::program(seed, NESTS));
    let mut random = SmallRng::seed_from_u64(seed);
    // Clang fuses a product only within its own expression, so it may where GCC may not.
    let (compiler, flags) = match seed % 2 {
        0 => (driver(name).to_owned(), "-ffp-contract=off -fopenmp"),
        _ => (clang()?, "-march=native -ffp-contract=on"),
    };
    let level = if seed.is_multiple_of(5) { "-O2 -ftree-vectorize" } else { "-O0" };
    let flags = format!("-w {flags} {level}");
    let compiler = if name == "nests.c" { compiler } else { compiler.replace("clang", "clang++") };
    let assumptions =
        Assumptions { strict_aliasing: seed % 7 != 3, may_use_threads: seed % 8 == 2, ..USUAL };
    let case = Case::new(name, &program, assumptions).filter(|_| installed(&[&compiler]))?;

    let (mut changes, mut used) = (Vec::<Change>::new(), Vec::new());
    for nest in case.nests(assumptions, *[16, 32, 64].choose(&mut random)?, 3) {
        // Rewrites that do more are rarer, and have more to get wrong.
        let rewrite =
            nest.rewrites.choose_weighted(&mut random, |it| it.transformations.len().pow(2));
        let Ok(mut rewrite) = rewrite.cloned() else { continue };
        rewrite.sizes.iter_mut().for_each(|size| size.value = random.random_range(1..=8));
        if changes.iter().all(|it| !it.overlaps(&rewrite.change())) {
            changes.push(rewrite.change());
            used.push(rewrite.transformations);
        }
    }
    let patched = String::from_utf8(apply(&case.text, &changes)).unwrap();
    let before = case.output(program.as_bytes(), &compiler, &flags);
    let after = case.output(
        patched.as_bytes(),
        &compiler,
        &format!("{flags} {}", if has_sanitizers { SANITIZERS } else { "" }),
    );
    assert_eq!([before.lines().count(), after.lines().count()], [NESTS; 2]);
    for (number, (before, after)) in before.lines().zip(after.lines()).enumerate() {
        let show = |text: &str| text.split("static void nest").nth(number + 1).unwrap().to_owned();
        assert_eq!(before, after, "seed {seed}\n{}\n{}", show(&program), show(&patched));
    }
    Some(used)
}

#[test]
fn random_nests_keep_every_bit_under_every_transformation() {
    let Some(used) = (0..4).map(|seed| try_program(seed, seed == 1)).collect::<Option<Vec<_>>>()
    else {
        return;
    };
    let kinds = BTreeSet::from_iter(used.iter().flatten().flatten());
    assert!(used.iter().all(|it| it.len() >= NESTS / 2) && kinds.len() == 11, "{kinds:?}");
}

#[test]
#[ignore = "takes minutes; SEEDS=FIRST..END chooses the programs"]
fn many_more_random_nests_keep_every_bit_under_sanitizers() {
    let seeds = env::var("SEEDS").unwrap_or("4..204".into());
    let (first, end) = seeds.split_once("..").expect("SEEDS=FIRST..END");
    let (mut nests, mut rewrites, mut pairs) = (0, 0, BTreeMap::<_, usize>::new());
    for seed in first.parse().unwrap()..end.parse().unwrap() {
        let used = try_program(seed, true).expect("the compilers");
        (nests, rewrites) = (nests + NESTS, rewrites + used.len());
        for set in used {
            let all = set.iter().flat_map(|a| set.range(a..).map(move |b| (*a, *b)));
            all.for_each(|pair| *pairs.entry(pair).or_default() += 1);
        }
    }
    println!("{nests} nests, {rewrites} rewrites; with each transformation and pair: {pairs:?}");
}
