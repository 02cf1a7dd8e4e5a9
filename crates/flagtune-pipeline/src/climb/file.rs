//! One file's part in the search.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::{Edit, Pipeline, Place};

/// What is remembered of a file from one run to the next.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Standing {
    pub edits: Vec<Edit>,
    /// The log ratio of their cost to that of no edits.
    pub cost: f64,
    pub seconds: f64,
    pub tries: usize,
    /// A whole list to try next.
    pub opening: Option<Vec<Edit>>,
    pub tried: BTreeSet<Edit>,
    /// Those of `edits` that have been seen to matter.
    pub needed: BTreeSet<Edit>,
    /// Those that have been seen to matter since `edits` last grew.
    pub still_needed: BTreeSet<Edit>,
}

impl Standing {
    pub fn seconds_a_try(&self) -> f64 {
        self.seconds / self.tries.max(1) as f64
    }

    /// The edits that may not matter, those that have never been seen to first.
    pub fn doubted(&self) -> impl Iterator<Item = &Edit> {
        let unproven = self.edits.iter().filter(|edit| !self.needed.contains(edit));
        let is_old = |edit: &&Edit| self.needed.contains(edit) && !self.still_needed.contains(edit);
        unproven.chain(self.edits.iter().filter(is_old))
    }

    /// Goes back to `edits`, and lets the others be tried again.
    pub fn fall_back(&mut self, edits: Vec<Edit>, cost: f64) {
        for lost in self.edits.iter().filter(|edit| !edits.contains(edit)) {
            self.tried.remove(lost);
            self.needed.remove(lost);
        }
        (self.edits, self.cost) = (edits, cost);
    }
}

/// How far this run has got with a file.
pub(super) enum State {
    Unopened,
    Opening,
    Open(Open),
    Closed,
}

pub(super) struct Open {
    pub start: Pipeline,
    pub places: Vec<Place>,
    /// Its share of the effort.
    pub weight: f64,
    /// The edits that the tries which are out add or remove; `None` for a whole list.
    pub out: Vec<Option<Edit>>,
    /// No new edit could be drawn.
    pub is_exhausted: bool,
}
