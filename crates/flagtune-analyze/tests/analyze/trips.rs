//! Trip counts of generated loops, against running the same loops here.

use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;

use crate::compile::Compiler;

/// A C loop's heading, and how often it repeats.
fn headings() -> impl Strategy<Value = (String, u64)> {
    let types = prop::sample::select(
        &["int", "unsigned", "long", "unsigned long", "short", "unsigned char"][..],
    );
    (types, 10..60i32, 100..240i32, 1..8i32, any::<[bool; 2]>()).prop_map(
        |(ty, low, high, step, [up, inclusive])| {
            let (first, last, relation, step) =
                if up { (low, high, "<", step) } else { (high, low, ">", -step) };
            let goes_on =
                |&i: &i32| (inclusive && i == last) || if up { i < last } else { i > last };
            let trips = (0..).map(|done| first + done * step).take_while(goes_on).count();
            let or_equal = if inclusive { "=" } else { "" };
            (
                format!("for ({ty} i = {first}; i {relation}{or_equal} {last}; i += {step})"),
                trips as u64,
            )
        },
    )
}

#[test]
fn every_counted_loop_has_its_exact_trip_count() {
    let mut runner = TestRunner::new(flagtune_testkit::seeded());
    let cases = prop::collection::vec(headings(), 80).new_tree(&mut runner).unwrap().current();
    let function = |(index, (heading, _)): (usize, &(String, u64))| {
        format!("void f{index}(float *a) {{ {heading} a[i] *= 3; }}\n")
    };
    let source: String = cases.iter().enumerate().map(function).collect();
    for compiler in Compiler::with_clang("gcc") {
        let unit = compiler.compile("trips.c", &source, &["-O2"]);
        for (index, (heading, trips)) in cases.iter().enumerate() {
            assert_eq!(
                unit.loops(&format!("f{index}"))[0].trips,
                Some(*trips),
                "{heading} from {}",
                unit.compiler
            );
        }
    }
}
