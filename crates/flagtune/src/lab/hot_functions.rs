//! Where the time goes, by function.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use flagtune_measure::{Place, Stack, callers, demangle, function_at, functions, original_symbol};
use flagtune_toolchain::{Compilation, Linked};

use super::{Candidate, Lab, Sampled};
use crate::error::Result;

/// Callers with less of a function's time are left out.
const LEAST_CALLER_SHARE: f64 = 0.01;

/// A function that has samples, together with the compiler's clones of it.
#[derive(Clone, Debug)]
pub(crate) struct SampledFunction {
    /// Demangled; or the name of its file in brackets, for all the code there that has no symbol.
    pub name: String,
    /// Mangled, without a clone's suffix; empty for code that has none.
    pub symbol: String,
    /// Of the CPU time in user space.
    pub share: f64,
    /// The [`Unit::source`](flagtune_toolchain::Unit::source) that it was compiled in, if known.
    pub unit: Option<String>,
    /// Its program or library, as the workloads see it.
    pub image: PathBuf,
    /// Where this process can read that, if the build made it.
    pub built_file: Option<PathBuf>,
    /// The share of each sampled offset in the image.
    pub offsets: BTreeMap<u64, f64>,
    /// Those that could be found and that matter, largest first.
    pub callers: Vec<SampledCaller>,
}

/// A function that called a sampled one.
#[derive(Clone, Debug)]
pub(crate) struct SampledCaller {
    pub name: String,
    /// Of the sampled function's time.
    pub share: f64,
    /// As [`SampledFunction::unit`].
    pub unit: Option<String>,
    /// Where this process can read its image.
    pub file: PathBuf,
    /// Of its call with the most samples.
    pub offset: u64,
}

/// Those at or above the threshold, and at least the hottest.
pub(crate) fn hot(mut functions: Vec<SampledFunction>, threshold: f64) -> Vec<SampledFunction> {
    functions.truncate(functions.partition_point(|function| function.share >= threshold).max(1));
    functions
}

/// A file that was sampled in or called from.
struct Symbols {
    linked: Linked,
    is_built: bool,
}

/// What tells functions in one image apart: a symbol, a unit, and a static function's source.
type Identity<'a> = (&'a str, Option<&'a str>, Option<&'a str>);

impl Symbols {
    fn identity(&self, offset: u64) -> Identity<'_> {
        let Some(index) = function_at(&self.linked.functions, offset) else {
            return Identity::default();
        };
        let (function, unit) = (&self.linked.functions[index], self.linked.units[index].as_deref());
        let symbol = original_symbol(&function.name);
        // A global function's clones are local.
        let is_static = unit.is_none() && symbol == function.name;
        (symbol, unit, function.source.as_deref().filter(|_| is_static))
    }
}

impl Lab {
    /// Every function that has samples, hottest first.
    pub fn functions(
        &self,
        candidate: &Candidate,
        sampled: &Sampled,
    ) -> Result<Vec<SampledFunction>> {
        let files: BTreeSet<&Path> =
            sampled.runs.iter().flat_map(|it| it.samples.files()).collect();
        let mut found = Vec::new();
        let mut tables = HashMap::new();
        let mut calls = Vec::new();
        for path in files {
            let symbols = self.symbols(candidate, path)?;
            let mut by_identity = BTreeMap::<Identity, SampledFunction>::new();
            for (samples, weight) in sampled.weighted() {
                for (offset, count) in samples.in_file(path) {
                    let identity @ (symbol, unit, _) = symbols.identity(offset);
                    let function = (by_identity.entry(identity))
                        .or_insert_with(|| self.function(path, &symbols, symbol, unit));
                    function.share += weight * count as f64;
                    *function.offsets.entry(offset).or_default() += weight * count as f64;
                }
            }
            let stacks = sampled.runs.iter().flat_map(|run| run.samples.stacks());
            let stacks: Vec<&Stack> = stacks.filter(|it| *it.place.file == *path).collect();
            let mut sites = BTreeMap::<Identity, Vec<Option<Place>>>::new();
            // A library that has gone since the run has no callers to show.
            let unwound = callers(&symbols.linked.file, &stacks).unwrap_or_default();
            for (stack, site) in stacks.iter().zip(unwound) {
                sites.entry(symbols.identity(stack.place.offset)).or_default().push(site);
            }
            calls.extend(by_identity.keys().map(|it| sites.remove(it).unwrap_or_default()));
            found.extend(by_identity.into_values());
            tables.insert(path.to_owned(), symbols);
        }
        for (function, sites) in found.iter_mut().zip(calls) {
            function.callers = self.name_callers(candidate, &sites, &mut tables)?;
        }
        found.sort_by(|a, b| b.share.total_cmp(&a.share));
        Ok(found)
    }

    /// How the baseline compiles a unit.
    pub fn compilations(&self, unit: &str) -> Vec<Compilation> {
        self.program.as_ref().map_or_else(Vec::new, |program| program.compilations(unit))
    }

    fn symbols(&self, candidate: &Candidate, path: &Path) -> Result<Symbols> {
        let program = self.program.as_ref().zip(candidate.built.as_ref());
        if let Some(linked) = program.and_then(|(it, built)| it.linked(built, path).transpose()) {
            return Ok(Symbols { linked: linked?, is_built: true });
        }
        let file = self.workspace.readable(path);
        let functions = functions(&file).unwrap_or_default();
        let linked = Linked { file, units: vec![None; functions.len()], functions };
        Ok(Symbols { linked, is_built: false })
    }

    fn function(
        &self,
        path: &Path,
        symbols: &Symbols,
        symbol: &str,
        unit: Option<&str>,
    ) -> SampledFunction {
        SampledFunction {
            name: name(path, symbol),
            symbol: symbol.into(),
            share: 0.0,
            unit: unit.or(self.only_unit(symbols, symbol)).map(String::from),
            image: path.into(),
            built_file: symbols.is_built.then(|| symbols.linked.file.clone()),
            offsets: BTreeMap::new(),
            callers: Vec::new(),
        }
    }

    /// LTO hides a function's object, but with one source there is no doubt.
    fn only_unit(&self, symbols: &Symbols, symbol: &str) -> Option<&str> {
        let facts = self.facts()?;
        let is_hidden =
            || facts.untuned_code.is_empty() && symbols.linked.units.iter().all(Option::is_none);
        match &facts.units[..] {
            [only] if symbols.is_built && !symbol.is_empty() && is_hidden() => Some(&only.source),
            _ => None,
        }
    }

    /// `sites` has an entry for each of a function's stacks.
    fn name_callers(
        &self,
        candidate: &Candidate,
        sites: &[Option<Place>],
        tables: &mut HashMap<PathBuf, Symbols>,
    ) -> Result<Vec<SampledCaller>> {
        let mut calls = BTreeMap::<(&Path, String), BTreeMap<u64, usize>>::new();
        for Place { file, offset } in sites.iter().flatten() {
            if !tables.contains_key(&**file) {
                tables.insert(file.to_path_buf(), self.symbols(candidate, file)?);
            }
            let symbol = tables[&**file].identity(*offset).0.into();
            *calls.entry((file, symbol)).or_default().entry(*offset).or_default() += 1;
        }
        let named = calls.iter().filter_map(|((file, symbol), counts)| {
            let (&offset, _) = counts.iter().max_by_key(|(_, count)| **count)?;
            let symbols = &tables[*file];
            let unit = symbols.identity(offset).1.or(self.only_unit(symbols, symbol));
            Some(SampledCaller {
                name: name(file, symbol),
                share: counts.values().sum::<usize>() as f64 / sites.len() as f64,
                unit: unit.map(String::from),
                file: symbols.linked.file.clone(),
                offset,
            })
        });
        let mut named: Vec<_> = named.filter(|it| it.share >= LEAST_CALLER_SHARE).collect();
        named.sort_by(|a, b| b.share.total_cmp(&a.share));
        Ok(named)
    }
}

fn name(file: &Path, symbol: &str) -> String {
    match symbol {
        "" => format!("[{}]", file.file_name().unwrap_or_default().display()),
        _ => demangle(symbol),
    }
}
