//! What the user's own flags already say.

use std::collections::{BTreeMap, BTreeSet};

use super::help::{self, Help, Listed};
use super::probe::{self, Prober, Stage};
use super::spelling;
use super::table::{Entry, Table};
use super::{CatalogueError, Class};
use crate::{Family, Language};

/// The help is read under at most this many of the baseline's different sets of flags. Any others
/// still pin options; they only miss the chance of a value that the first ones already have.
const CONTEXTS_ASKED: usize = 4;

pub(super) struct Baseline {
    /// Every flag that any unit has.
    flags: BTreeSet<String>,
    /// Flags that every unit has, and does not override.
    shared: BTreeSet<String>,
    /// The distinct lists of those flags that bear on optimisation, never empty.
    contexts: Vec<Vec<String>>,
    /// GCC's help under the first context, and under whatever else changes its defaults.
    helps: Vec<Help>,
}

impl Baseline {
    pub fn new(units: &[Vec<String>], table: &Table) -> Self {
        let safe = table.entries.iter().filter(|entry| entry.class == Class::Safe && !entry.links);
        let tuned: BTreeSet<_> =
            safe.filter(|entry| entry.language.is_none()).map(|e| spelling::key(&e.name)).collect();
        let mut flags = BTreeSet::new();
        let mut shared: Option<BTreeSet<String>> = None;
        let mut contexts = Vec::new();
        for unit in units.iter().map(spelling::flags) {
            let last: BTreeMap<_, _> = unit.iter().map(|f| (spelling::key(f), f.clone())).collect();
            let in_force =
                last.into_values().filter(|f| shared.as_ref().is_none_or(|s| s.contains(f)));
            shared = Some(in_force.collect());
            let bears = |flag: &&String| {
                table.context.matches(flag) || tuned.contains(&spelling::key(flag))
            };
            let context: Vec<_> = unit.iter().filter(bears).cloned().collect();
            if contexts.len() < CONTEXTS_ASKED && !contexts.contains(&context) {
                contexts.push(context);
            }
            flags.extend(unit);
        }
        if contexts.is_empty() {
            contexts.push(Vec::new());
        }
        Self { flags, shared: shared.unwrap_or_default(), contexts, helps: Vec::new() }
    }

    /// Makes sure that a refusal of later probes is the fault of the option probed.
    ///
    /// A context that draws a warning, or was written for another compiler, is cut to its level.
    pub fn check(&mut self, prober: &Prober, language: Language) -> Result<(), CatalogueError> {
        self.contexts = probe::for_each(&self.contexts, |context| {
            if prober.build(language, Stage::Compile, context)?.succeeded {
                return Ok(context.clone());
            }
            let level = Vec::from_iter(spelling::level(context).map(str::to_owned));
            let reply = prober.build(language, Stage::Compile, &level)?;
            let command = prober.compiler.command.clone();
            reply
                .succeeded
                .then_some(level)
                .ok_or(CatalogueError::Broken { command, message: reply.stderr })
        })?;
        Ok(())
    }

    /// Reads GCC's help under each context, and under the first with each variant added.
    pub fn read_help(
        &mut self,
        prober: &Prober,
        variants: &[Vec<String>],
    ) -> Result<(), CatalogueError> {
        if prober.compiler.family != Family::Gcc {
            return Ok(());
        }
        let added = variants
            .iter()
            .filter(|variant| !variant.iter().all(|flag| self.shared.contains(flag)));
        let varied = added.map(|variant| [self.context(), variant].concat());
        let contexts: Vec<_> = self.contexts.iter().cloned().chain(varied).collect();
        let replies = probe::for_each(&contexts, |context| {
            let reply =
                prober.ask(&[context.as_slice(), &help::ARGUMENTS.map(String::from)].concat())?;
            // An old version fails on a level that it lacks.
            Ok(if reply.succeeded { Ok(help::parse(&reply.stdout)) } else { Err(reply.stderr) })
        })?;
        if let Some(Err(message)) = replies.first() {
            let command = prober.compiler.command.clone();
            return Err(CatalogueError::Broken { command, message: message.clone() });
        }
        self.helps = replies.into_iter().flatten().collect();
        Ok(())
    }

    /// The flags to put before an option when probing it.
    pub fn context(&self) -> &[String] {
        &self.contexts[0]
    }

    /// The level of each context, `-O0` where there is none.
    pub fn levels(&self) -> impl Iterator<Item = &str> {
        self.contexts.iter().map(|context| spelling::level(context).unwrap_or("-O0"))
    }

    /// The help under the baseline's own flags, if this compiler has one.
    pub fn help(&self) -> Option<&Help> {
        self.helps.first()
    }

    pub fn listed(&self, flag: &str) -> Option<&Listed> {
        self.help()?.get(&spelling::key(flag))
    }

    /// Whether every unit spells this flag out.
    pub fn says(&self, flag: &str) -> bool {
        self.shared.contains(flag)
    }

    /// Whether adding this flag changes nothing, whichever level and instruction set is chosen.
    pub fn has(&self, flag: &str) -> bool {
        let key = spelling::key(flag);
        let agrees = |help: &Help| help.get(&key).is_some_and(|listed| listed.agrees_with(flag));
        self.says(flag) || (!self.helps.is_empty() && self.helps.iter().all(agrees))
    }

    pub fn flags(&self) -> impl Iterator<Item = &String> {
        self.flags.iter()
    }

    /// The baseline's flag that an entry must not undo, if there is one.
    ///
    /// Optimisations are turned off by name to avoid a bug, so those stay off. Whatever the
    /// baseline says of an option outside the safe class stands too, except for hardening, which
    /// is there to be undone once `unharden` is allowed.
    pub fn pin(&self, entry: &Entry, table: &Table) -> Option<&String> {
        let needs = spelling::parse(&entry.needs);
        let keys: Vec<_> = needs.iter().chain([&entry.name]).map(|f| spelling::key(f)).collect();
        let class_pins = [entry.class, entry.also].map(|class| table.pins.get(&class));
        self.flags.iter().find(|flag| {
            let stands = match entry.class {
                Class::Safe => spelling::is_negative(flag),
                Class::Unharden => false,
                _ => !needs.contains(flag),
            };
            (stands && keys.contains(&spelling::key(flag)))
                || entry.pinned_by.matches(flag)
                || class_pins.iter().flatten().any(|pins| pins.matches(flag))
        })
    }
}
