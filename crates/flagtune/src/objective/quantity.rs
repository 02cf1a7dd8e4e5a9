//! The things that can be measured.

use std::fmt;
use std::str::FromStr;

use flagtune_measure::Counter;
use serde_with::{DeserializeFromStr, SerializeDisplay};

use crate::units;

/// Something that can be optimised or limited.
#[derive(Clone, Copy, Debug, PartialEq, Eq, SerializeDisplay, DeserializeFromStr)]
pub enum Quantity {
    /// A run's wall-clock time, in seconds.
    Time,
    /// The bytes of code and initialised data: what goes into flash.
    Size,
    /// The bytes of static data: what the program takes of RAM before it runs.
    Ram,
    /// A run's peak resident memory, in bytes.
    Memory,
    /// A performance counter.
    Counter(Counter),
    /// The figure that the program prints itself.
    Metric,
}

impl Quantity {
    /// Whether it is read from the built program, and so has no noise.
    pub fn is_static(self) -> bool {
        matches!(self, Self::Size | Self::Ram)
    }

    /// Whether it is likely to fall when the program gets faster.
    pub(crate) fn follows_time(self) -> bool {
        matches!(self, Self::Time | Self::Metric | Self::Counter(_))
    }

    /// `value` with its unit.
    pub fn show(self, value: f64) -> String {
        match self {
            Self::Time => units::seconds(value),
            Self::Size | Self::Ram => format!("{value:.0} B"),
            Self::Memory => bytesize::ByteSize(value as u64).to_string(),
            Self::Counter(_) => format!("{value:.0}"),
            Self::Metric => units::number(value),
        }
    }
}

impl FromStr for Quantity {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text {
            "time" => Ok(Self::Time),
            "size" | "flash" => Ok(Self::Size),
            "ram" => Ok(Self::Ram),
            "memory" => Ok(Self::Memory),
            "metric" => Ok(Self::Metric),
            _ => match text.strip_prefix("counter:") {
                Some(name) => name.parse().map(Self::Counter).map_err(|error| format!("{error}")),
                None => Err(format!(
                    "`{text}` is not one of time, size, ram, memory, counter:NAME and metric"
                )),
            },
        }
    }
}

impl fmt::Display for Quantity {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Time => formatter.write_str("time"),
            Self::Size => formatter.write_str("size"),
            Self::Ram => formatter.write_str("ram"),
            Self::Memory => formatter.write_str("memory"),
            Self::Counter(counter) => write!(formatter, "counter:{counter}"),
            Self::Metric => formatter.write_str("metric"),
        }
    }
}
