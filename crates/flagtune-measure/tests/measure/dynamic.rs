//! Dynamic features.

use std::collections::BTreeMap;
use std::path::Path;

use flagtune_measure::Process;
use flagtune_measure::dynamic::{Event, Features, Kind, Profile};
use flagtune_testkit::{folder, installed};
use serde_json::json;

use crate::support::{shell_in, succeed, supervisor, within};

fn build(folder: &Path, flags: &str) {
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/measure/programs/events.c");
    succeed(&Process::new("cc").args(["-O1", flags, source]).cwd(folder));
}

fn simulate(folder: &Path, workload: &Process) -> BTreeMap<String, Features> {
    let program = folder.canonicalize().unwrap().join("a.out");
    let profile = Profile::record(Kind::Simulated, &supervisor(1), workload).unwrap();
    let functions = profile.functions(&program, &program).unwrap();
    functions.into_iter().map(|(function, features)| (function.name, features)).collect()
}

#[test]
fn simulated_events_match_those_counted_on_paper() {
    if !installed(&["valgrind"]) {
        return;
    }
    for placement in ["-pie", "-no-pie"] {
        let folder = folder(&[]);
        build(folder.path(), placement);
        let functions = simulate(folder.path(), &shell_in(&folder, "./a.out; true"));
        for (function, event, expected, slack) in [
            ("stream", Event::Loads, 65536, 3),
            ("stream", Event::L1LoadMisses, 65536, 3),
            ("stream", Event::LastLevelLoadMisses, 65536, 3),
            ("stream", Event::Branches, 65536, 1),
            ("stream", Event::TakenBranches, 65535, 0),
            ("stream", Event::BranchMisses, 0, 30),
            ("rewrite", Event::Stores, 20480, 3),
            ("rewrite", Event::L1StoreMisses, 20480, 3),
            ("rewrite", Event::LastLevelStoreMisses, 2048, 3),
            ("toss", Event::BranchMisses, 5000, 500),
            ("add_pairs", Event::Stores, 5000, 3),
            ("main", Event::Instructions, 0, 100),
        ] {
            let count = functions[function].counts[&event];
            assert!(count.abs_diff(expected) <= slack, "{count} {event} in {function}");
        }
        if cfg!(target_arch = "x86_64") {
            let vectors = [Event::Vectors, Event::SingleVectors, Event::DoubleVectors];
            assert_eq!(vectors.map(|event| functions["add_pairs"].counts[&event]), [5000, 0, 5000]);
            assert!(functions["toss"].inputs().iter().all(|input| input.is_finite()));
        }
        assert!(!functions.contains_key("never"));
    }
}

#[test]
fn a_simulation_that_runs_out_of_time_gives_what_it_saw() {
    if !installed(&["valgrind"]) {
        return;
    }
    let folder = folder(&[]);
    build(folder.path(), "-pie");
    let endless = Process::new(folder.path().join("a.out")).arg("for ever");
    // A busy machine may not reach the first dump in time.
    let program = folder.path().canonicalize().unwrap().join("a.out");
    let profile = [1500, 6000, 24_000].into_iter().find_map(|milliseconds| {
        let workload = endless.clone().limits(within(milliseconds));
        Profile::record(Kind::Simulated, &supervisor(1), &workload).ok()
    });
    let functions = profile.unwrap().functions(&program, &program).unwrap();
    let (_, stream) = functions.iter().find(|(function, _)| function.name == "stream").unwrap();
    assert!(stream.counts[&Event::Loads] > 1_000_000, "{stream:?}");
}

#[test]
fn a_workload_that_fails_is_an_error_with_its_message() {
    if !installed(&["valgrind"]) {
        return;
    }
    for kind in [Kind::Counted, Kind::Simulated] {
        let workload = Process::shell("echo no input >&2; exit 3");
        let error = Profile::record(kind, &supervisor(1), &workload).unwrap_err().to_string();
        assert!(error.contains("status 3") && error.contains("no input"), "{error}");
    }
}

#[test]
fn counting_works_exactly_where_it_is_said_to() {
    let counted = Profile::record(Kind::Counted, &supervisor(1), &Process::new("true"));
    assert_eq!(counted.is_ok(), Kind::available() == Some(Kind::Counted), "{counted:?}");
}

#[test]
fn inputs_are_rates_and_a_missing_event_is_not_zero() {
    let stored = json!({
        "kind": "counted",
        "counts": { "instructions": 4000, "cycles": 8000, "loads": 0 },
    });
    let features: Features = serde_json::from_value(stored).unwrap();
    assert_eq!(features.kind.events()[..3], [Event::Cycles, Event::Loads, Event::Stores]);
    let inputs = features.inputs();
    assert_eq!(inputs[..2], [2000f64.ln_1p(), 0.0]);
    assert!(inputs[2].is_nan());
    assert_eq!(format!("{} {}", features.kind, Event::L1LoadMisses), "counted l1_load_misses");
}
