//! Credits samples to source files, by matching an image's functions with its objects'.
//!
//! Code that was inlined counts for the file that it was inlined into, and a template for the file
//! whose copy the linker kept, since those are the files whose flags decide it.

use std::collections::{BTreeMap, HashMap};

use flagtune_measure::{Function, Samples, functions};

use super::built::{Object, Placed};
use super::{BuildError, Built, Doing};

/// The samples in each unit.
pub(super) fn attribute(
    built: &Built,
    samples: &Samples,
) -> Result<BTreeMap<String, u64>, BuildError> {
    let mut shares = BTreeMap::new();
    for image in built.images().iter().filter(|image| !image.objects.is_empty()) {
        let linked = functions(&image.entry.file).doing("read", &image.path)?;
        let owners = owners(image, &linked);
        for (offset, count) in samples.in_file(&image.path) {
            let unit = function_at(&linked, offset)
                .and_then(|index| image.objects[owners[index]?].unit.as_ref());
            if let Some(unit) = unit {
                *shares.entry(unit.to_string()).or_default() += count;
            }
        }
    }
    Ok(shares)
}

/// The index of the function that holds a file offset.
pub(crate) fn function_at(linked: &[Function], offset: u64) -> Option<usize> {
    let last = linked.partition_point(|function| function.file_offset <= offset).checked_sub(1)?;
    (offset < linked[last].file_offset + linked[last].size).then_some(last)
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
