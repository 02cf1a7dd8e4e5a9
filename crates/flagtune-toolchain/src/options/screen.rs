//! Finds the values that this compiler refuses, in as few runs as possible.

use std::collections::BTreeMap;

use super::draft::{Draft, Shape};
use super::probe::{self, Prober, Stage};
use super::{CatalogueError, LeftOut};
use crate::Language;

pub(super) struct Screen<'a> {
    pub prober: &'a Prober<'a>,
    pub language: Language,
    /// The baseline's flags, which the compiler is known to accept.
    pub context: &'a [String],
}

/// One value of one draft.
struct Sample {
    draft: usize,
    value: usize,
    flags: Vec<String>,
}

/// The compiler's message for each refused value, by draft and value.
type Refusals = BTreeMap<(usize, usize), String>;

impl Screen<'_> {
    /// Removes refused values from the drafts selected, and then drafts that have no value left.
    pub fn apply(
        &self,
        drafts: &mut Vec<Draft>,
        selected: impl Fn(&Draft) -> bool,
    ) -> Result<Vec<LeftOut>, CatalogueError> {
        let refusals = probe::for_each(&batches(drafts, selected), |(stage, batch)| {
            self.refusals(*stage, &batch.iter().collect::<Vec<_>>())
        })?;
        let mut emptied = BTreeMap::new();
        // From the back, so that a removal leaves the other indices valid.
        for ((index, value), message) in
            refusals.into_iter().flatten().collect::<Refusals>().into_iter().rev()
        {
            let draft = &mut drafts[index];
            if !self.fall_back(draft, value)? {
                if let Shape::Choices(choices) = &mut draft.shape {
                    choices.remove(value);
                }
                if draft.choices().is_empty() {
                    emptied.insert(index, message);
                }
            }
        }
        let left_out = emptied.into_iter().rev().map(|(index, message)| LeftOut {
            name: drafts.remove(index).name,
            reason: format!("refused by the compiler: {}", gist(&message)),
        });
        Ok(left_out.collect())
    }

    /// The compiler's complaint about these flags, if it has one.
    pub fn complaint(
        &self,
        stage: Stage,
        flags: &[String],
    ) -> Result<Option<String>, CatalogueError> {
        let reply = self.prober.build(self.language, stage, &[self.context, flags].concat())?;
        Ok((!reply.succeeded).then_some(reply.stderr))
    }

    fn refusals(&self, stage: Stage, batch: &[&Sample]) -> Result<Refusals, CatalogueError> {
        let mut flags = Vec::new();
        for flag in batch.iter().flat_map(|sample| &sample.flags) {
            // LLVM before 15 takes each of its options only once.
            if !flags.contains(flag) {
                flags.push(flag.clone());
            }
        }
        let Some(message) = self.complaint(stage, &flags)? else { return Ok(Refusals::new()) };
        if let [sample] = batch {
            return Ok(Refusals::from([((sample.draft, sample.value), message)]));
        }
        let (named, others): (Vec<&Sample>, Vec<_>) =
            batch.iter().partition(|sample| sample.flags.iter().any(|flag| names(&message, flag)));
        let parts: Vec<_> = if named.is_empty() {
            batch.chunks(batch.len().div_ceil(2)).collect()
        } else {
            named.chunks(1).chain(others.chunks(batch.len())).collect()
        };
        Ok(probe::for_each(&parts, |part| self.refusals(stage, part))?
            .into_iter()
            .flatten()
            .collect())
    }

    /// Respells a refused choice in the first other way that is accepted, if there is one.
    fn fall_back(&self, draft: &mut Draft, value: usize) -> Result<bool, CatalogueError> {
        let Shape::Choices(choices) = &mut draft.shape else { return Ok(false) };
        for flags in std::mem::take(&mut choices[value].fallbacks) {
            if self.complaint(draft.stage, &flags)?.is_none() {
                choices[value].flags = flags;
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// Batches with one value of every draft, since a later value would hide an earlier one.
///
/// Options that need a link go alone.
fn batches(drafts: &[Draft], selected: impl Fn(&Draft) -> bool) -> Vec<(Stage, Vec<Sample>)> {
    let mut rounds: BTreeMap<usize, Vec<Sample>> = BTreeMap::new();
    let mut links = Vec::new();
    for (index, draft) in drafts.iter().enumerate().filter(|(_, draft)| selected(draft)) {
        let values = match &draft.shape {
            Shape::Choices(choices) => choices.iter().map(|choice| choice.flags.clone()).collect(),
            Shape::Range(range) => {
                [range.low, range.high].map(|end| vec![format!("{}={end}", draft.name)]).to_vec()
            }
        };
        for (value, flags) in values.into_iter().enumerate() {
            let sample =
                Sample { draft: index, value, flags: [draft.needs.clone(), flags].concat() };
            match draft.stage {
                Stage::Compile => rounds.entry(value).or_default().push(sample),
                Stage::Link => links.push((Stage::Link, vec![sample])),
            }
        }
    }
    rounds.into_values().map(|batch| (Stage::Compile, batch)).chain(links).collect()
}

/// Whether a message quotes a flag.
fn names(message: &str, flag: &str) -> bool {
    let word = flag.trim_start_matches("-mllvm ").trim_start_matches("-Cllvm-args=");
    message.contains(&format!("argument '{word}'")) || message.contains(&format!("option '{word}'"))
}

/// The first line of a message, without the name of the program that wrote it.
fn gist(message: &str) -> &str {
    let line = message.lines().next().unwrap_or("it gave no message");
    let line = line.split_once(": ").map_or(line, |(_, rest)| rest);
    line.trim_start_matches("error: ").split("  Try:").next().unwrap_or(line)
}
