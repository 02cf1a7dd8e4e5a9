//! One change to a pipeline, and its text.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::SyntaxError;

/// Passes of the starting pipeline: `licm` is all of that name, and `licm#2` the second.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    /// The name, without options.
    pub name: String,
    /// Which of them, from 1.
    pub number: Option<usize>,
}

impl Place {
    /// Whether it names `one`, which is the place of a single pass.
    pub(crate) fn covers(&self, one: &Self) -> bool {
        self.name == one.name && (self.number.is_none() || self.number == one.number)
    }

    fn read(text: &str) -> Option<Self> {
        let (name, number) = match text.split_once('#') {
            Some((name, number)) => (name, Some(number.parse().ok().filter(|n| *n > 0)?)),
            None => (text, None),
        };
        (!name.is_empty()).then(|| Self { name: name.into(), number })
    }
}

impl fmt::Display for Place {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.name)?;
        self.number.iter().try_for_each(|number| write!(out, "#{number}"))
    }
}

/// One change to a pipeline. It does nothing to one that lacks its places.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum Edit {
    /// `drop licm#2`
    Drop(Place),
    /// `repeat instcombine`
    Repeat(Place),
    /// `insert sink after gvn`
    Insert(String, Place),
    /// `move reassociate after gvn`
    Move(Place, Place),
    /// `set gvn no-pre`
    Set(Place, String),
}

impl Edit {
    /// The name of the pass that it adds, removes or changes.
    pub fn pass(&self) -> &str {
        match self {
            Self::Insert(name, _) => name,
            Self::Drop(place)
            | Self::Repeat(place)
            | Self::Move(place, _)
            | Self::Set(place, _) => &place.name,
        }
    }

    fn read(text: &str) -> Option<Self> {
        let at = Place::read;
        Some(match text.split_whitespace().collect::<Vec<_>>()[..] {
            ["drop", place] => Self::Drop(at(place)?),
            ["repeat", place] => Self::Repeat(at(place)?),
            ["insert", name, "after", place] => Self::Insert(name.into(), at(place)?),
            ["move", from, "after", to] => Self::Move(at(from)?, at(to)?),
            ["set", place, option] => Self::Set(at(place)?, option.into()),
            _ => return None,
        })
    }
}

impl FromStr for Edit {
    type Err = SyntaxError;

    fn from_str(text: &str) -> Result<Self, SyntaxError> {
        Self::read(text).ok_or_else(|| SyntaxError {
            text: text.into(),
            expected: "an edit: write `drop A`, `repeat A`, `insert A after B`, `move A after B` \
                       or `set A OPTION`, with `A#2` for the second A",
        })
    }
}

impl fmt::Display for Edit {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Drop(place) => write!(out, "drop {place}"),
            Self::Repeat(place) => write!(out, "repeat {place}"),
            Self::Insert(name, place) => write!(out, "insert {name} after {place}"),
            Self::Move(from, to) => write!(out, "move {from} after {to}"),
            Self::Set(place, option) => write!(out, "set {place} {option}"),
        }
    }
}

impl TryFrom<String> for Edit {
    type Error = SyntaxError;

    fn try_from(text: String) -> Result<Self, SyntaxError> {
        text.parse()
    }
}

impl From<Edit> for String {
    fn from(edit: Edit) -> Self {
        edit.to_string()
    }
}
