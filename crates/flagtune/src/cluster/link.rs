//! The coordinator's end of the connection to one worker.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Resource, Rlimit, Signal, getrlimit, kill_process_group, setrlimit};

use super::wire::{self, Greeting};
use super::{Launch, tether};
use crate::config::Config;
use crate::error::{Error, Result};
use crate::worker::{Reply, Request};

/// How much of a launcher's last words is shown.
const LAST_WORDS: usize = 600;

/// The threads only move lines, and there are two for each of perhaps thousands of workers.
const STACK: usize = 256 << 10;

/// What comes from a worker.
pub(crate) enum News {
    Reply(Reply),
    /// Nothing more will come, for this reason.
    Ended(String),
}

pub(crate) struct Link {
    launcher: Child,
    /// `None` once the worker has been told to end.
    outbox: Option<Sender<String>>,
    /// `None` until the worker has started, which a job system may take any time over. A pause
    /// does not count as silence.
    last_heard: Arc<Mutex<Option<flagtune_measure::Instant>>>,
}

impl Link {
    /// Starts the worker. `deliver` is called from another thread.
    pub fn open(
        launch: &Launch,
        config: &Config,
        deliver: impl Fn(News) + Send + 'static,
    ) -> Result<Self> {
        // Each link takes three descriptors, and the usual soft limit is 1,024.
        let files = getrlimit(Resource::Nofile);
        let _ = setrlimit(Resource::Nofile, Rlimit { current: files.maximum, ..files });

        let program = launch.program;
        Self::start(launch, config, deliver).map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => {
                Error::Usage(format!("cannot start workers: {program} is not installed"))
            }
            _ => Error::io(format!("cannot start a worker with {program}"))(error),
        })
    }

    fn start(
        launch: &Launch,
        config: &Config,
        deliver: impl Fn(News) + Send + 'static,
    ) -> io::Result<Self> {
        let mut complaints = tempfile::tempfile()?;
        let mut launcher = tether(&mut Command::new(launch.program))
            .args(&launch.arguments)
            .current_dir(&config.root)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(complaints.try_clone()?)
            .spawn()?;
        let (input, output) =
            launcher.stdin.take().zip(launcher.stdout.take()).expect("both are piped");
        let (outbox, queue) = mpsc::channel();
        let options = config.options.clone().into_table().into();
        let greeting =
            Greeting { version: wire::VERSION.into(), root: config.root.clone(), options };
        outbox.send(wire::encode(&greeting)).expect("the queue is at hand");
        let link = Self { launcher, outbox: Some(outbox), last_heard: Arc::default() };

        let (heartbeat, last_heard) = (config.cluster.heartbeat(), Arc::clone(&link.last_heard));
        thread::Builder::new()
            .stack_size(STACK)
            .spawn(move || wire::send_all(input, &queue, heartbeat))?;
        thread::Builder::new().stack_size(STACK).spawn(move || {
            let mut output = BufReader::new(output);
            let error = loop {
                match wire::receive(&mut output) {
                    Ok(reply) => reply.map(News::Reply).into_iter().for_each(&deliver),
                    Err(error) => break error,
                }
                *last_heard.lock().expect("no holder panics") =
                    Some(flagtune_measure::Instant::now());
            };
            let words = last_words(&mut complaints).filter(|words| !words.is_empty());
            deliver(News::Ended(words.unwrap_or_else(|| error.to_string())));
        })?;
        Ok(link)
    }

    /// A worker that has ended is reported as [`News::Ended`], so a request that it misses is not.
    pub fn send(&self, request: &Request) {
        self.outbox.iter().for_each(|outbox| drop(outbox.send(wire::encode(request))));
    }

    /// Counts its silence from now, though it has not started.
    pub fn expect_at_once(&self) {
        self.last_heard
            .lock()
            .expect("no holder panics")
            .get_or_insert_with(flagtune_measure::Instant::now);
    }

    /// How long since a worker that has started last showed that it is alive.
    pub fn silence(&self) -> Duration {
        self.last_heard.lock().expect("no holder panics").map_or(Duration::ZERO, |at| at.elapsed())
    }

    /// Closes the worker's stdin, at which it cleans up and exits.
    pub fn close(&mut self) {
        self.outbox = None;
    }

    /// Waits for a closed link's launcher, and ends it if it is still there at `deadline`.
    pub fn await_end(&mut self, deadline: Instant) {
        let has_started = self.last_heard.lock().expect("no holder panics").is_some();
        // The first lets `srun` cancel its step.
        for (signal, deadline) in [
            (Signal::TERM, if has_started { deadline } else { Instant::now() }),
            (Signal::KILL, deadline.max(Instant::now()) + Duration::from_secs(2)),
        ] {
            if super::has_exited_by(&mut self.launcher, deadline) {
                return;
            }
            let _ = kill_process_group(Pid::from_child(&self.launcher), signal);
        }
        let _ = self.launcher.wait();
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.close();
        self.await_end(Instant::now());
    }
}

fn last_words(complaints: &mut File) -> Option<String> {
    complaints
        .seek(SeekFrom::End(-1 - LAST_WORDS as i64))
        .or_else(|_| complaints.seek(SeekFrom::Start(0)))
        .ok()?;
    let mut bytes = Vec::new();
    complaints.read_to_end(&mut bytes).ok()?;
    Some(flagtune_measure::last_words(&bytes, LAST_WORDS).trim().into())
}
