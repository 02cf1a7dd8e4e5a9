//! Upper limits on second objectives.

use std::fmt;
use std::str::FromStr;

use serde_with::{DeserializeFromStr, SerializeDisplay};

use super::Quantity;
use crate::values::{Bytes, Span};

/// An upper limit, written `size=64KiB`, or `time=1.1x` for a multiple of the baseline's.
#[derive(Clone, Copy, Debug, PartialEq, SerializeDisplay, DeserializeFromStr)]
pub struct Limit {
    /// What is limited.
    pub quantity: Quantity,
    most: f64,
    relative: bool,
}

impl Limit {
    /// The highest value allowed, given the baseline's.
    pub fn ceiling(self, baseline: f64) -> f64 {
        if self.relative { self.most * baseline } else { self.most }
    }
}

impl FromStr for Limit {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let malformed = || format!("`{text}` is not a limit such as size=64KiB or time=1.1x");
        let (name, most) = text.split_once('=').ok_or_else(malformed)?;
        let quantity = name.trim_end_matches('<').trim().parse()?;
        let number = |text: &str| {
            text.trim().parse().ok().filter(|n: &f64| n.is_finite()).ok_or_else(malformed)
        };
        let multiple = most.trim().strip_suffix('x');
        let most = match (multiple, quantity) {
            (Some(multiple), _) => number(multiple)?,
            (None, Quantity::Time) => most.parse::<Span>()?.0.as_secs_f64(),
            (None, Quantity::Size | Quantity::Ram | Quantity::Memory) => {
                most.parse::<Bytes>()?.0 as f64
            }
            (None, Quantity::Counter(_) | Quantity::Metric) => number(most)?,
        };
        Ok(Self { quantity, most, relative: multiple.is_some() })
    }
}

impl fmt::Display for Limit {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}={}{}", self.quantity, self.most, if self.relative { "x" } else { "" })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn limits_take_units_or_a_multiple_and_read_back_what_they_print() {
        for (text, ceiling) in [
            ("size=64KiB", 65536.0),
            ("time <= 250ms", 0.25),
            ("ram=1.5x", 150.0),
            ("metric=-2", -2.0),
        ] {
            let limit: Limit = text.parse().unwrap();
            assert_eq!(limit.ceiling(100.0), ceiling);
            assert_eq!(limit.to_string().parse(), Ok(limit));
        }
        for text in ["size", "size=big", "speed=1", "time=nanx"] {
            assert!(text.parse::<Limit>().is_err(), "{text}");
        }
    }
}
