//! A server that runs beside its clients, in the foreground or as a daemon.

use std::ffi::OsString;
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::sync::{Arc, mpsc};
use std::time::Duration;
use std::{fs, panic, thread};

use rustix::process::RawPid;

use super::Supervisor;
use super::tree::Tree;
use crate::finished::Finished;
use crate::pause::Instant;
use crate::process::Process;

/// Runs the server's command, says when that has returned, and stays until its input ends. A run lasts
/// as long as its first process, so without this one a daemon would be killed as soon as it had forked.
const KEEPER: &str = r#"exec 3>&2 2>&-; (exec "$@" </dev/null 2>&3 3>&-); status=$?; trap '' PIPE; echo $status >&0; read -r _; exit $status"#;

/// How often an ending server is looked for.
const INTERVAL: Duration = Duration::from_millis(2);

/// How long the processes around a server get to end by themselves, once it has.
const AFTERMATH: Duration = Duration::from_millis(500);

/// What the clients of [`Supervisor::serve`] know of their server.
#[derive(Debug)]
pub struct Server {
    tree: Tree,
    keeper: UnixStream,
    has_returned: bool,
}

impl Supervisor {
    /// Runs `process` while `clients` do their work, and then kills whatever is left of it. There is no
    /// result of theirs if it was cancelled before it started.
    ///
    /// Its ending is the status with which its command returned, as a shell gives that.
    ///
    /// # Errors
    ///
    /// As for [`run`](Self::run).
    pub fn serve<T>(
        &self,
        process: &Process,
        clients: impl FnOnce(&mut Server) -> T,
    ) -> io::Result<(Finished, Option<T>)> {
        let (keeper, input) = UnixStream::pair()?;
        keeper.set_nonblocking(true)?;
        let words = ["-c", KEEPER, "server"].map(OsString::from).into_iter();
        let kept = Process {
            program: "/bin/sh".into(),
            args: words.chain([process.program.clone()]).chain(process.args.clone()).collect(),
            input: Some(Arc::new(input.into())),
            ..process.clone()
        };
        let (started, trees) = mpsc::channel();
        thread::scope(|scope| {
            let running =
                scope.spawn(move || self.run_and_tell(&kept, |tree| _ = started.send(tree)));
            let server = trees.recv().map(|tree| Server { tree, keeper, has_returned: false });
            let served = server.ok().map(|mut server| clients(&mut server));
            let finished = running.join().unwrap_or_else(|panic| panic::resume_unwind(panic))?;
            Ok((finished, served))
        })
    }
}

impl Server {
    /// Whether its command is still running, or has left a process that is.
    pub fn is_up(&mut self) -> bool {
        let is_silent = |error: io::Error| error.kind() == io::ErrorKind::WouldBlock;
        self.has_returned |= !self.keeper.read(&mut [0; 8]).is_err_and(is_silent);
        !self.has_returned && self.tree.has_alive(self.tree.leader.as_raw_pid())
            || self.tree.descendants().next().is_some()
    }

    /// Ends it with SIGTERM, and says whether that happened in time.
    ///
    /// The processes that hold a socket go first. The script that started them can then pass on how
    /// they ended, and the reader of their pipe still takes their last words.
    pub fn terminate(&mut self, patience: Duration) -> bool {
        let serving = Vec::from_iter(self.tree.descendants().filter(|&pid| holds_a_socket(pid)));
        serving.iter().for_each(|&pid| self.tree.terminate(pid));
        if !wait_while(patience, || serving.iter().any(|&pid| self.tree.has_alive(pid))) {
            return false;
        }
        if serving.is_empty() || !self.await_end(AFTERMATH) {
            // One pass only, which spares whatever a process starts in order to shut down.
            Vec::from_iter(self.tree.descendants())
                .into_iter()
                .for_each(|pid| self.tree.terminate(pid));
        }
        self.await_end(patience)
    }

    /// Waits until none of its processes is left, and says whether that happened in time.
    pub fn await_end(&mut self, patience: Duration) -> bool {
        wait_while(patience, || self.is_up())
    }
}

/// Says whether the wait ended in time.
fn wait_while(patience: Duration, mut goes_on: impl FnMut() -> bool) -> bool {
    let started = Instant::now();
    while goes_on() {
        if started.elapsed() > patience {
            return false;
        }
        thread::sleep(INTERVAL);
    }
    true
}

/// A process that has changed its user hides its files, and is taken to.
fn holds_a_socket(pid: RawPid) -> bool {
    let is_a_socket = |file: fs::DirEntry| {
        fs::read_link(file.path())
            .map_or(true, |it| it.as_os_str().as_bytes().starts_with(b"socket:"))
    };
    fs::read_dir(format!("/proc/{pid}/fd")).map_or(true, |files| files.flatten().any(is_a_socket))
}

impl Drop for Server {
    fn drop(&mut self) {
        // The keeper then reads the end of its input, and exits.
        self.tree.kill_descendants();
    }
}
