//! A server that runs beside its clients, in the foreground or as a daemon.

use std::ffi::OsString;
use std::io::{self, Read};
use std::os::unix::net::UnixStream;
use std::sync::{Arc, mpsc};
use std::time::Duration;
use std::{panic, thread};

use super::Supervisor;
use super::tree::Tree;
use crate::finished::Finished;
use crate::pause::Instant;
use crate::process::Process;

/// Runs the server's command, says when that has returned, and stays until its input ends. A run lasts
/// as long as its first process, so without this one a daemon would be killed as soon as it had forked.
const KEEPER: &str =
    r#""$@" </dev/null; status=$?; trap '' PIPE; echo $status >&0; read -r _; exit $status"#;

/// How often an ending server is looked for.
const INTERVAL: Duration = Duration::from_millis(2);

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
        !self.has_returned && self.tree.has_leader() || self.tree.has_descendants()
    }

    /// Sends SIGTERM to each of its processes.
    pub fn terminate(&self) {
        self.tree.terminate_descendants();
    }

    /// Waits until none of its processes is left, and says whether that happened in time.
    pub fn await_end(&mut self, patience: Duration) -> bool {
        let started = Instant::now();
        while self.is_up() {
            if started.elapsed() > patience {
                return false;
            }
            thread::sleep(INTERVAL);
        }
        true
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // The keeper then reads the end of its input, and exits.
        self.tree.kill_descendants();
    }
}
