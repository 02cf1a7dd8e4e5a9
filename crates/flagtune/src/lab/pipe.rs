//! Passing flagtune's own standard input to the baseline, and keeping what it reads for later runs.
//!
//! A pipe may never end, or be meant for the script that started flagtune. So nothing is taken from
//! it until the baseline has read a copy of its first bytes.

use std::fs::File;
use std::io::{self, PipeReader, PipeWriter, Read, Seek, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::fs::{FileExt, FileTypeExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{panic, thread};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::{ioctl_fionbio, ioctl_fionread, retry_on_intr};
use rustix::net::{RecvFlags, recv};
use rustix::pipe::{SpliceFlags, tee};

/// What a pipe holds.
const CHUNK: usize = 64 << 10;

/// No more than this is kept.
const LONGEST: u64 = 4 << 30;

/// How often to look whether the baseline has begun to read.
const LOOK_EVERY: Duration = Duration::from_millis(2);

/// A pipe that stays empty for this long is mentioned, in case the run is waiting for it.
const SUSPICIOUS_SILENCE: Duration = Duration::from_secs(10);

pub(super) struct Pipe {
    source: File,
    /// Has all that was taken from the source.
    buffer: PathBuf,
    has_ended: bool,
}

/// Our ends of the pipe that one run reads.
struct Feed {
    reader: PipeReader,
    writer: PipeWriter,
    /// Becomes readable when the run has ended.
    ended: PipeReader,
}

impl Pipe {
    pub fn open(buffer: PathBuf) -> io::Result<Self> {
        File::options().write(true).create_new(true).mode(0o600).open(&buffer)?;
        let source = io::stdin().as_fd().try_clone_to_owned()?.into();
        Ok(Self { source, buffer, has_ended: false })
    }

    pub fn buffer(&self) -> &Path {
        &self.buffer
    }

    /// Whether the buffer has all that there is, so that runs can read it instead.
    pub fn has_ended(&self) -> bool {
        self.has_ended
    }

    /// Calls `run` with a pipe that gives the whole input. Also says whether any of it was read.
    pub fn feed<T: Send>(
        &mut self,
        note: &dyn Fn(String),
        run: impl FnOnce(OwnedFd) -> T + Send,
    ) -> io::Result<(T, bool)> {
        let ((reader, writer), (ended, running)) = (io::pipe()?, io::pipe()?);
        ioctl_fionbio(&writer, true)?;
        let input = reader.try_clone()?.into();
        thread::scope(|scope| {
            let run = scope.spawn(move || (run(input), drop(running)).0);
            let fed = self.pump(Feed { reader, writer, ended }, note);
            let outcome = run.join().unwrap_or_else(|payload| panic::resume_unwind(payload));
            Ok((outcome, fed?))
        })
    }

    fn pump(&mut self, mut feed: Feed, note: &dyn Fn(String)) -> io::Result<bool> {
        let mut buffer = File::options().read(true).append(true).open(&self.buffer)?;
        let mut chunk = vec![0; CHUNK];
        if buffer.metadata()?.len() == 0 {
            let Some(offered) = self.offer(&mut feed, &mut chunk, note)? else { return Ok(false) };
            self.source.read_exact(&mut chunk[..offered])?;
            buffer.write_all(&chunk[..offered])?;
        }
        // The run may be sent what earlier ones took, and then what is new.
        loop {
            let mut length = buffer.read(&mut chunk)?;
            if length == 0 && feed.wait(self.source.as_fd(), PollFlags::IN, None)? {
                length = self.source.read(&mut chunk)?;
                self.has_ended = length == 0;
                buffer.write_all(&chunk[..length])?;
            }
            if buffer.stream_position()? > LONGEST {
                return Err(io::Error::other("it is over 4 GiB; save it, and give the file"));
            }
            if length == 0 || !feed.send(&chunk[..length])? {
                return Ok(true);
            }
        }
    }

    /// Sends a copy of the first bytes. Gives their count once the run has read any.
    fn offer(
        &mut self,
        feed: &mut Feed,
        chunk: &mut [u8],
        note: &dyn Fn(String),
    ) -> io::Result<Option<usize>> {
        let source = self.source.as_fd();
        if !feed.wait(source, PollFlags::IN, Some(SUSPICIOUS_SILENCE))?
            && !feed.has_ended(Duration::ZERO)?
        {
            let silence = "Standard input is a pipe with nothing in it yet.";
            note(format!("{silence} If the workload is waiting for it, add </dev/null."));
        }
        if !feed.wait(source, PollFlags::IN, None)? {
            return Ok(None);
        }
        let length = self.peek(&mut chunk[..rustix::pipe::PIPE_BUF])?;
        self.has_ended = length == 0;
        if length == 0 || !feed.send(&chunk[..length])? {
            return Ok(None);
        }
        loop {
            let has_ended = feed.has_ended(LOOK_EVERY)?;
            if ioctl_fionread(&feed.reader)? < length as u64 {
                return Ok(Some(length));
            }
            if has_ended {
                return Ok(None);
            }
        }
    }

    /// Reads without taking.
    fn peek(&self, bytes: &mut [u8]) -> io::Result<usize> {
        let kind = self.source.metadata()?.file_type();
        if kind.is_socket() {
            return Ok(recv(&self.source, bytes, RecvFlags::PEEK)?.0);
        }
        if kind.is_file() {
            return self.source.read_at(bytes, (&self.source).stream_position()?);
        }
        let (mut reader, writer) = io::pipe()?;
        tee(&self.source, writer, bytes.len(), SpliceFlags::empty())?;
        reader.read(bytes)
    }
}

impl Feed {
    /// Says whether `descriptor` is ready, unless the run ends or the time is up first.
    fn wait(
        &self,
        descriptor: BorrowedFd,
        event: PollFlags,
        most: Option<Duration>,
    ) -> io::Result<bool> {
        let mut sources =
            [PollFd::from_borrowed_fd(descriptor, event), PollFd::new(&self.ended, PollFlags::IN)];
        let timeout = most.and_then(|time| Timespec::try_from(time).ok());
        retry_on_intr(|| poll(&mut sources, timeout.as_ref()))?;
        Ok(!sources[0].revents().is_empty())
    }

    /// Waits for the run's end, but only for `patience`.
    fn has_ended(&self, patience: Duration) -> io::Result<bool> {
        self.wait(self.ended.as_fd(), PollFlags::IN, Some(patience))
    }

    /// Says whether all was sent before the run ended.
    fn send(&mut self, mut bytes: &[u8]) -> io::Result<bool> {
        while !bytes.is_empty() && self.wait(self.writer.as_fd(), PollFlags::OUT, None)? {
            bytes = &bytes[self.writer.write(bytes)?..];
        }
        Ok(bytes.is_empty())
    }
}
