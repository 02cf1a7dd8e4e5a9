//! Each kind of advice is given where it applies, and withheld where it would be wrong.

use std::sync::LazyLock;

use flagtune_analyze::{Advice, Change};
use flagtune_toolchain::Family;

use crate::compile::{Compiler, Unit};

const SOURCE: &str = include_str!("sources/advice.c");
static UNITS: LazyLock<Vec<Unit>> = LazyLock::new(|| {
    Compiler::with_clang("gcc").map(|it| it.compile("advice.c", SOURCE, &["-O2"])).collect()
});

#[track_caller]
fn only_advice(unit: &Unit, function: &str) -> Advice {
    let mut advice: Vec<_> = unit.loops(function).into_iter().flat_map(|it| it.advice).collect();
    assert_eq!(advice.len(), 1, "{function} from {}: {advice:?}", unit.compiler);
    advice.remove(0)
}

#[track_caller]
fn assert_silent_on(functions: &[&str]) {
    for unit in &*UNITS {
        functions.iter().for_each(|function| unit.assert_advice(function, &[]));
    }
}

#[test]
fn a_walk_down_columns_is_told_to_interchange() {
    for unit in &*UNITS {
        let advice = only_advice(unit, "by_columns");
        assert_eq!(advice.location.line, unit.line("/* across */"));
        let outer = unit.line("/* outer */");
        assert!(advice.to_string().starts_with(&format!(
            "Each iteration jumps 4096 bytes in `wide`, where the loop at line {outer} "
        )));
        for function in ["product", "product_in_place"] {
            let Change::Interchange { array, stride, .. } = only_advice(unit, function).change
            else {
                panic!("{function}")
            };
            assert_eq!((array.as_deref(), stride), (Some("b"), None));
        }
        for function in ["by_planes", "square", "product_jki"] {
            unit.assert_advice(function, &["interchange"]);
        }
        assert!(only_advice(unit, "product").to_string().contains("keeps its order"));
    }
}

#[test]
fn many_separate_sums_are_told_to_run_side_by_side() {
    for unit in &*UNITS {
        unit.assert_advice("row_sums", &["jam"]);
    }
    assert_silent_on(&["grand_total"]);
}

#[test]
fn interchange_is_not_advised_where_it_gains_nothing_or_changes_the_result() {
    assert_silent_on(&["by_rows", "transpose", "few_rows"]);
    assert_silent_on(&["skewed", "triangle", "random_fill", "prefix_sums", "traced", "smears"]);
}

#[test]
fn two_sweeps_of_one_array_are_told_to_fuse() {
    for unit in &*UNITS {
        let advice = only_advice(unit, "two_sweeps");
        assert_eq!(advice.location.line, unit.line("/* first */"));
        let Change::Fuse { array, next, saved_bytes } = advice.change else { panic!("{advice}") };
        assert_eq!(
            (array.as_deref(), next.line, saved_bytes),
            (Some("v"), unit.line("/* second */"), 8)
        );
    }
}

#[test]
fn two_nests_over_one_array_are_told_to_fuse() {
    for unit in &*UNITS {
        let advice = only_advice(unit, "two_nests");
        assert_eq!(advice.location.line, unit.line("/* first nest */"));
        let Change::Fuse { next, .. } = advice.change else { panic!("{advice}") };
        assert_eq!(next.line, unit.line("/* second nest */"));
    }
}

#[test]
fn fusion_is_not_advised_where_it_gains_nothing_or_changes_the_result() {
    assert_silent_on(&["nothing_shared", "other_range", "optional", "column_sums"]);
    assert_silent_on(&["reads_ahead", "normalise", "normalise_through", "call_between"]);
}

#[test]
fn a_bound_is_hoisted_only_if_it_is_fetched_again_and_the_loop_leaves_it_alone() {
    for unit in &*UNITS {
        let advice = only_advice(unit, "reloads");
        assert_eq!(
            (advice.location.line, advice.change),
            (unit.line("/* reloaded */"), Change::HoistBound { callee: None })
        );
        assert_eq!(
            only_advice(unit, "measures").change,
            Change::HoistBound { callee: Some("strlen".into()) }
        );
    }
    assert_silent_on(&["hoisted", "grows", "buckets"]);
}

#[test]
fn stores_stream_only_if_they_fill_an_array_that_may_exceed_the_cache() {
    let streams = |array: &str, if_larger_than| Change::StreamStores {
        array: Some(array.into()),
        if_larger_than,
    };
    for unit in &*UNITS {
        let advice = only_advice(unit, "fill_unknown");
        assert_eq!(
            (advice.location.line, advice.change),
            (unit.line("/* overwritten */"), streams("out", Some(1 << 20)))
        );
        assert_eq!(only_advice(unit, "fill_big").change, streams("big", None));
    }
    assert_silent_on(&["fill_small", "fill_alternate", "fill_some"]);
}

#[test]
fn the_compilers_reason_is_given_only_for_a_loop_that_it_left_scalar() {
    let source = "
        void recurrence(int n, int *restrict a) {
            for (int i = 1; i < n; i++)
                a[i] += a[i - 1] * a[i - 1];
        }
        void plain(int n, int *a, int *b) {
            for (int i = 0; i < n; i++)
                a[i] += b[i];
        }";
    for compiler in Compiler::with_clang("gcc") {
        let unit = compiler.compile_with_remarks("unit.c", source, &["-O3"]);
        unit.assert_advice("plain", &[]);
        let advice = only_advice(&unit, "recurrence");
        assert!((unit.line("i = 1")..=unit.line("a[i - 1]")).contains(&advice.location.line));
        let reasons = ["dependen", "unsupported use", "could not be identified as reduction"];
        assert!(reasons.iter().any(|reason| advice.to_string().contains(reason)), "{advice}");

        if compiler.family == Family::Gcc {
            let unit = compiler.compile_with_remarks(
                "unit.c",
                source,
                &["-O3", "-fvect-cost-model=very-cheap"],
            );
            let advice = only_advice(&unit, "plain").to_string();
            assert!(advice.contains("runtime alias check"), "{advice}");
        }
    }
}

#[test]
fn a_nest_that_gcc_interchanges_itself_needs_no_advice() {
    let source = "
        int a[256][256], b[256][256];
        void add(void) {
            for (int j = 0; j < 256; j++)
                for (int i = 0; i < 256; i++)
                    a[i][j] += b[i][j];
        }";
    let Some(gcc) = Compiler::named("gcc") else { return };
    gcc.compile("unit.c", source, &["-O3"]).assert_advice("add", &["interchange"]);
    gcc.compile_with_remarks("unit.c", source, &["-O3"]).assert_advice("add", &[]);
}

#[test]
fn rustcs_reason_is_given_where_it_points_at_the_users_code() {
    let source = r#"
        extern "C" { fn weight(x: f64) -> f64; }
        #[no_mangle]
        pub fn weigh(values: &mut [f64]) {
            for value in values {
                *value = unsafe { weight(*value) };
            }
        }
        #[no_mangle]
        pub fn double(values: &mut [f64]) {
            for value in values {
                *value *= 2.0;
            }
        }"#;
    let Some(rustc) = Compiler::named("rustc") else { return };
    let unit = rustc.compile_with_remarks("unit.rs", source, &["--crate-type=lib", "-O"]);
    unit.assert_advice("double", &[]);
    let advice = only_advice(&unit, "weigh");
    assert_eq!(advice.location.line, unit.line("unsafe"));
    assert!(advice.to_string().contains("call instruction"), "{advice}");
}
