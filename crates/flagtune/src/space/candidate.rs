//! A way to build and run the program, in the search's terms, and the settings that it is made of.

use std::collections::BTreeMap;

use flagtune_search::Point;
use flagtune_toolchain::Passes;

use super::{Meaning, TuningSpace, Variant};

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Candidate {
    pub point: Point,
    /// If not empty, options that can differ between files come from here instead of from `point`,
    /// and files that are not named keep the baseline's.
    pub files: BTreeMap<String, Point>,
    /// The files with a pass order of their own, which was found for these very flags.
    pub passes: BTreeMap<String, Passes>,
    pub pgo: bool,
    /// Flags to use in place of the point's instruction set, once that has been lowered.
    pub instruction_set: Option<Vec<String>>,
}

impl Candidate {
    /// `point` on every file.
    pub fn everywhere(point: Point) -> Self {
        Self { point, ..Self::default() }
    }

    /// `point` on `files` only, which saves rebuilding the others; on every file if there are none.
    pub fn within(files: &[String], point: Point) -> Self {
        let files = files.iter().map(|file| (file.clone(), point.clone())).collect();
        Self { point, files, ..Self::default() }
    }

    /// Whether it does everything that `other` does.
    pub fn includes(&self, other: &Self) -> bool {
        other.point.settings().iter().all(|setting| self.point.settings().contains(setting))
            && (other.files.is_empty() || other.files == self.files)
            && (other.passes.is_empty() || other.passes == self.passes)
            && (self.pgo || !other.pgo)
    }
}

/// One setting of a candidate, which can be dropped by itself.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Atom {
    pub dimension: usize,
    /// `None` for a setting that every tuned file shares.
    file: Option<String>,
}

impl TuningSpace {
    /// The choice of compiler is not among them, since it takes all of its options with it.
    pub fn atoms(&self, candidate: &Candidate) -> Vec<Atom> {
        let Candidate { point, files, .. } = candidate;
        let is_lowered_to_nothing = candidate.instruction_set == Some(Vec::new());
        let is_uniform = files.values().all(|own| own == point);
        let atoms_of = |point: &Point, file: Option<&String>| -> Vec<Atom> {
            let dimensions = point.settings().iter().map(|&(dimension, _)| dimension);
            dimensions
                .filter(|&dimension| !matches!(self.meanings[dimension], Meaning::Compiler))
                .filter(|&dimension| !(is_lowered_to_nothing && self.is_instruction_set(dimension)))
                .filter(|&dimension| is_uniform || self.is_per_file(dimension) == file.is_some())
                .map(|dimension| Atom { dimension, file: file.cloned() })
                .collect()
        };
        let own =
            files.iter().filter(|_| !is_uniform).flat_map(|(file, own)| atoms_of(own, Some(file)));
        atoms_of(point, None).into_iter().chain(own).collect()
    }

    pub fn without(&self, candidate: &Candidate, atoms: &[Atom]) -> Candidate {
        let dimensions = self.space.dimensions();
        let reset = |point: &Point, file: Option<&String>| {
            let dropped =
                atoms.iter().filter(|atom| atom.file.is_none() || atom.file.as_ref() == file);
            self.space.with(point, dropped.map(|a| (a.dimension, dimensions[a.dimension].default)))
        };
        let files =
            candidate.files.iter().map(|(file, own)| (file.clone(), reset(own, Some(file))));
        let mut shorter = Candidate {
            point: reset(&candidate.point, None),
            files: files.collect(),
            ..candidate.clone()
        };
        // `opt` has its own copy of each `-mllvm` option.
        let [before, after] = [candidate, &shorter].map(|it| self.variant(it).recipe.flags);
        for passes in shorter.passes.values_mut() {
            passes.options.retain(|option| !before.contains(option) || after.contains(option));
        }
        shorter
    }

    /// Whether the setting is one that usually matters when a winner has it.
    pub fn is_lever(&self, atom: &Atom) -> bool {
        let mut moved = self.levers.iter().flat_map(|lever| &lever.settings);
        matches!(self.meanings[atom.dimension], Meaning::Parameter(_))
            || moved.any(|&(dimension, _)| dimension == atom.dimension)
    }

    /// The candidate without each of its settings in turn, named by the setting.
    pub fn ablations(&self, candidate: &Candidate) -> Vec<(String, Variant)> {
        let (axes, flags) = (self.axes(), self.variant(candidate).recipe.flags);
        let settings = self.atoms(candidate).into_iter().map(|atom| {
            let point = atom.file.as_ref().map_or(&candidate.point, |file| &candidate.files[file]);
            let setting = match &candidate.instruction_set {
                Some(flags) if self.is_instruction_set(atom.dimension) => flags.join(" "),
                _ => axes[atom.dimension].spell(self.space.value(point, atom.dimension)),
            };
            let place = atom.file.as_ref().map(|file| format!(" on {file}")).unwrap_or_default();
            let shorter = self.without(candidate, &[atom]);
            // What it needs goes with it, unless another setting needs that too.
            let kept = self.variant(&shorter).recipe.flags;
            let gone = flags.iter().filter(|flag| !kept.contains(flag) && !setting.contains(*flag));
            let needs: String = gone.map(|flag| format!("{flag} ")).collect();
            (needs + &setting + &place, shorter)
        });
        let pgo =
            candidate.pgo.then(|| ("pgo".into(), Candidate { pgo: false, ..candidate.clone() }));
        let passes = (!candidate.passes.is_empty()).then(|| {
            ("the pass order".into(), Candidate { passes: BTreeMap::new(), ..candidate.clone() })
        });
        let shorter = settings.chain(pgo).chain(passes);
        shorter.map(|(name, shorter)| (name, self.variant(&shorter))).collect()
    }
}
