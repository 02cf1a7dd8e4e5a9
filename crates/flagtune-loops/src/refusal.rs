//! Why loops are left alone.

/// Loops that could not be proved safe to fuse.
#[derive(Clone, Debug, PartialEq)]
pub struct Refusal {
    /// The function that they are in.
    pub function: String,
    /// The line of each loop.
    pub lines: Vec<usize>,
    /// What stands in the way.
    pub reason: String,
}

/// A result, or the reason for a refusal.
pub(crate) type Proved<T> = Result<T, String>;

/// Returns a formatted reason.
macro_rules! refuse {
    ($($reason:tt)+) => {
        return Err(format!($($reason)+))
    };
}
pub(crate) use refuse;
