//! Events from Valgrind's Callgrind.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::Path;
use std::{fs, io};

use super::{Event, Kind, Profile, workload_failed};
use crate::{Ending, Process, Supervisor};

pub(super) const VALGRIND: &str = "valgrind";

const OPTIONS: &[&str] = &[
    // Leaves out the user's `.valgrindrc` and `VALGRIND_OPTS`.
    "--command-line-only=yes",
    "--tool=callgrind",
    "--quiet",
    "--vgdb=no",
    "--trace-children=yes",
    "--cache-sim=yes",
    "--branch-sim=yes",
    "--collect-jumps=yes",
    // The same caches everywhere, so that a model carries over between machines.
    "--I1=32768,8,64",
    "--D1=32768,8,64",
    "--LL=1048576,16,64",
    "--dump-instr=yes",
    "--dump-line=no",
    "--compress-pos=no",
    "--compress-strings=no",
    // Otherwise a child would report its parent's past as well.
    "--dump-before=fork",
    // About twice a second, so that a run that is cut short leaves something.
    "--dump-every-bb=4000000",
];

/// Callgrind's names for the events, in the order of its columns.
const COLUMNS: [(&str, Event); 13] = [
    ("Ir", Event::Instructions),
    ("Dr", Event::Loads),
    ("Dw", Event::Stores),
    ("I1mr", Event::L1InstructionMisses),
    ("D1mr", Event::L1LoadMisses),
    ("D1mw", Event::L1StoreMisses),
    ("ILmr", Event::LastLevelInstructionMisses),
    ("DLmr", Event::LastLevelLoadMisses),
    ("DLmw", Event::LastLevelStoreMisses),
    ("Bc", Event::Branches),
    ("Bcm", Event::BranchMisses),
    ("Bi", Event::IndirectBranches),
    ("Bim", Event::IndirectBranchMisses),
];

pub(super) fn record(supervisor: &Supervisor, workload: &Process) -> io::Result<Profile> {
    let valgrind = which::which(VALGRIND).map_err(|_| {
        io::Error::new(io::ErrorKind::NotFound, "install Valgrind to simulate a run")
    })?;
    let dumps = tempfile::tempdir()?;
    // A `%` in the folder's name would be read as a pattern.
    let output = "--callgrind-out-file=%q{FLAGTUNE_DUMPS}/%p";
    let options = OPTIONS.iter().copied().chain([output, "--"]).map(OsString::from);
    let args = options.chain([workload.program.clone()]).chain(workload.args.clone()).collect();
    let simulation = Process { program: valgrind.into(), args, ..workload.clone() };
    let finished = supervisor.run(&simulation.env("FLAGTUNE_DUMPS", dumps.path()))?;

    let mut profile = empty();
    for dump in fs::read_dir(dumps.path())? {
        let bytes = fs::read(dump?.path())?;
        add_dump(&mut profile, &String::from_utf8_lossy(&bytes))
            .ok_or_else(|| io::Error::other("this Valgrind writes profiles in an unknown form"))?;
    }
    match finished.ending {
        Ending::Exited(0) => Ok(profile),
        Ending::TimedOut if !profile.files.is_empty() => Ok(profile),
        Ending::Signalled(libc::SIGILL) => {
            Err(io::Error::other("Valgrind cannot run this build's instructions, such as AVX-512"))
        }
        _ => Err(workload_failed("under Valgrind", &finished)),
    }
}

fn empty() -> Profile {
    let events = COLUMNS.iter().map(|&(_, event)| event).chain([Event::TakenBranches]).collect();
    Profile { kind: Kind::Simulated, events, files: BTreeMap::new() }
}

/// Adds one dump, unless it was cut off while being written. `None` if it is malformed.
fn add_dump(profile: &mut Profile, dump: &str) -> Option<()> {
    if !dump.lines().rev().any(|line| line.starts_with("totals:")) {
        return Some(());
    }
    let address = |word: &str| u64::from_str_radix(word.trim_start_matches("0x"), 16).ok();
    let mut object = Path::new("");
    let mut lines = dump.lines();
    while let Some(line) = lines.next() {
        if let Some(names) = line.strip_prefix("events:") {
            names.split_whitespace().eq(COLUMNS.map(|(name, _)| name)).then_some(())?;
        } else if let Some(path) = line.strip_prefix("ob=") {
            object = Path::new(path);
        } else if line.starts_with("calls=") || line.starts_with("jump=") {
            // The next line has the callee's costs, or none.
            lines.next();
        } else if let Some(jump) = line.strip_prefix("jcnd=") {
            let taken = jump.split_once('/')?.0.parse().ok()?;
            profile.add(object, address(lines.next()?.trim())?, [(Event::TakenBranches, taken)]);
        } else if line.starts_with("0x") {
            let mut words = line.split_whitespace();
            let place = address(words.next()?)?;
            let counts = COLUMNS.iter().zip(words).map(|(&(_, it), n)| Some((it, n.parse().ok()?)));
            profile.add(object, place, counts.collect::<Option<Vec<_>>>()?);
        }
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const DUMP: &str = "events: Ir Dr Dw I1mr D1mr D1mw ILmr DLmr DLmw Bc Bcm Bi Bim\n\
        ob=/a b\nfn=main\n0x10 7 2\njcnd=3/7 0x8\n0x10 \ncob=/lib\ncfn=f\ncalls=1 0x99\n0x10 500 40\n\
        0x10 1\n\ntotals: 8 2\n";

    #[test]
    fn an_instruction_gets_its_own_costs_and_not_its_callees() {
        let mut profile = empty();
        add_dump(&mut profile, DUMP).unwrap();
        let counts = [(Event::Instructions, 8), (Event::Loads, 2), (Event::TakenBranches, 3)];
        assert_eq!(profile.files, [("/a b".into(), [(0x10, counts.into())].into())].into());
    }

    #[test]
    fn other_columns_are_refused() {
        assert_eq!(add_dump(&mut empty(), &DUMP.replace("Dr Dw", "Dw Dr")), None);
    }

    proptest! {
        #![proptest_config(flagtune_testkit::seeded())]

        #[test]
        fn a_dump_that_was_cut_off_adds_nothing(length in 0..DUMP.find("totals").unwrap()) {
            let mut profile = empty();
            prop_assert!(add_dump(&mut profile, &DUMP[..length]).is_some());
            prop_assert!(profile.files.is_empty());
        }
    }
}
