//! Events from the CPU's counters.
//!
//! One run totals them all. Then each is sampled in a run of its own, since the CPU has too few
//! counters to sample them together, and its total is shared out as its samples fell.

use std::collections::BTreeMap;
use std::io;

use super::{Event, Kind, Profile, workload_failed};
use crate::{Counter, Probes, Process, Supervisor};

/// Enough to place a tenth of the events to within about 7% of itself.
const SAMPLES: u64 = 2000;

pub(super) const COUNTERS: &[(Event, Counter)] = &[
    (Event::Instructions, Counter::Instructions),
    (Event::Cycles, Counter::Cycles),
    (Event::Loads, Counter::L1DataLoads),
    (Event::Stores, Counter::L1DataStores),
    (Event::L1LoadMisses, Counter::L1DataLoadMisses),
    (Event::L1InstructionMisses, Counter::L1InstructionMisses),
    (Event::CacheReferences, Counter::CacheReferences),
    (Event::CacheMisses, Counter::CacheMisses),
    (Event::LastLevelLoadMisses, Counter::LastLevelLoadMisses),
    (Event::Branches, Counter::Branches),
    (Event::BranchMisses, Counter::BranchMisses),
    (Event::FrontendStalls, Counter::StalledCyclesFrontend),
    (Event::BackendStalls, Counter::StalledCyclesBackend),
    (Event::DataTlbMisses, Counter::DataTlbLoadMisses),
    (Event::InstructionTlbMisses, Counter::InstructionTlbMisses),
];

pub(super) fn record(
    counters: &[(Event, Counter)],
    supervisor: &Supervisor,
    workload: &Process,
) -> io::Result<Profile> {
    let run = |probes| {
        let finished = supervisor.run(&Process { probes, ..workload.clone() })?;
        match finished.succeeded() {
            true => Ok(finished),
            false => Err(workload_failed("while its events were counted", &finished)),
        }
    };
    let all = counters.iter().map(|&(_, counter)| counter).collect();
    let totals = run(Probes { counters: all, ..Probes::default() })?.counts;

    let mut profile = Profile { kind: Kind::Counted, events: Vec::new(), files: BTreeMap::new() };
    for (&(event, counter), total) in counters.iter().zip(totals) {
        let Some(total) = total.filter(|&total| total > 0) else { continue };
        let sample_every = Some((counter, total.div_ceil(SAMPLES)));
        let samples = run(Probes { sample_every, ..Probes::default() })?.samples;
        if samples.total() > 0 {
            profile.events.push(event);
        }
        let weight = total as f64 / samples.total() as f64;
        for file in samples.files() {
            for (offset, count) in samples.in_file(file) {
                profile.add(file, offset, [(event, (count as f64 * weight).round() as u64)]);
            }
        }
    }
    if !profile.events.contains(&Event::Instructions) {
        return Err(io::Error::other("this machine cannot count instructions; simulate them"));
    }
    Ok(profile)
}

#[cfg(test)]
mod tests {
    use flagtune_testkit::{folder, skip};

    use super::*;

    /// The kernel's own counters stand in for the CPU's, which virtual machines often lack.
    #[test]
    fn each_counter_is_shared_among_the_functions_that_caused_it() {
        if !Counter::TaskClock.is_available() {
            return skip("perf_event_open is forbidden");
        }
        let source = "static volatile char pages[1000 << 16];
            void touch(void) { for (int i = 0; i < 1000; i++) pages[i << 16] = 1; }
            void spin(void) { for (int i = 0; i < 30000000; i++) pages[0]++; }
            int prctl(int, ...);
            int main(void) { prctl(41 /* no huge pages */, 1L, 0L, 0L, 0L); touch(); spin(); }";
        let folder = folder(&[("main.c", source)]);
        let supervisor = Supervisor::new(1).unwrap();
        let built = supervisor.run(&Process::shell("cc main.c").cwd(folder.path())).unwrap();
        assert!(built.succeeded(), "{}", built.message());
        let program = folder.path().canonicalize().unwrap().join("a.out");

        let counters = [
            (Event::Instructions, Counter::TaskClock),
            (Event::DataTlbMisses, Counter::PageFaults),
            (Event::CacheMisses, Counter::MajorFaults),
        ];
        let mut profile = record(&counters, &supervisor, &Process::new(&program)).unwrap();
        // The clock may never strike in `touch`, which spends its time in the kernel.
        let touch = crate::functions(&program).unwrap().into_iter().find(|it| it.name == "touch");
        profile.add(&program, touch.unwrap().file_offset, [(Event::Instructions, 1)]);

        let functions = profile.functions(&program, &program).unwrap();
        let counts = |name| &functions.iter().find(|(it, _)| it.name == name).unwrap().1.counts;
        let (touch, spin) = (counts("touch"), counts("spin"));
        assert!((950..1050).contains(&touch[&Event::DataTlbMisses]), "{touch:?}");
        assert_eq!(spin[&Event::DataTlbMisses], 0);
        assert!(spin[&Event::Instructions] > 3 * touch[&Event::Instructions], "{functions:?}");
        assert!(!spin.contains_key(&Event::CacheMisses), "a counter that read 0 is missing");
    }
}
