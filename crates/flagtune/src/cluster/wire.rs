//! Messages as lines of JSON.

use std::io::{self, BufRead, Read, Write};
use std::path::PathBuf;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// Both ends must be this same release: the messages' types are its own.
pub(super) const VERSION: &str = concat!(env!("CARGO_PKG_VERSION"), " (protocol 1)");

/// Starts every message, since login scripts and launchers print things of their own.
const MARK: &[u8] = b"@flagtune ";

/// Far above the largest message, which is a conclusion with a large program's profiles.
const LONGEST_LINE: u64 = 1 << 30;

/// The coordinator's first message. Its form never changes, so that any release can read `version`.
#[derive(Serialize, Deserialize)]
pub(super) struct Greeting {
    pub version: String,
    /// The user's folder, on a file system that both share.
    pub root: PathBuf,
    pub options: serde_json::Value,
}

/// Writes `messages` until they end or nobody reads, and a heartbeat whenever there is none.
pub(super) fn send_all(
    mut out: impl Write,
    messages: &Receiver<String>,
    heartbeat: Duration,
) -> io::Result<()> {
    loop {
        let message = match messages.recv_timeout(heartbeat) {
            Ok(message) => message,
            Err(RecvTimeoutError::Timeout) => "null".into(),
            Err(RecvTimeoutError::Disconnected) => return Ok(()),
        };
        out.write_all(&[MARK, message.as_bytes(), b"\n"].concat())?;
        out.flush()?;
    }
}

pub(super) fn encode(message: &impl Serialize) -> String {
    serde_json::to_string(message).expect("messages are plain data")
}

/// The next message, or `None` for a heartbeat. The end of the input is an error, because neither
/// side is meant to stop before it is told to.
pub(super) fn receive<T: DeserializeOwned>(input: &mut impl BufRead) -> io::Result<Option<T>> {
    loop {
        let mut line = Vec::new();
        input.take(LONGEST_LINE).read_until(b'\n', &mut line)?;
        if !line.ends_with(b"\n") {
            return Err(io::Error::new(io::ErrorKind::UnexpectedEof, "the connection closed"));
        }
        if let Some(start) = line.windows(MARK.len()).position(|window| window == MARK) {
            return Ok(serde_json::from_slice(&line[start + MARK.len()..])?);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(flagtune_testkit::seeded())]

        #[test]
        fn messages_survive_a_banner_and_a_cut_off_end(
            messages in prop::collection::vec("(?s).{0,40}", 1..5), banner in "[a-z \n]{0,30}",
        ) {
            let (sender, queue) = mpsc::channel();
            messages.iter().for_each(|message| sender.send(encode(message)).unwrap());
            drop(sender);
            let mut bytes = banner.into_bytes();
            send_all(&mut bytes, &queue, Duration::MAX).unwrap();
            bytes.extend(b"@flagtune null\n@flagtune \"cut");

            let mut input = &bytes[..];
            for message in messages {
                prop_assert_eq!(receive(&mut input).unwrap(), Some(message));
            }
            prop_assert_eq!(receive::<String>(&mut input).unwrap(), None);
            prop_assert!(receive::<String>(&mut input).is_err());
        }
    }
}
