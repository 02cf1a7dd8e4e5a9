//! Compiles the agent, once for each process, so that it suits this machine's C library.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::{fs, io};

use rustix::fs::{StatVfsMountFlags, statvfs};
use tempfile::TempDir;

use super::janitor::Janitor;
use super::supervisor::Supervisor;
use crate::private::private_folder_in;
use crate::probe::AGENT_SOURCE;
use crate::process::Process;

/// The system's comes first, since one from a module or a cross toolchain may use another C library.
const COMPILERS: [&str; 4] = ["/usr/bin/cc", "cc", "gcc", "clang"];

/// `$TMPDIR` is left out: its path may be too long for a socket, or hidden by a view.
const PARENTS: [&str; 3] = ["/tmp", "/var/tmp", "/dev/shm"];

/// Binding every symbol at the start keeps the loader out of signal handlers.
const FLAGS: [&str; 7] =
    ["-std=gnu11", "-O1", "-shared", "-fPIC", "-pthread", "-Wl,-z,now", "-ldl"];

struct Library {
    path: PathBuf,
    _folder: TempDir,
    /// A static is never dropped, so this is what removes the folder.
    _janitor: Janitor,
}

/// The library's path, in a private folder.
pub(super) fn agent_library() -> io::Result<&'static Path> {
    static LIBRARY: OnceLock<io::Result<Library>> = OnceLock::new();
    match LIBRARY.get_or_init(compile) {
        Ok(library) => Ok(&library.path),
        Err(error) => Err(io::Error::other(format!(
            "ptrace is forbidden here, and the library that stands in for it cannot be used: {error}"
        ))),
    }
}

fn compile() -> io::Result<Library> {
    let compiler = COMPILERS.iter().find_map(|name| which::which(name).ok());
    let compiler = compiler.ok_or_else(|| io::Error::other("there is no C compiler"))?;
    let can_execute = |parent: &&str| {
        statvfs(*parent).is_ok_and(|it| !it.f_flag.contains(StatVfsMountFlags::NOEXEC))
    };
    let folder = PARENTS.into_iter().filter(can_execute).find_map(|it| private_folder_in(it).ok());
    let folder = folder.ok_or_else(|| {
        io::Error::other(format!("none of {} lets code be written and run", PARENTS.join(", ")))
    })?;
    let janitor = Janitor::start(folder.path(), None)?;

    fs::write(folder.path().join("agent.c"), AGENT_SOURCE)?;
    let (supervisor, path) = (Supervisor::new(1)?, folder.path().join("agent.so"));
    let build = Process::new(&compiler).args(["agent.c", "-o", "agent.so"]).args(FLAGS);
    // Every run starts with the shell, so none would be followed unless that loads the library.
    let load = Process::shell("grep -q /agent.so /proc/$$/maps").env("LD_PRELOAD", &path);
    for (step, fault) in [(build, "the compiler fails"), (load, "/bin/sh does not load it")] {
        let finished = supervisor.run(&step.cwd(folder.path()))?;
        if !finished.succeeded() {
            return Err(io::Error::other(format!("{fault}\n{}", finished.message()).trim_end()));
        }
    }
    Ok(Library { path, _folder: folder, _janitor: janitor })
}
