//! Context for errors from the operating system.

use std::fmt::Display;
use std::io;

/// Says what was being attempted, and keeps the error's kind.
pub(crate) fn failed(what: impl Display, cause: impl Into<io::Error>) -> io::Error {
    let cause = cause.into();
    io::Error::new(cause.kind(), format!("{what}: {cause}"))
}

/// Turns the C convention, -1 and `errno`, into a result. It does not allocate.
pub(crate) fn check<T: PartialEq + From<i8>>(returned: T) -> io::Result<T> {
    if returned == T::from(-1) { Err(io::Error::last_os_error()) } else { Ok(returned) }
}

/// Makes a C call again for as long as a signal interrupts it.
pub(crate) fn retry_interrupted(mut call: impl FnMut() -> i32) -> io::Result<i32> {
    loop {
        match check(call()) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            result => return result,
        }
    }
}
