//! Values with units, read the same way from the command line and from `flagtune.toml`.

use std::fmt;
use std::marker::PhantomData;
use std::str::FromStr;
use std::time::Duration;

use bytesize::ByteSize;
use serde::de::value::{SeqAccessDeserializer, StrDeserializer};
use serde::de::{self, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};

/// A length of time: `90s`, `1h 30m`, or a bare number of seconds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Span(pub Duration);

/// A number of bytes: `512MiB`, `2 GB`, or a bare number.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Bytes(pub u64);

/// A number that is not negative, also written as a percentage: `0.02` or `2%`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Share(pub f64);

impl Span {
    /// Keeps deadlines far from the end of the clock's range.
    const LONGEST: Duration = Duration::from_secs(365 * 24 * 3600);
}

impl FromStr for Span {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let duration = match text.trim().parse() {
            Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
            Err(_) => humantime::parse_duration(text).ok(),
        };
        duration
            .filter(|duration| !duration.is_zero() && *duration <= Self::LONGEST)
            .map(Self)
            .ok_or_else(|| format!("`{text}` is not a time from 1ms to a year, such as 90s or 2h"))
    }
}

impl Serialize for Span {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&humantime::format_duration(self.0))
    }
}

impl FromStr for Bytes {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.trim().parse() {
            Ok(ByteSize(bytes)) if bytes > 0 => Ok(Self(bytes)),
            _ => Err(format!("`{text}` is not a size above zero, such as 64KiB or 2GB")),
        }
    }
}

impl FromStr for Share {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (number, whole) = text.trim().strip_suffix('%').map_or((text, 1.0), |n| (n, 100.0));
        match number.trim().parse::<f64>() {
            Ok(value) if value.is_finite() && value >= 0.0 => Ok(Self(value / whole)),
            _ => Err(format!("`{text}` is not a number from zero up, such as 1e-9 or 2%")),
        }
    }
}

impl Share {
    /// Refuses a bare number from 1 up, such as `5`, which would be 500% and is more likely 5%.
    pub(crate) fn unambiguous(text: &str) -> Result<Self, String> {
        match text.parse()? {
            Self(number) if number >= 1.0 && !text.contains('%') => {
                let whole = 100.0 * number;
                Err(format!(
                    "{number} means {whole}%, which is seldom meant; write {number}% (or {}), or else {whole}%",
                    number / 100.0
                ))
            }
            share => Ok(share),
        }
    }
}

/// Reads a `T` from a string, or from a number as if it had been quoted.
struct Spelled<T>(PhantomData<T>);

impl<T: FromStr<Err = String>> Visitor<'_> for Spelled<T> {
    type Value = T;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a number, or a string with a unit")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<T, E> {
        text.parse().map_err(E::custom)
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<T, E> {
        self.visit_str(&number.to_string())
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<T, E> {
        self.visit_str(&number.to_string())
    }

    fn visit_f64<E: de::Error>(self, number: f64) -> Result<T, E> {
        self.visit_str(&number.to_string())
    }
}

macro_rules! deserialize_as_spelled {
    ($($name:ty),+) => {$(
        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                deserializer.deserialize_any(Spelled(PhantomData))
            }
        }
    )+};
}
deserialize_as_spelled!(Span, Bytes, Share);

/// Reads a list, or one string that `split` turns into the list's items.
struct List<T> {
    split: fn(&str) -> Option<Vec<String>>,
    item: PhantomData<T>,
}

impl<'de, T: Deserialize<'de>> Visitor<'de> for List<T> {
    type Value = Vec<T>;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a string or a list of strings")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Vec<T>, E> {
        let items = (self.split)(text).ok_or_else(|| E::custom("a quote is not closed"))?;
        items.iter().map(|item| T::deserialize(StrDeserializer::new(item))).collect()
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Vec<T>, A::Error> {
        Vec::deserialize(SeqAccessDeserializer::new(items))
    }
}

/// For repeatable options: `run = "a"` means `run = ["a"]`.
pub(crate) fn one_or_many<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    deserializer: D,
) -> Result<Vec<T>, D::Error> {
    deserializer.deserialize_any(List { split: |text| Some(vec![text.into()]), item: PhantomData })
}

/// For options that the command line splits at commas.
pub(crate) fn comma_separated<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    deserializer: D,
) -> Result<Vec<T>, D::Error> {
    let split = |text: &str| Some(text.split(',').map(|item| item.trim().into()).collect());
    deserializer.deserialize_any(List { split, item: PhantomData })
}

/// For flags: `flags = "-Iinc -lm"` is split as a shell would.
pub(crate) fn words<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    deserializer.deserialize_any(List { split: shlex::split, item: PhantomData })
}

/// For exit statuses: `exit-status = 20` means `exit-status = [20]`.
pub(crate) fn statuses<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<u8>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "expected a number from 0 to 255, or a list of them")]
    enum Statuses {
        One(u8),
        Many(Vec<u8>),
    }
    Ok(match Statuses::deserialize(deserializer)? {
        Statuses::One(status) => vec![status],
        Statuses::Many(statuses) => statuses,
    })
}
