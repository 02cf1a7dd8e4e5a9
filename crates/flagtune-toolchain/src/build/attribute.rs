//! Credits samples to source files, by matching an image's functions with its objects'.
//!
//! Code that was inlined counts for the file that it was inlined into, and a template for the file
//! whose copy the linker kept, since those are the files whose flags decide it.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::sync::Arc;

use flagtune_measure::{Function, Samples, function_at, functions};

use super::built::{Object, Placed};
use super::{BuildError, Built, Doing};

/// A program or a shared library, and where its code came from.
pub struct Linked {
    /// Where this process can read it, for as long as its build lives.
    pub file: PathBuf,
    /// By offset.
    pub functions: Vec<Function>,
    /// For each function, its [`Unit::source`](super::Unit::source) if that is known.
    pub units: Vec<Option<Arc<str>>>,
}

pub(crate) fn linked(image: &Placed) -> Result<Linked, BuildError> {
    let functions = functions(&image.entry.file).doing("read", &image.path)?;
    let owners = owners(image, &functions).into_iter();
    let units = owners.map(|owner| image.objects[owner?].unit.clone()).collect();
    Ok(Linked { file: image.entry.file.clone(), functions, units })
}

/// The samples in each unit.
pub(crate) fn attribute(
    built: &Built,
    samples: &Samples,
    linked: impl Fn(&Placed) -> Result<Linked, BuildError>,
) -> Result<BTreeMap<String, u64>, BuildError> {
    let mut shares = BTreeMap::new();
    for image in built.images() {
        let Linked { functions, units, .. } = linked(image)?;
        for (offset, count) in samples.in_file(&image.path) {
            if let Some(unit) = function_at(&functions, offset).and_then(|it| units[it].as_ref()) {
                *shares.entry(unit.to_string()).or_default() += count;
            }
        }
    }
    Ok(shares)
}

/// An object's definition of a function.
struct Definition {
    object: usize,
    local: bool,
}

/// For each of an image's functions, the index of the object that it came from.
fn owners(image: &Placed, linked: &[Function]) -> Vec<Option<usize>> {
    let mut definitions = HashMap::<(String, u64), Vec<Definition>>::new();
    for (object, Object { entry, .. }) in image.objects.iter().enumerate() {
        // Assembly for another object format has no functions to offer.
        for Function { name, size, local, .. } in functions(&entry.file).unwrap_or_default() {
            definitions.entry((name, size)).or_default().push(Definition { object, local });
        }
    }
    let key = |function: &Function| (function.name.clone(), function.size);

    // Members leave an archive as they are needed, if at all. Their own functions show the order.
    let mut last_seen = vec![None; image.objects.len()];
    for function in linked {
        if let Some([only]) = definitions.get(&key(function)).map(Vec::as_slice) {
            last_seen[only.object] = Some(function.file_offset);
        }
    }
    let mut group = 0;
    let mut rank = Vec::new();
    for (index, object) in image.objects.iter().enumerate() {
        if object.archive.is_none() || object.archive != image.objects[group].archive {
            group = index;
        }
        rank.push((
            object.archive.is_some() && last_seen[index].is_none(),
            group,
            last_seen[index],
        ));
    }
    for rivals in definitions.values_mut() {
        rivals.sort_by_key(|definition| std::cmp::Reverse(rank[definition.object]));
    }

    // The first definition of a global is kept. Statics are all kept, in order.
    let owner = |function: &Function| {
        let rivals = definitions.get_mut(&key(function))?;
        let first = rivals.last()?.object;
        rivals.pop_if(|definition| definition.local);
        Some(first)
    };
    linked.iter().map(owner).collect()
}
