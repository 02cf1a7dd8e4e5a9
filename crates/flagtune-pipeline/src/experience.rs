//! What each edit has done so far, in any file.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{Edit, Seeds};

/// A seed's expected gain counts as this many tries.
const SEED_TRIES: f64 = 2.0;

/// An edit that is no seed starts as if it had been tried this often in vain, since most that win
/// once do so by luck.
const DOUBT: f64 = 2.0;

/// What a random edit is expected to gain before any has been tried, and the tries that this counts as.
const FIRST_GUESS: Record = Record { gains: 0.005, losses: 0.0, tries: 20.0 };

/// What a file gained by having an edit, and the part of a try that this counts as.
#[derive(Clone, Copy)]
pub(crate) struct Lesson {
    pub gain: f64,
    pub weight: f64,
}

/// Sums over tries, as log ratios.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
struct Record {
    gains: f64,
    losses: f64,
    tries: f64,
}

impl Record {
    fn add(&mut self, Lesson { gain, weight }: Lesson) {
        self.gains += weight * gain.max(0.0);
        self.losses -= weight * gain.min(0.0);
        self.tries += weight;
    }
}

/// A try that loses is thrown away, so what it promises is the mean of its gains alone.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Experience {
    /// The seeds, and every edit that has gained somewhere.
    edits: BTreeMap<Edit, Record>,
    random: Record,
}

impl Experience {
    pub fn new(seeds: &Seeds) -> Self {
        let seeded = |(edit, percent): (&Edit, &f64)| {
            let gains = SEED_TRIES * percent / 100.0;
            (edit.clone(), Record { gains, losses: gains, tries: SEED_TRIES })
        };
        Self { edits: seeds.gains.iter().map(seeded).collect(), random: FIRST_GUESS }
    }

    pub fn learn(&mut self, edit: &Edit, lesson: Lesson) {
        if lesson.gain > 0.0 || self.edits.contains_key(edit) {
            let new = Record { tries: DOUBT, ..Record::default() };
            self.edits.entry(edit.clone()).or_insert(new).add(lesson);
        }
    }

    pub fn learn_of_random(&mut self, lesson: Lesson) {
        self.random.add(lesson);
    }

    /// Each known edit, with what adding it to a file promises.
    pub fn additions(&self) -> impl Iterator<Item = (&Edit, f64)> {
        self.edits.iter().map(|(edit, record)| (edit, record.gains / record.tries))
    }

    /// What taking an edit from a file promises.
    pub fn of_removal(&self, edit: &Edit) -> f64 {
        self.edits.get(edit).map_or(0.0, |record| record.losses / record.tries)
    }

    pub fn of_random(&self) -> f64 {
        self.random.gains / self.random.tries
    }
}
