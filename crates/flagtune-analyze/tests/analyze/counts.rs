//! Flops, bytes and trips of C loops, worked out from the source.

use std::sync::LazyLock;

use flagtune_analyze::{Bound, Uncounted};

use crate::compile::{Compiler, Unit};

/// The answers must depend neither on the compiler nor on the build's flags.
static UNITS: LazyLock<Vec<Unit>> = LazyLock::new(|| {
    let builds: [&[&str]; 2] = [&["-O0"], &["-O3", "-funroll-loops", "-flto", "-g"]];
    let compile = |it: Compiler| {
        builds.map(|flags| it.compile("counts.c", include_str!("sources/counts.c"), flags))
    };
    Compiler::with_clang("gcc").flat_map(compile).collect()
});

#[test]
fn a_triad_does_two_flops_on_three_doubles() {
    for unit in &*UNITS {
        unit.assert_counts("triad", &[(2, 16, 8)]);
        let triad = &unit.loops("triad")[0];
        let location = triad.location.as_ref().unwrap();
        assert!(location.is_in("counts.c"));
        assert_eq!(location.line, unit.line("/* triad */"));
        assert_eq!(
            triad.lines.iter().map(|it| it.line).collect::<Vec<_>>(),
            [location.line, location.line + 1]
        );
        assert_eq!((triad.trips, triad.bound), (None, Bound::Memory));
        assert_eq!(triad.uncounted, []);
    }
}

#[test]
fn a_stencil_reads_five_points_and_a_row_is_two_hundred_of_those() {
    for unit in &*UNITS {
        unit.assert_counts("stencil", &[(200 * 5, 200 * 40, 200 * 8), (5, 40, 8)]);
        let shape = unit
            .loops("stencil")
            .into_iter()
            .map(|it| (it.location.unwrap().line, it.trips, it.parent, it.depth));
        assert_eq!(
            shape.collect::<Vec<_>>(),
            [
                (unit.line("/* rows */"), Some(100), None, 0),
                (unit.line("/* columns */"), Some(200), Some(0), 1)
            ]
        );
    }
}

#[test]
fn a_matrix_product_stores_once_for_each_sum() {
    for unit in &*UNITS {
        unit.assert_counts(
            "product",
            &[(50 * 60 * 2, 50 * 60 * 16, 50 * 8), (60 * 2, 60 * 16, 8), (2, 16, 0)],
        );
    }
}

#[test]
fn an_element_that_the_inner_loop_keeps_updating_is_traffic_of_the_loop_around_it() {
    for unit in &*UNITS {
        unit.assert_counts("product_in_place", &[(2, 24, 8), (2, 24, 8), (2, 16, 0)]);
        let uncounted = unit.loops("product_in_place")[1].uncounted[0].to_string();
        let line = unit.line("/* unknown trips */");
        assert_eq!(uncounted, format!("the trips of the loop at line {line} (counted once)"));
    }
}

#[test]
fn a_polynomial_of_degree_five_is_compute_bound() {
    for unit in &*UNITS {
        unit.assert_counts("polynomial", &[(10, 4, 4)]);
        assert_eq!(unit.loops("polynomial")[0].bound, Bound::Compute);
        unit.assert_counts("horner", &[(4 * 2, 4 * 8 + 8, 8), (2, 8, 0)]);
    }
}

#[test]
fn fields_and_indirect_elements_count_at_their_own_sizes() {
    for unit in &*UNITS {
        unit.assert_counts("push", &[(4, 16, 12)]);
        unit.assert_counts("gather", &[(2, 4 + 8 + 8, 0)]);
    }
}

#[test]
fn a_loop_without_flops_is_memory_bound_only_if_it_moves_reals() {
    for unit in &*UNITS {
        unit.assert_counts("copy", &[(0, 8, 8)]);
        assert_eq!(unit.loops("copy")[0].bound, Bound::Memory);
        assert_eq!(unit.loops("gather_records")[0].bound, Bound::Memory);
        unit.assert_counts("hash", &[(0, 1, 0)]);
        assert_eq!(unit.loops("hash")[0].bound, Bound::Integer);
    }
}

#[test]
fn calls_are_named_as_not_counted() {
    for unit in &*UNITS {
        unit.assert_counts("calls", &[(3, 8, 8)]);
        let uncounted: Vec<_> =
            unit.loops("calls")[0].uncounted.iter().map(ToString::to_string).collect();
        let call =
            |name, text| format!("the work in the call to {name} at line {}", unit.line(text));
        assert_eq!(uncounted, [call("trace", "trace(i)"), call("exp", "exp(")]);
    }
}

#[test]
fn only_the_heavier_side_of_a_branch_is_counted() {
    for unit in &*UNITS {
        let report = &unit.loops("branches")[0];
        assert_eq!((report.counts.flops, report.counts.bytes()), (2, 24), "{}", unit.compiler);
        assert!(report.uncounted.iter().all(|it| *it == Uncounted::OtherPaths));
    }
}

#[test]
fn a_small_local_array_makes_no_traffic() {
    for unit in &*UNITS {
        unit.assert_counts("scratch", &[(3 + 2, 24, 8), (1, 8, 0)]);
    }
}

#[test]
fn an_element_that_the_last_iteration_wrote_is_still_read() {
    UNITS.iter().for_each(|unit| unit.assert_counts("running_sum", &[(1, 16, 8)]));
}

#[test]
fn types_are_found_behind_typedefs() {
    for unit in &*UNITS {
        unit.assert_counts("mismatch", &[(0, 2, 0)]);
        unit.assert_counts("total", &[(1, 8, 0)]);
    }
}

#[test]
fn pragmas_do_not_multiply_an_iteration() {
    let source = "
        void unrolled(int n, double *a) {
            #pragma GCC unroll 4
            for (int i = 0; i < n; i++) a[i] *= 3;
        }
        void simd(int n, double *a) {
            #pragma omp simd
            for (int i = 0; i < n; i++) a[i] *= 3;
        }";
    for compiler in Compiler::with_clang("gcc") {
        let unit = compiler.compile("pragmas.c", source, &["-O3", "-fopenmp-simd"]);
        unit.assert_counts("unrolled", &[(1, 8, 8)]);
        unit.assert_counts("simd", &[(1, 8, 8)]);
    }
}

#[test]
fn trip_counts_follow_steps_directions_and_widths() {
    let cases = [
        ("by_threes", Some(34)),
        ("downwards", Some(70)),
        ("narrow", Some(200)),
        ("by_pointer", Some(33)),
        ("from_unknown", Some(9)),
        ("checked", Some(50)),
        ("early_exit", None),
    ];
    for unit in &*UNITS {
        for (function, trips) in cases {
            assert_eq!(unit.loops(function)[0].trips, trips, "{function} from {}", unit.compiler);
        }
    }
}
