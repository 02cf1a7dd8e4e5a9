//! A knob while it is still being edited and probed.

use super::probe::Stage;
use super::table::Entry;
use super::{Class, Goal, Knob, Values, spelling};

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Draft {
    pub name: String,
    pub group: String,
    pub class: Class,
    pub whole_program: bool,
    pub weight: f64,
    pub shape: Shape,
    /// Flags without which it does nothing.
    pub needs: Vec<String>,
    pub stage: Stage,
    /// Whether the user asked for it by name.
    pub included: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Shape {
    /// The values besides the baseline's.
    Choices(Vec<Choice>),
    Range(Range),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Range {
    pub low: i64,
    pub high: i64,
    pub default: i64,
    pub log: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Choice {
    /// How levers and users name it: `-march=native` for whatever that comes to.
    pub label: String,
    pub flags: Vec<String>,
    /// Other ways to say it, should the compiler refuse `flags`.
    pub fallbacks: Vec<Vec<String>>,
}

impl Choice {
    pub fn new(label: &str, flags: Vec<String>) -> Self {
        Self { label: label.into(), flags, fallbacks: Vec::new() }
    }

    pub fn of(flag: String) -> Self {
        Self::new(&flag.clone(), vec![flag])
    }
}

impl Draft {
    pub fn new(entry: &Entry, goal: Goal, shape: Shape) -> Self {
        Self {
            name: entry.name.clone(),
            group: entry.group.clone(),
            class: entry.class,
            whole_program: entry.whole,
            weight: entry.weight(goal),
            shape,
            needs: spelling::parse(&entry.needs),
            stage: if entry.links { Stage::Link } else { Stage::Compile },
            included: false,
        }
    }

    pub fn is_set_by(&self, flag: &str) -> bool {
        spelling::key(&self.name) == spelling::key(flag)
    }

    pub fn choices(&self) -> &[Choice] {
        match &self.shape {
            Shape::Choices(choices) => choices,
            Shape::Range(_) => &[],
        }
    }

    /// The value that a flag names: a choice's index, counting the baseline as 0, or the number.
    pub fn value_of(&self, flag: &str) -> Option<i64> {
        match &self.shape {
            Shape::Choices(choices) => {
                (1..).zip(choices).find(|(_, choice)| choice.label == flag).map(|(index, _)| index)
            }
            Shape::Range(range) => {
                Some(spelling::split(flag).1?.parse::<i64>().ok()?.clamp(range.low, range.high))
            }
        }
    }

    /// The value that leaves the baseline as it is.
    pub fn default(&self) -> i64 {
        match &self.shape {
            Shape::Choices(_) => 0,
            Shape::Range(range) => range.default,
        }
    }

    pub fn knob(&self) -> Knob {
        let values = match self.shape {
            Shape::Choices(ref choices) => {
                let spelled = choices.iter().map(|choice| spelling::words(&choice.flags));
                Values::Choice([Vec::new()].into_iter().chain(spelled).collect())
            }
            Shape::Range(Range { low, high, default, log }) => {
                let prefix = spelling::words([format!("{}=", self.name)]);
                Values::Integer { prefix, low, high, default, log }
            }
        };
        Knob {
            name: self.name.clone(),
            group: self.group.clone(),
            class: self.class,
            whole_program: self.whole_program,
            weight: self.weight,
            values,
        }
    }
}
