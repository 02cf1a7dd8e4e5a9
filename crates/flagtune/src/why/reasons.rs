//! From the ledger to the places that save the most time, each with its reasons.

use std::fs;
use std::path::{Path, PathBuf};

use flagtune_toolchain::touches_line;

use super::code::HotCode;
use super::largest;
use super::ledger::{AFTER, BEFORE, Charge, Entry, Ledger};
use crate::lab::{Account, Lab};
use crate::recipe::{Kind, Recipe, Step};
use crate::saving::{Reason, ReasonKind, Saving, SourceLine};
use crate::secrets::hide;

/// A function whose share of the time falls to this part of what it was is taken not to be called at all.
const VANISHED: f64 = 0.02;

/// A callee matters to its caller if it has this share of the two's time.
const NOTABLE: f64 = 0.1;

/// The places that are listed should have this share of the gain. Otherwise the rest is listed too.
const ACCOUNTED: f64 = 0.5;

const MOST_LINES: usize = 3;
const MOST_REASONS: usize = 4;
const LONGEST_LINE: usize = 160;

const REST: &str = "many smaller functions";

struct Reasoner<'a> {
    lab: &'a Lab,
    ledger: &'a Ledger,
    recipe: &'a Recipe,
}

pub(super) fn savings(lab: &Lab, ledger: &Ledger, recipe: &Recipe) -> Vec<Saving> {
    let reasoner = Reasoner { lab, ledger, recipe };
    let total = ledger.sides[BEFORE].total - ledger.sides[AFTER].total;
    let functions = ledger.entries.keys().filter(|name| reasoner.absorber(name).is_none());
    let functions = functions.map(|name| reasoner.time_of(name, &reasoner.group(name)));
    let functions = functions.filter(|saving| reasoner.is_beyond_chance(saving));
    let mut savings = largest(functions.chain(reasoner.outside_the_code()).collect(), total);
    for saving in savings.iter_mut().filter(|saving| saving.reasons.is_empty()) {
        saving.reasons = reasoner.of_function(&saving.place);
        saving.lines = reasoner.hot_lines(&ledger.entries[&saving.place].charges[BEFORE]);
    }
    if savings.iter().map(Saving::saved).sum::<f64>() < ACCOUNTED * total {
        savings.push(reasoner.the_rest(&savings));
    }
    largest(savings, total)
}

impl<'a> Reasoner<'a> {
    /// The caller whose own code now does the work of a function that has no time left.
    fn absorber(&self, name: &str) -> Option<&'a str> {
        let has_vanished = |Entry { charges, .. }: &Entry| {
            charges[AFTER].time / self.ledger.sides[AFTER].total < VANISHED * charges[BEFORE].time
        };
        let mut entry = self.ledger.entries.get(name).filter(|entry| has_vanished(entry))?;
        // Recursion makes a cycle of callers.
        for _ in 0..8 {
            let (name, caller) = self.ledger.entries.get_key_value(entry.caller.as_ref()?)?;
            if !has_vanished(caller) {
                return caller.is_built.then_some(name);
            }
            entry = caller;
        }
        None
    }

    /// A function, and then those that it has absorbed.
    fn group(&self, name: &str) -> Vec<(&'a String, &'a Entry)> {
        let entries = self.ledger.entries.iter();
        let absorbed = entries.filter(|(other, _)| self.absorber(other) == Some(name));
        self.ledger.entries.get_key_value(name).into_iter().chain(absorbed).collect()
    }

    fn time_of(&self, place: &str, entries: &[(&String, &Entry)]) -> Saving {
        let time = |side: usize| entries.iter().map(|(_, it)| it.charges[side].time).sum();
        Saving::new(place, time(BEFORE), time(AFTER))
    }

    /// Whether the luck of sampling is unlikely to explain it.
    fn is_beyond_chance(&self, saving: &Saving) -> bool {
        let variance = |time: f64, side: usize| {
            let side = &self.ledger.sides[side];
            side.grain * time * (1.0 - time / side.total).max(0.0)
        };
        saving.saved()
            > 2.0 * (variance(saving.before, BEFORE) + variance(saving.after, AFTER)).sqrt()
    }

    /// The kernel's time, the allocator's and waiting.
    fn outside_the_code(&self) -> Vec<Saving> {
        let [then, now] = self.ledger.sides.each_ref().map(|side| side.page_faults);
        let faults = match 4 * now < 3 * then {
            true => Reason::new(
                ReasonKind::PageFaults,
                format!("page faults fell from {then} to {now}"),
            ),
            false => self.environment("it does less for the program"),
        };
        let allocator = match self.recipe.has(Kind::Memory) {
            true => Reason::new(
                ReasonKind::Allocator,
                format!("it runs with {}", self.steps(Kind::Memory)),
            ),
            false => Reason::new(ReasonKind::Removed, "it is called less"),
        };
        let places: [(&str, &[Account], Reason); 3] = [
            // The kernel does not say how much of its time goes on page faults.
            ("the kernel", &[Account::PageFaults, Account::SystemCalls], faults),
            ("the allocator", &[Account::Allocator], allocator),
            ("waiting", &[Account::Waiting], self.environment("the program waits less")),
        ];
        let saving = |(place, accounts, reason): (&str, &[Account], Reason)| {
            let [before, after] =
                self.ledger.sides.each_ref().map(|side| side.time_of(|it| accounts.contains(it)));
            Saving { reasons: vec![reason], ..Saving::new(place, before, after) }
        };
        places.map(saving).into()
    }

    fn steps(&self, kind: Kind) -> String {
        let steps = self.recipe.steps().filter(|step| step.kind() == kind);
        Vec::from_iter(steps.map(Step::to_string)).join(", ")
    }

    /// Adds to an `observation` the recipe's settings for its runs, if it has any.
    fn environment(&self, observation: &str) -> Reason {
        let settings = [Kind::Memory, Kind::Runtime].map(|kind| self.steps(kind));
        match Vec::from_iter(settings.into_iter().filter(|it| !it.is_empty())).join(", ") {
            none if none.is_empty() => Reason::new(ReasonKind::Unknown, observation),
            settings => Reason::new(
                ReasonKind::Environment,
                format!("{observation}, and it runs with {settings}"),
            ),
        }
    }

    fn of_function(&self, name: &str) -> Vec<Reason> {
        let group = self.group(name);
        let [before, after] =
            [BEFORE, AFTER].map(|side| HotCode::of(group.iter().map(|(_, it)| &it.charges[side])));
        let place = before.place().and_then(|(frame, is_loop)| {
            let what = if is_loop { "loop" } else { "code" };
            Some(format!(
                "the {what} at {}:{}",
                self.in_project(&frame.file)?.display(),
                frame.line
            ))
        });
        let changes = before.changes(&after, &place.unwrap_or(format!("`{name}`")));
        let patches = self.patches(&group[0].1.charges[BEFORE]);
        let mut reasons = Vec::from_iter(patches.chain(self.calls(name, &group)).chain(changes));
        reasons.truncate(MOST_REASONS);
        reasons.extend(reasons.is_empty().then(|| match group[0].1.is_built {
            false => Reason::new(
                ReasonKind::Unknown,
                "it is not built here, so it is called less, or finds its data sooner",
            ),
            true if before.is_like(&after) => self.environment("its hot instructions are the same"),
            true => {
                Reason::new(ReasonKind::Unknown, "its code differs, but no one change stands out")
            }
        }));
        reasons
    }

    /// The patches that change a file near its hot lines.
    fn patches(&self, charge: &'a Charge) -> impl Iterator<Item = Reason> {
        self.recipe.steps().filter_map(|step| {
            let Step::Patch { file, diff, what } = step else { return None };
            let is_changed = |(path, line): &(PathBuf, u32)| {
                self.in_project(path).is_some_and(|path| path == Path::new(file))
                    && touches_line(diff, *line as usize)
            };
            let reason = || Reason::new(ReasonKind::Patch, format!("a patch is applied to {what}"));
            charge.lines.keys().any(is_changed).then(reason)
        })
    }

    /// What has become of the calls to and from a function, which comes first in its `group`.
    fn calls(&self, name: &str, group: &[(&'a String, &'a Entry)]) -> Vec<Reason> {
        let notable = NOTABLE * self.time_of(name, group).before;
        let is_notable = |(_, entry): &(&String, &Entry)| entry.charges[BEFORE].time >= notable;
        let gone = group[1..].iter().copied().filter(is_notable).map(|(callee, entry)| {
            // Only a function with a source here can have been inlined.
            match entry.charges[BEFORE].lines.is_empty() {
                true => Reason::new(ReasonKind::Removed, format!("`{callee}` is no longer called")),
                false => Reason::new(
                    ReasonKind::Inlined,
                    format!("`{callee}` is inlined into `{name}`, or no longer needed"),
                ),
            }
        });
        let callees = self.ledger.entries.iter().filter(|(callee, it)| {
            it.caller.as_deref() == Some(name) && self.absorber(callee).is_none()
        });
        let inlined = [group[0]].into_iter().chain(callees.filter(is_notable)).filter_map(
            |(callee, entry)| {
                let host = newly_inlined(entry)?;
                Some(Reason::new(
                    ReasonKind::Inlined,
                    format!("`{callee}` is inlined into `{host}`"),
                ))
            },
        );
        let mut reasons = Vec::from_iter(gone.chain(inlined));
        reasons.dedup();
        reasons
    }

    /// All the program's own functions but those that are `listed`, as one.
    fn the_rest(&self, listed: &[Saving]) -> Saving {
        let is_listed =
            |name: &str| listed.iter().any(|it| it.place == self.absorber(name).unwrap_or(name));
        let rest = Vec::from_iter(self.ledger.entries.iter().filter(|(name, _)| !is_listed(name)));
        let mut saving = self.time_of(REST, &rest);
        let mut inlined = Vec::from_iter(rest.iter().filter(|(_, it)| newly_inlined(it).is_some()));
        inlined.sort_by(|(_, a), (_, b)| b.charges[BEFORE].time.total_cmp(&a.charges[BEFORE].time));
        let time: f64 = inlined.iter().map(|(_, it)| it.charges[BEFORE].time).sum();
        if time >= NOTABLE * saving.before {
            let names = Vec::from_iter(inlined.iter().take(3).map(|(name, _)| format!("`{name}`")));
            let text = format!(
                "functions that had {:.0}% of the time are inlined, led by {}",
                100.0 * time,
                names.join(", ")
            );
            saving.reasons.push(Reason::new(ReasonKind::Inlined, text));
        }
        let [before, after] =
            [BEFORE, AFTER].map(|side| HotCode::of(rest.iter().map(|(_, it)| &it.charges[side])));
        saving.reasons.extend(before.changes(&after, "their code"));
        saving.reasons.extend(
            saving.reasons.is_empty().then(|| self.environment("no one change stands out")),
        );
        saving
    }

    fn hot_lines(&self, charge: &Charge) -> Vec<SourceLine> {
        let mut lines =
            Vec::from_iter(charge.lines.iter().filter(|it| *it.1 >= NOTABLE * charge.time));
        lines.sort_by(|(_, a), (_, b)| b.total_cmp(a));
        lines.truncate(MOST_LINES);
        lines.sort_by_key(|(place, _)| *place);
        let read = |((path, line), &share): (&(PathBuf, u32), &f64)| {
            let file = self.in_project(path)?;
            let source = fs::read(self.lab.in_the_copy(&file)).ok()?;
            let source = String::from_utf8_lossy(&source);
            let text = hide(source.lines().nth(*line as usize - 1)?.trim())
                .chars()
                .take(LONGEST_LINE)
                .collect();
            Some(SourceLine { file: file.display().to_string(), line: *line, share, text })
        };
        // A function's return is charged to its closing brace.
        lines
            .into_iter()
            .filter_map(read)
            .filter(|line| line.text.contains(char::is_alphanumeric))
            .collect()
    }

    /// The path below the user's folder of a file that line tables name. A whole build may have been made
    /// in another copy of that folder, whose path ends as the user's does.
    fn in_project(&self, named: &Path) -> Option<PathBuf> {
        let (named, root) = (named.to_str()?, self.lab.config.root.to_str()?);
        let below = named.rsplit_once(&format!("{root}/")).map_or(named, |(_, below)| below);
        let file = self.lab.in_the_copy(Path::new(below)).canonicalize().ok()?;
        Some(
            file.strip_prefix(self.lab.in_the_copy(Path::new("")).canonicalize().ok()?)
                .ok()?
                .into(),
        )
    }
}

/// The function into which the answer has inlined one that the baseline calls.
fn newly_inlined(entry: &Entry) -> Option<&str> {
    entry.charges[AFTER].host().filter(|_| entry.charges[BEFORE].host().is_none())
}
