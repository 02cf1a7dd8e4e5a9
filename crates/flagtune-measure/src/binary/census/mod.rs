//! The calls and instructions on which a program's buffer checks and its rounding depend.
//!
//! No workload shows that a check has gone, and few show that a call of `pow` has become a product.
//! So builds are compared by these. Most have the same [`Census`] as one that has been cleared
//! already. The others are [`Traced`] to their sources, through line tables.

mod compare;
mod count;
mod kind;
mod trace;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::path::{Path, PathBuf};

use object::{Object, ObjectSymbol};

use self::kind::Kind;
pub use self::kind::is_inexact_maths;
pub(super) use self::kind::unchecked_name;
pub use self::trace::Traced;
use super::calls::{Arguments, Call, Callee, calls, texts};
use super::elf::{Malformed, with_elf};
use super::functions::{self, Function, function_at};
use super::{demangle, fma, original_symbol};

/// What some images do that checks a buffer, or that could be rounded in another way.
pub struct Census {
    images: Vec<Counted>,
}

/// The promise that a [`Change`] breaks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// A buffer is checked less than it was.
    Check,
    /// A result may be rounded differently.
    Rounding,
}

/// One way in which a build differs from the baseline.
#[derive(Clone, Debug)]
pub struct Change {
    /// What it breaks.
    pub fault: Fault,
    /// What happened, as a clause.
    pub what: String,
    /// Where it shows.
    pub spot: Option<Spot>,
}

/// An instruction in one of two builds.
#[derive(Clone, Debug)]
pub struct Spot {
    /// Whether that build is the baseline.
    pub in_baseline: bool,
    /// The index of the image among those that were read.
    pub image: usize,
    /// Where the instruction is in that file.
    pub offset: u64,
    /// The function that it calls.
    pub callee: String,
    /// The file of its line, and then those of the calls that were inlined to put it there.
    pub sources: Vec<PathBuf>,
}

/// One image's part of a census.
#[derive(Default)]
struct Counted {
    file: PathBuf,
    functions: Vec<Function>,
    /// Whether it names only the functions that it exports.
    is_stripped: bool,
    entries: Vec<Entry>,
    /// For each function that is called directly, where those calls are.
    calls_of: HashMap<usize, Vec<u64>>,
}

/// One call or instruction.
struct Entry {
    kind: Kind,
    /// The function that is called, as its author would name it.
    name: String,
    /// Where it is in the file. `None` where only a symbol shows that there is such a call.
    offset: Option<u64>,
}

impl Census {
    /// Reads the programs and shared libraries of one build.
    ///
    /// # Errors
    ///
    /// `InvalidData` if one is not an ELF file.
    pub fn read<'a>(images: impl IntoIterator<Item = &'a Path>) -> io::Result<Self> {
        let read = |path: &Path| {
            with_elf(path, |file| Ok(Counted { file: path.into(), ..Counted::of(file)? }))
        };
        Ok(Self { images: images.into_iter().map(read).collect::<io::Result<_>>()? })
    }

    /// Equal for builds in which the same functions make the same calls.
    pub fn digest(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        for image in &self.images {
            let entries = image.essential().map(|entry| {
                let function = entry.offset.and_then(|it| image.holder(it));
                (function.map(|it| original_symbol(&image.functions[it].name)), &entry.kind)
            });
            let mut entries: Vec<_> = entries.collect();
            entries.sort();
            entries.hash(&mut hasher);
        }
        hasher.finish()
    }

    /// Where its calls and instructions are, each as the index of an image and an offset in that.
    pub fn places(&self) -> impl Iterator<Item = (usize, u64)> {
        let images = self.images.iter().enumerate();
        images
            .flat_map(|(index, it)| it.essential().filter_map(move |it| Some((index, it.offset?))))
    }

    /// The functions that can run if only those that `other` has too are called from elsewhere. A
    /// linker may drop the rest, and what they did is then no loss.
    fn live_beside(&self, other: &Self) -> Live {
        let functions = other.images.iter().flat_map(|image| &image.functions);
        let kept: HashSet<_> = functions.map(|function| demangle(&function.name)).collect();
        let is_stripped = other.images.iter().any(|image| image.is_stripped);
        let mut live = BTreeSet::new();
        for (index, image) in self.images.iter().enumerate() {
            let mut callees = HashMap::<_, Vec<_>>::new();
            for (&callee, calls) in &image.calls_of {
                calls
                    .iter()
                    .for_each(|&it| callees.entry(image.holder(it)).or_default().push(callee));
            }
            let is_kept = |name| is_stripped || kept.contains(&demangle(name));
            let all = image.functions.iter().enumerate();
            let roots = all.filter(|(_, it)| is_kept(&it.name)).map(|(function, _)| function);
            let mut waiting: Vec<_> =
                roots.chain(callees.remove(&None).into_iter().flatten()).collect();
            while let Some(function) = waiting.pop() {
                if live.insert((index, function)) {
                    waiting.extend(callees.get(&Some(function)).into_iter().flatten());
                }
            }
        }
        Live(live)
    }
}

/// Some functions, each by the index of its image and its own.
struct Live(BTreeSet<(usize, usize)>);

impl Live {
    /// Code that is in no known function counts as live.
    fn has(&self, image: usize, function: Option<usize>) -> bool {
        function.is_none_or(|function| self.0.contains(&(image, function)))
    }
}

impl Counted {
    fn of(file: &object::File<'_>) -> Result<Self, Malformed> {
        let is_stripped = file.symbols().next().is_none();
        let mut counted =
            Self { functions: functions::list(file)?, is_stripped, ..Self::default() };
        for text in texts(file)? {
            let fused = fma::find(file, &file.section_by_index(text.section)?, text.bytes);
            counted.entries.extend(fused.into_iter().map(|within| Entry {
                kind: Kind::Fused,
                name: "fma".into(),
                offset: Some(text.offset + within as u64),
            }));
        }
        let symbols = file.dynamic_symbols().chain(file.symbols());
        let named =
            symbols.filter_map(|it| Entry::of(it.name().ok()?, &Arguments::default(), None));
        let named: Vec<_> = named.filter(|entry| entry.kind != Kind::Unchecked).collect();
        // Decoding every call is slow, and most programs have no function that is counted.
        if !named.is_empty() {
            match calls(file, &counted.functions)? {
                Some(calls) => calls.into_iter().for_each(|call| counted.add(&call)),
                None => counted.entries.extend(named),
            }
        }
        Ok(counted)
    }

    fn add(&mut self, call: &Call) {
        let symbol = match &call.callee {
            Callee::Imported(name) => name,
            Callee::Defined(function) => {
                self.calls_of.entry(*function).or_default().push(call.offset);
                &self.functions[*function].name
            }
        };
        self.entries.extend(Entry::of(symbol, &call.arguments, Some(call.offset)));
    }

    /// The function that holds an instruction.
    fn holder(&self, offset: u64) -> Option<usize> {
        function_at(&self.functions, offset)
    }

    /// Plain copies come and go with every option. They matter only where a check has gone.
    fn essential(&self) -> impl Iterator<Item = &Entry> {
        self.entries.iter().filter(|entry| entry.kind != Kind::Unchecked)
    }
}

impl Entry {
    fn of(symbol: &str, arguments: &Arguments, offset: Option<u64>) -> Option<Self> {
        let symbol = symbol.split('@').next()?;
        let name = unchecked_name(symbol).unwrap_or(symbol).into();
        Some(Self { kind: Kind::of(symbol, arguments)?, name, offset })
    }
}
