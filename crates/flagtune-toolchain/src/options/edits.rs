//! The user's changes to the list: `--include` and `--exclude`.

use super::draft::{Choice, Draft, Shape};
use super::probe::Stage;
use super::spelling::{self, Globs};
use super::table::Table;
use super::values::Survey;
use super::{CatalogueError, Class};

/// High, since the user expects it to matter.
const INCLUDED_WEIGHT: f64 = 3.0;

/// Whether the globs match `flag` in any of its spellings.
fn names(globs: &Globs, flag: &str) -> bool {
    let name = spelling::split(flag).0;
    let mut spellings = spelling::words([flag, name]);
    spellings.extend([flag.into(), name.into()].into_iter().chain(spelling::opposite(name)));
    // Params and LLVM's options are also known by their bare names.
    let bare = ["--param=", "-Cllvm-args="].map(|prefix| name.strip_prefix(prefix));
    spellings.iter().map(String::as_str).chain(bare.into_iter().flatten()).any(|s| globs.matches(s))
}

/// The patterns of `--exclude` that match nothing that the compiler has, as a mistyped one does.
pub(super) fn idle_exclusions(table: &Table, survey: &Survey) -> Vec<String> {
    let is_idle = |pattern: &&String| {
        let globs = Globs::from(vec![pattern.to_string()]);
        let mut listed = survey.baseline.help().into_iter().flat_map(|help| help.values());
        let changes = |mut draft: Draft| {
            let choices = draft.choices().len();
            let has_values = choices > 0 || matches!(draft.shape, Shape::Range(_));
            names(&globs, &draft.name)
                || has_values && !(exclude(&mut draft, &globs) && draft.choices().len() == choices)
        };
        !listed.any(|option| names(&globs, &option.name))
            && !table.entries.iter().map(|entry| survey.draft(entry)).any(changes)
    };
    survey.request.exclude.iter().filter(is_idle).cloned().collect()
}

/// Removes the values that the globs match. Returns whether any are left.
pub(super) fn exclude(draft: &mut Draft, globs: &Globs) -> bool {
    let matches = |flag: &String| names(globs, flag);
    if matches(&draft.name) || draft.needs.iter().any(matches) {
        return false;
    }
    match &mut draft.shape {
        Shape::Choices(choices) => {
            choices.retain(|choice| !matches(&choice.label) && !choice.flags.iter().any(matches));
            !choices.is_empty()
        }
        Shape::Range(_) => !globs.matches(&format!("{}=", draft.name)),
    }
}

/// One `--include`.
pub(super) struct Inclusion {
    pub text: String,
    pub flags: Vec<String>,
}

impl Inclusion {
    pub fn parse(text: &str) -> Result<Self, CatalogueError> {
        let flags = spelling::flags(shlex::split(text).unwrap_or_default());
        if flags.first().is_some_and(|flag| flag.starts_with('-') && flag.len() > 1) {
            return Ok(Self { text: text.into(), flags });
        }
        let message = "give a compiler flag with its dash, such as --include=-funroll-loops".into();
        Err(CatalogueError::Include { flag: text.into(), message })
    }

    /// The draft that the tables or the help would give, if this names one and not just a value.
    pub fn revive(&self, table: &Table, survey: &Survey) -> Option<Draft> {
        let [flag] = self.flags.as_slice() else { return None };
        let Some(entry) = table.entry(flag) else {
            let listed =
                survey.baseline.listed(flag).filter(|l| l.name == *flag && l.number().is_some())?;
            return Some(self.draft(table, survey.param(listed, None)));
        };
        let draft = survey.draft(entry);
        let has_values = matches!(draft.shape, Shape::Range(_)) || !draft.choices().is_empty();
        let is_label = draft.choices().iter().any(|choice| choice.label == *flag);
        ((*flag == entry.name && has_values) || is_label).then_some(draft)
    }

    /// A draft with exactly these flags as its one value.
    pub fn literal(&self, table: &Table) -> Draft {
        let choice = Choice::new(&self.flags.join(" "), self.flags.clone());
        self.draft(table, Shape::Choices(vec![choice]))
    }

    fn draft(&self, table: &Table, shape: Shape) -> Draft {
        let (entry, name) = match self.flags.as_slice() {
            [flag] => (table.entry(flag), spelling::split(flag).0.to_owned()),
            several => (None, several.join(" ")),
        };
        Draft {
            group: entry.map_or("included", |entry| &entry.group).into(),
            class: entry.map_or(Class::Safe, |entry| entry.class),
            // Nothing says that files may differ in an unknown flag.
            whole_program: entry.map_or(!name.starts_with("--param="), |entry| entry.whole),
            name: entry.map_or(name, |entry| entry.name.clone()),
            weight: INCLUDED_WEIGHT,
            shape,
            needs: entry.map(|entry| spelling::parse(&entry.needs)).unwrap_or_default(),
            stage: Stage::Compile,
            included: true,
        }
    }
}

/// Adds an included draft, or its values to the draft of the same option.
pub(super) fn include(drafts: &mut Vec<Draft>, new: Draft) {
    let index = drafts.iter().position(|draft| draft.is_set_by(&new.name));
    let draft = match index {
        Some(index) => {
            merge(&mut drafts[index].shape, new.shape);
            &mut drafts[index]
        }
        // The level must stay ahead of the options that it resets.
        None if new.group == "level" => drafts.insert_mut(0, new),
        None => drafts.push_mut(new),
    };
    draft.included = true;
    draft.weight = draft.weight.max(INCLUDED_WEIGHT);
}

fn merge(shape: &mut Shape, new: Shape) {
    match (shape, new) {
        (Shape::Choices(choices), Shape::Choices(added)) => {
            for choice in added {
                if !choices.iter().any(|known| known.flags == choice.flags) {
                    choices.push(choice);
                }
            }
        }
        (Shape::Range(range), Shape::Choices(added)) => {
            let numbers =
                added.iter().filter_map(|choice| spelling::split(&choice.label).1?.parse().ok());
            for number in numbers {
                range.low = range.low.min(number);
                range.high = range.high.max(number);
            }
            range.log &= range.low > 0;
        }
        (Shape::Range(_), Shape::Range(_)) => {}
        (shape @ Shape::Choices(_), Shape::Range(range)) => {
            let given = std::mem::replace(shape, Shape::Range(range));
            merge(shape, given);
        }
    }
}
