//! Collects one output stream, up to a limit.

use std::io;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;

use rustix::fs::{OFlags, fcntl_setfl};
use rustix::io::Errno;
use rustix::pipe::{PipeFlags, pipe_with};

const CHUNK: usize = 64 << 10;

pub(super) struct Capture {
    pub reader: OwnedFd,
    /// Kept open here too: the end of a run is the leader's exit, never the end of its output.
    pub writer: OwnedFd,
    bytes: Vec<u8>,
    limit: usize,
}

impl Capture {
    pub fn new(limit: usize) -> io::Result<Self> {
        let (reader, writer) = pipe_with(PipeFlags::CLOEXEC)?;
        fcntl_setfl(&reader, OFlags::NONBLOCK)?;
        Ok(Self { reader, writer, bytes: Vec::new(), limit })
    }

    /// Reads once, so that a flood cannot keep the caller from its other duties. Returns whether
    /// there may be more to read.
    pub fn read(&mut self) -> io::Result<bool> {
        let mut chunk = [MaybeUninit::uninit(); CHUNK];
        match rustix::io::read(&self.reader, &mut chunk) {
            Ok((bytes, _)) => {
                self.bytes.extend_from_slice(bytes);
                Ok(!self.is_flooded())
            }
            Err(Errno::AGAIN) => Ok(false),
            Err(error) => Err(error.into()),
        }
    }

    pub fn is_flooded(&self) -> bool {
        self.bytes.len() > self.limit
    }

    pub fn into_bytes(mut self) -> Vec<u8> {
        self.bytes.truncate(self.limit);
        self.bytes
    }
}
