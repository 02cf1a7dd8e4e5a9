//! The passes that edits may touch, and the edits that are known to pay.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::Edit;

/// What a pipeline is edited for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Aim {
    /// Faster code.
    Speed,
    /// Smaller code.
    Size,
}

/// The passes that edits may touch. Every other pass stays where it is, as it is.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Repertoire {
    /// By name.
    pub passes: BTreeMap<String, Pass>,
    /// Where a search for speed starts.
    pub speed: Seeds,
    /// Where a search for size starts.
    pub size: Seeds,
}

/// What may be done with a pass.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Pass {
    /// How it is written when inserted, if that is more than its name.
    pub run: Option<String>,
    /// Whether it works on the whole module, rather than on one function at a time.
    pub module: bool,
    /// Whether later passes count on it, so that it is never dropped or moved.
    pub stays: bool,
    /// The evidence that it produces wrong code, if there is any. Such a pass needs permission.
    pub experimental: Option<String>,
    /// The options that may be set. One replaces its `no-` form, or another value after `=`.
    pub options: Vec<String>,
    /// How often it is drawn for speed, where 1 is ordinary.
    pub speed: f64,
    /// The same for size.
    pub size: f64,
}

impl Default for Pass {
    fn default() -> Self {
        Self {
            run: None,
            module: false,
            stays: false,
            experimental: None,
            options: Vec::new(),
            speed: 1.0,
            size: 1.0,
        }
    }
}

impl Pass {
    pub(crate) fn weight(&self, aim: Aim) -> f64 {
        match aim {
            Aim::Speed => self.speed,
            Aim::Size => self.size,
        }
    }
}

/// Edits that are known to pay.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Seeds {
    /// Those that pay so often that each file tries them first, all at once.
    pub opening: Vec<Edit>,
    /// Those that are tried one by one, each with the percentage that a try is expected to gain.
    pub gains: BTreeMap<Edit, f64>,
}

impl Repertoire {
    /// Where a search for `aim` starts.
    pub fn seeds(&self, aim: Aim) -> &Seeds {
        match aim {
            Aim::Speed => &self.speed,
            Aim::Size => &self.size,
        }
    }

    /// The same with only the passes that are wanted, and their seeds.
    pub fn only(&self, is_wanted: impl Fn(&str, &Pass) -> bool) -> Self {
        let mut only = self.clone();
        only.passes.retain(|name, pass| is_wanted(name, pass));
        for seeds in [&mut only.speed, &mut only.size] {
            seeds.opening.retain(|edit| only.passes.contains_key(edit.pass()));
            seeds.gains.retain(|edit, _| only.passes.contains_key(edit.pass()));
        }
        only
    }

    /// Whether an edit touches only what it may.
    pub fn allows(&self, edit: &Edit) -> bool {
        self.passes.get(edit.pass()).is_some_and(|pass| match edit {
            Edit::Insert(..) | Edit::Repeat(_) => true,
            Edit::Drop(_) | Edit::Move(..) => !pass.stays,
            Edit::Set(_, option) => pass.options.contains(option),
        })
    }
}
