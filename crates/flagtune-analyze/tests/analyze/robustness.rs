//! Whatever a dump holds, reading and analysing it comes to an end.

use std::fmt::Write;
use std::sync::LazyLock;

use flagtune_analyze::graph::Operation;
use flagtune_analyze::{Remarks, Stage, features, find, loops, parse};
use flagtune_toolchain::Family;
use proptest::prelude::*;
use proptest::sample::Index;

use crate::compile::{Compiler, MACHINE};

/// Real functions, as text, from each compiler.
static FUNCTIONS: LazyLock<Vec<(Family, String)>> = LazyLock::new(|| {
    let dumps = Compiler::with_clang("gcc").map(|it| {
        (it.family, it.dump(Stage::Source, "a.c", include_str!("sources/advice.c"), &[]))
    });
    let functions = dumps.flat_map(|(family, dump)| {
        dump.split_inclusive("\n}\n").map(|text| (family, text.into())).collect::<Vec<_>>()
    });
    functions.filter(|(_, text): &(_, String)| text.ends_with("\n}\n")).collect()
});

proptest! {
    #![proptest_config(ProptestConfig { cases: 1000, ..flagtune_testkit::seeded() })]

    #[test]
    fn a_damaged_dump_still_gives_finite_features_and_well_nested_loops(
        chosen: Index,
        edits in prop::collection::vec((any::<Index>(), 0..12usize, r#"[\[\](){}<>,"%@*&=é \n0-9-]{0,3}|9223372036854775807"#), 1..12),
    ) {
        let (family, text) = chosen.get(&FUNCTIONS);
        let mut text: Vec<char> = text.chars().collect();
        for (at, length, replacement) in edits {
            let start = at.index(text.len());
            text.splice(start..text.len().min(start + length), replacement.chars());
        }
        for function in parse(*family, &String::from_iter(text)) {
            prop_assert!(features(&function).iter().all(|feature| feature.is_finite()));
            for (index, report) in loops(&function, &MACHINE, &Remarks::default()).iter().enumerate() {
                prop_assert!(report.parent.is_none_or(|parent| parent < index));
            }
        }
    }
}

#[test]
fn vectorised_code_is_understood_in_full() {
    for compiler in Compiler::with_clang("gcc") {
        let dump = compiler.dump(
            Stage::Optimized,
            "a.c",
            include_str!("sources/counts.c"),
            &["-O3", "-ffast-math", "-g"],
        );
        for function in parse(compiler.family, &dump) {
            let mut code = function.blocks.iter().flat_map(|block| &block.instructions);
            let unknown = code.find(|it| matches!(it.operation, Operation::Other));
            assert!(unknown.is_none(), "{} from {}: {unknown:?}", function.symbol, compiler.family);
        }
    }
}

#[test]
fn a_function_of_many_thousand_blocks_does_not_overflow_the_stack() {
    let mut dump = String::from("define void @f(i1 %again) {\nentry:\n  br label %b0\n");
    for block in 0..20_000 {
        writeln!(dump, "b{block}:\n  br i1 %again, label %b{block}, label %b{}", block + 1)
            .unwrap();
    }
    dump.push_str("b20000:\n  ret void\n}\n");
    assert_eq!(loops(&parse(Family::Clang, &dump)[0], &MACHINE, &Remarks::default()).len(), 20_000);
}

#[test]
fn a_symbol_finds_its_clone_or_its_copy_from_another_build() {
    let symbols = ["work.constprop.0", "worker", "_ZN1a1f17h0123456789abcdefE"];
    let dump =
        symbols.map(|symbol| format!("define void @{symbol}() {{\n  ret void\n}}\n")).concat();
    let functions = parse(Family::Rustc, &dump);
    let found = |symbol| find(&functions, symbol).map(|function| function.symbol.as_str());
    assert_eq!(found("work"), Some(symbols[0]));
    assert_eq!(found("_ZN1a1f17hfedcba9876543210E.llvm.7"), Some(symbols[2]));
    assert_eq!(found("wor"), None);
}
