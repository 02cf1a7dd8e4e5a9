//! Reads flags as settings: the reverse of [`Catalogue::flags`].

use std::collections::BTreeMap;

use super::{Catalogue, spelling};

impl Catalogue {
    /// The value that the flags in `text` give each knob, where that is not the baseline's. A later
    /// flag overrides an earlier one, and one that may not be tried is passed over.
    pub fn settings(&self, text: &str) -> BTreeMap<usize, i64> {
        let mut settings = BTreeMap::new();
        for flag in spelling::parse(text) {
            let mut drafts = self.drafts.iter().enumerate();
            let Some((knob, draft)) = drafts.find(|(_, draft)| draft.is_set_by(&flag)) else {
                continue;
            };
            match draft.value_of(&flag).filter(|value| *value != draft.default()) {
                Some(value) => settings.insert(knob, value),
                None => settings.remove(&knob),
            };
        }
        settings
    }

    /// `text` without the options that the baseline gives, either way. Levels do not count.
    pub fn beyond_baseline(&self, text: &str) -> String {
        let mut flags = spelling::parse(text);
        flags.retain(|flag| !self.spelled.contains(&spelling::key(flag)));
        flags.join(" ")
    }
}
