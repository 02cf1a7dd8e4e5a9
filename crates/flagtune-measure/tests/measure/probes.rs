//! Peak memory, counters and sampling.

use std::hint::black_box;
use std::path::Path;
use std::thread;

use flagtune_measure::{Counter, Probes, Process, Samples, functions, own_usage, total_memory};
use flagtune_testkit::{folder, skip};

use crate::support::{bind, program, shell_in, succeed, view};

fn peak_megabytes(process: Process) -> u64 {
    let probes = Probes { peak_memory: true, ..Probes::default() };
    succeed(&Process { probes, ..process }).peak_memory.unwrap() >> 20
}

fn events_are_allowed() -> bool {
    let allowed = Counter::TaskClock.is_available();
    if !allowed {
        skip("perf_event_open is forbidden");
    }
    allowed
}

fn samples_in(samples: &Samples, seen_as: &Path, file: &Path, name: &str) -> f64 {
    let function = functions(file).unwrap().into_iter().find(|found| found.name == name).unwrap();
    let offsets = function.file_offset..function.file_offset + function.size;
    let inside = samples.in_file(seen_as).filter(|(offset, _)| offsets.contains(offset));
    inside.map(|(_, count)| count as f64).sum()
}

#[test]
fn peak_memory_leaves_out_the_tuners_own() {
    let folder = folder(&[]);
    let eat = program(&folder, "eat");
    let ballast = black_box(vec![1u8; 300 << 20]);
    assert!((300 << 20..total_memory()).contains(&own_usage().1));
    assert!(peak_megabytes(Process::new("true")) < 8);
    let peak = peak_megabytes(Process::new(eat).args(["20", "0"]));
    assert!((19..28).contains(&peak), "{peak} MB");
    drop(ballast);
}

#[test]
fn peak_memory_adds_up_processes_only_if_they_live_at_once() {
    let folder = folder(&[]);
    program(&folder, "eat");
    let in_turn = peak_megabytes(shell_in(&folder, "./eat 40 0; ./eat 40 0; true"));
    assert!((39..55).contains(&in_turn), "{in_turn} MB");
    let at_once = peak_megabytes(shell_in(&folder, "./eat 40 1 & ./eat 40 1; wait"));
    assert!((79..100).contains(&at_once), "{at_once} MB");
}

#[test]
fn counters_cover_descendants_and_nothing_else() {
    if !events_are_allowed() {
        return;
    }
    let folder = folder(&[]);
    program(&folder, "spin");
    let probes = Probes { counters: vec![Counter::TaskClock], ..Probes::default() };
    let nanoseconds = |command| {
        let process = Process { probes: probes.clone(), ..shell_in(&folder, command) };
        succeed(&process).counts[0].unwrap()
    };
    thread::scope(|scope| {
        scope.spawn(|| assert!(nanoseconds("./spin; true") > 450_000_000));
        assert!(nanoseconds("sleep 0.5") < 200_000_000);
    });
}

#[test]
fn a_counter_has_a_count_exactly_where_it_is_available() {
    let counters = vec![Counter::Instructions, Counter::PageFaults];
    let probes = Probes { counters: counters.clone(), ..Probes::default() };
    let counts = succeed(&Process { probes, ..Process::new("true") }).counts;
    assert_eq!(counts.len(), 2);
    for (counter, count) in counters.into_iter().zip(counts) {
        assert_eq!(count.is_some(), counter.is_available(), "{counter}");
        assert_ne!(count, Some(0));
    }
}

#[test]
fn samples_follow_the_cpu_time_of_threads_and_children() {
    if !events_are_allowed() {
        return;
    }
    let folder = folder(&[]);
    let spin = program(&folder, "spin");
    let probes = Probes { sample: true, ..Probes::default() };
    let samples = succeed(&Process { probes, ..shell_in(&folder, "./spin; exec ./spin") }).samples;
    assert!(samples.total() > 1000);
    assert!(samples.files().any(|file| file == spin), "{samples:?}");
    for (name, expected) in [("in_main", 0.6), ("in_thread", 0.2), ("in_child", 0.2)] {
        let share = samples_in(&samples, &spin, &spin, name) / samples.total() as f64;
        assert!((share - expected).abs() < 0.1, "{name} has {share}");
    }
}

#[test]
fn samples_are_placed_after_the_buffers_have_wrapped() {
    if !events_are_allowed() {
        return;
    }
    let folder = folder(&[]);
    let spin = program(&folder, "spin");
    let command = "for i in $(seq 1500); do /bin/true; done; ./spin";
    let probes = Probes { sample: true, ..Probes::default() };
    let samples = succeed(&Process { probes, ..shell_in(&folder, command) }).samples;
    assert!(samples_in(&samples, &spin, &spin, "in_main") > 500.0);
    assert!(samples.files().all(Path::exists), "{:?}", samples.files().collect::<Vec<_>>());
}

#[test]
fn every_probe_works_at_once_in_a_view_and_sees_its_paths() {
    let folder = folder(&[("copy/file", ""), ("original/file", "")]);
    let root = folder.path().canonicalize().unwrap();
    let view = view(&[bind(&root, "copy", "original")]);
    if view.is_none() || !events_are_allowed() {
        return;
    }
    let (spin, seen_as) = (program(root.join("copy"), "spin"), root.join("original/spin"));
    let counters = vec![Counter::PageFaults];
    let probes = Probes {
        sample: true,
        stacks: true,
        peak_memory: true,
        counters,
        trace_execs: Some(|_| true),
        ..Probes::default()
    };
    let finished = succeed(&Process { view, probes, ..Process::new(&seen_as) });
    assert!(samples_in(&finished.samples, &seen_as, &spin, "in_main") > 100.0);
    assert_eq!(finished.execs[0].program, seen_as);
    assert!(finished.peak_memory > Some(0) && finished.counts[0] > Some(0));
}
