//! Duets of real programs. The other tests keep the cores busy, so no run here would seem to have had one
//! to itself. Each program is therefore declared to have had that.

use std::thread::available_parallelism;
use std::time::Duration;

use flagtune_testkit::{folder, skip};

use super::*;
use crate::config::{Config, Options};
use crate::lab::{Baseline, Cause, Lab, Noise, Rounds};

/// It works for `WORK` milliseconds by `CLOCK`, and fails if an earlier run's file is still there.
const PROGRAM: &str = r#"
    #define _GNU_SOURCE
    #include <sched.h>
    #include <stdio.h>
    #include <time.h>
    #ifndef WORK
    #define WORK 60
    #endif
    #ifndef CLOCK
    #define CLOCK CLOCK_PROCESS_CPUTIME_ID
    #endif
    static double now(void) {
        struct timespec time;
        clock_gettime(CLOCK, &time);
        return time.tv_sec * 1e3 + time.tv_nsec / 1e6;
    }
    int main(void) {
        FILE *result = fopen("result", "wx");
        if (!result) return 1;
        for (double start = now(); now() < start + WORK;) {}
        fputs("done", result);
        cpu_set_t cores;
        sched_getaffinity(0, sizeof cores, &cores);
    #ifdef MINDS_ONE_CORE
        if (CPU_COUNT(&cores) == 1) puts("cramped");
    #endif
    }
"#;

const USUAL_TIME: Duration = Duration::from_millis(60);

fn busy_solos() -> Solos {
    let mut solos = Solos::default();
    solos.add(USUAL_TIME, USUAL_TIME, Duration::ZERO);
    solos
}

/// `options` are lines of a `flagtune.toml`.
fn with_bench(options: &str, test: impl FnOnce(&mut Bench)) {
    let folder = folder(&[("a.c", PROGRAM)]);
    let options = Options::from_toml(&format!("sources = ['a.c']\njobs = 2\n{options}")).unwrap();
    let config = Config::new(options, &folder.path().canonicalize().unwrap()).unwrap();
    let tested = Lab::with_temporary(&config, |lab| {
        if !lab.workspace.is_mounted() || available_parallelism().is_ok_and(|it| it.get() < 2) {
            skip("duets need user namespaces, and these tests need two cores");
            return Ok(());
        }
        let mut bench = Baseline::measure(lab, &drop)?.bench;
        bench.duets = Duets::new(bench.lab(), vec![busy_solos()]);
        test(&mut bench);
        Ok(())
    });
    tested.unwrap();
}

fn candidate(bench: &mut Bench, flag: &str) -> Candidate {
    let mut variant = bench.lab().baseline.variant.clone();
    variant.delta.flags.push(flag.into());
    let candidate = bench.lab().build_unguarded(variant).unwrap();
    bench.duets.as_mut().unwrap().solos.insert((candidate.key, 0), busy_solos());
    candidate
}

#[test]
fn each_side_of_a_duet_has_its_own_program_files_and_time() {
    with_bench("", |bench| {
        let (baseline, slow) = (bench.lab().baseline.clone(), candidate(bench, "-DWORK=180"));
        assert_eq!(bench.pairing(&[&baseline, &slow], Pass::default()).unwrap(), Pairing::Duet);
        for _ in 0..4 {
            let samples = bench.sample_duet([&baseline, &slow], Pass::default()).unwrap().unwrap();
            let [short, long] = samples.map(|it| it.runs[0].1.get(Quantity::Time).unwrap());
            assert!((0.06..0.18).contains(&short) && long >= 0.18, "{short} and {long}");
        }
    });
}

/// Makes these all that a candidate has shown alone, with `waits` in milliseconds.
fn declare(bench: &mut Bench, candidate: &Candidate, cpu: Duration, waits: &[u64]) {
    let mut solos = Solos::default();
    for wait in waits.iter().copied().map(Duration::from_millis) {
        solos.add(cpu + wait, cpu, wait);
    }
    bench.duets.as_mut().unwrap().solos.insert((candidate.key, 0), solos);
}

#[test]
fn only_a_small_gain_of_a_busy_program_on_a_noisy_machine_is_proved_in_duets() {
    with_bench("", |bench| {
        let (baseline, answer) = (bench.lab().baseline.clone(), candidate(bench, "-DWORK=50"));
        let mut shares_a_core = |noise, rough_time, waits: &[u64]| {
            bench.noise = Noise::guess(noise);
            declare(bench, &baseline, USUAL_TIME, waits);
            declare(bench, &answer, rough_time, waits);
            bench.prove(&answer, Rounds::exactly(10)).unwrap().proof.shared_core
        };
        let (small_gain, large_gain) = (USUAL_TIME, USUAL_TIME / 2);
        assert!(!shares_a_core(0.01, small_gain, &[0]));
        assert!(shares_a_core(0.1, small_gain, &[0, 0, 0, 0, 100]), "one run in five has stalled");
        assert!(!shares_a_core(0.1, small_gain, &[0, 100, 0, 100]), "every other run waits");
        assert!(!shares_a_core(0.05, large_gain, &[0]));

        declare(bench, &baseline, USUAL_TIME, &[0; 9]);
        declare(bench, &answer, USUAL_TIME, &[4]);
        assert!(bench.waits_much(&answer, Pass::default()), "only the answer waits");
    });
}

#[test]
fn a_duets_times_include_the_waiting_that_only_some_runs_have() {
    with_bench("", |bench| {
        let baseline = bench.lab().baseline.clone();
        declare(bench, &baseline, USUAL_TIME, &[0, 2000]);
        assert_eq!(bench.pairing(&[&baseline; 2], Pass::default()).unwrap(), Pairing::Duet);
        let samples = bench.sample_duet([&baseline; 2], Pass::default()).unwrap().unwrap();
        for time in samples.map(|it| it.runs[0].1.get(Quantity::Time).unwrap()) {
            assert!((1.06..1.18).contains(&time), "{time}");
        }
    });
}

#[test]
fn a_candidate_whose_output_changes_in_a_duet_is_rejected() {
    with_bench("", |bench| {
        let (baseline, wrong) =
            (bench.lab().baseline.clone(), candidate(bench, "-DMINDS_ONE_CORE"));
        let Err(Stop::Rejected(rejection, key)) = bench.race(&wrong, &baseline, 3) else {
            panic!("it was not rejected");
        };
        assert_eq!((rejection.cause, key), (Cause::Output, Some(wrong.key)));
        assert!(bench.has_duets());
    });
}

#[test]
fn a_baseline_that_works_otherwise_in_a_duet_is_raced_in_turn() {
    for flag in ["-DMINDS_ONE_CORE", "-DCLOCK=CLOCK_MONOTONIC"] {
        with_bench(&format!("flags = '{flag}'"), |bench| {
            let copy = bench.lab().make_second_copy().unwrap().unwrap();
            assert!(!bench.is_rehearsal_whole(&copy).unwrap(), "{flag}");
        });
    }
    with_bench("flags = '-DMINDS_ONE_CORE'", |bench| {
        let (baseline, other) = (bench.lab().baseline.clone(), candidate(bench, "-DWORK=70"));
        assert!(bench.race(&other, &baseline, 2).is_ok() && !bench.has_duets());
    });
}

#[test]
fn there_are_no_duets_where_two_runs_could_collide_or_the_time_is_not_all_that_counts() {
    let shared = folder(&[]);
    let scratch_file = shared.path().join("scratch").display().to_string();
    for options in [
        &format!("run = ': > {scratch_file}; {{exe}}; rm {scratch_file}'"),
        "limit = ['time=2x']",
        "objective = 'memory'",
        "[[parameter]]\nname = 'work'\nflag = '-DWORK={}'\nvalues = [60, 70]",
    ] {
        with_bench(options, |bench| assert!(!bench.has_duets(), "{options}"));
    }
}
