//! Whether workloads start their processes through a launcher, and so out of flagtune's sight.

use std::fs;
use std::path::Path;

use super::Workload;

/// No script is larger than this.
const LARGEST_SCRIPT: u64 = 256 << 10;

/// How far from the run command a workload's processes may be.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub(crate) enum Reach {
    /// They are its descendants.
    Descendants,
    /// An MPI launcher starts them: here as descendants, elsewhere through a daemon.
    Mpi,
    /// A daemon starts them, so they inherit no mounts, limits or counters.
    Daemon,
}

impl Reach {
    /// Judged by the words of the commands, and of the scripts that they name.
    pub(super) fn of(workloads: &[Workload], root: &Path) -> Self {
        let commands = workloads.iter().flat_map(Workload::commands);
        let texts = commands.flat_map(|command| scripts(command, root).chain([command.clone()]));
        let names = |text: &str, names: &[&str]| {
            let code = text.lines().filter(|line| !line.trim_start().starts_with('#'));
            code.flat_map(|line| line.split(|c: char| !c.is_alphanumeric() && !"_.-".contains(c)))
                .any(|word| names.contains(&word))
        };
        texts.fold(Self::Descendants, |reach, text| match reach {
            _ if names(&text, &["srun", "ssh"]) => Self::Daemon,
            Self::Descendants if names(&text, &["mpirun", "mpiexec"]) => Self::Mpi,
            reach => reach,
        })
    }
}

/// The text of each script that `command` names.
pub(crate) fn scripts(command: &str, root: &Path) -> impl Iterator<Item = String> {
    let words = shlex::split(command).unwrap_or_default().into_iter();
    words.filter_map(move |word| {
        let is_named_as_one =
            word == "make" || [".sh", ".bash", ".py"].iter().any(|end| word.ends_with(end));
        let path = root.join(if word == "make" { "Makefile" } else { &word });
        fs::metadata(&path).ok().filter(|file| file.is_file() && file.len() <= LARGEST_SCRIPT)?;
        fs::read_to_string(path).ok().filter(|text| is_named_as_one || text.starts_with("#!"))
    })
}
