//! No patch changes the output of a random loop nest. Nothing but the proof stands in the way here.

use std::env;

use flagtune_loops::{Assumptions, Kind};

use super::random::Nests;
use crate::support::{Case, USUAL};

const NESTS: usize = 150;

/// How many nests were fused in the ordinary way, and how many by stages.
fn try_program(seed: u64, flags: &str) -> Option<[usize; 2]> {
    let name = if seed.is_multiple_of(2) { "nests.c" } else { "nests.cpp" };
    let program = Nests::program(seed, NESTS);
    let program = match name {
        "nests.c" => program,
        _ => program.replacen("int printf", "extern \"C\" int printf", 1),
    };
    let assumptions = Assumptions { strict_aliasing: seed % 4 != 3, ..USUAL };
    let case = Case::new(name, &program, assumptions)?;
    let [before, after] = case.outputs(flags);
    assert_eq!(before.lines().count(), NESTS);
    for (before, after) in before.lines().zip(after.lines()) {
        let nest = format!("static void {}", before.split(' ').next().unwrap());
        let show = |text: &str| -> String {
            let functions = text.split_inclusive("\n}\n");
            functions
                .filter(|it| ["(", "_"].iter().any(|next| it.contains(&(nest.clone() + next))))
                .collect()
        };
        assert_eq!(
            before,
            after,
            "seed {seed}\n{}\n{}",
            show(&program),
            show(&case.patched_text())
        );
    }
    let count = |kind| case.fusions().iter().filter(|fusion| fusion.kind == kind).count();
    Some([count(Kind::Adjacent), count(Kind::Staged)])
}

#[test]
fn random_nests_keep_their_output_and_many_of_them_fuse() {
    for seed in 0..4 {
        let Some([adjacent, staged]) = try_program(seed, "-w") else { return };
        println!("seed {seed}: {adjacent} adjacent, {staged} staged");
        assert!(adjacent >= NESTS / 6 && staged >= NESTS / 30, "{adjacent} and {staged}");
    }
}

#[test]
#[ignore = "takes minutes; SEEDS=FIRST..END chooses the programs"]
fn many_more_random_nests_keep_their_output_under_sanitizers() {
    let seeds = env::var("SEEDS").unwrap_or("4..104".into());
    let (first, end) = seeds.split_once("..").expect("SEEDS=FIRST..END");
    let flags = "-w -fsanitize=address,signed-integer-overflow -fno-sanitize-recover";
    let (mut nests, mut adjacent, mut staged) = (0, 0, 0);
    for seed in first.parse().unwrap()..end.parse().unwrap() {
        let fused = try_program(seed, flags).expect("Clang");
        (nests, adjacent, staged) = (nests + NESTS, adjacent + fused[0], staged + fused[1]);
    }
    println!("{nests} nests: {adjacent} adjacent and {staged} staged fusions");
}
