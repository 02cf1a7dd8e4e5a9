//! Traces the entries of a census to the source, in a way that inlining does not change.
//!
//! An entry is reached from many calls in the source: the one that makes it, those of the function
//! around that, and so on. Each of them is either inlined, and then a frame of the entry, or still
//! an instruction, which leads to the function that holds the entry.

use std::collections::{BTreeSet, HashMap};
use std::io;

use super::{Census, Counted, Entry, Kind, Live};
use crate::binary::lines::{Frame, frames};
use crate::binary::original_symbol;

/// The census of a build that has line tables.
pub struct Traced {
    pub(super) census: Census,
    pub(super) sites: Vec<Site>,
    /// By image and function: the direct calls of it, if it leads to an entry.
    callers: HashMap<(usize, usize), Vec<Caller>>,
}

/// An entry that has a place in the source.
pub(super) struct Site {
    pub kind: Kind,
    pub name: String,
    pub image: usize,
    pub offset: u64,
    pub function: Option<usize>,
    /// Its own line, and then those of the calls that were inlined to put it there. Never empty.
    pub frames: Vec<Frame>,
}

struct Caller {
    function: usize,
    /// Empty if the call has no line, or only joins two parts of one function of the source.
    frames: Vec<Frame>,
}

impl Traced {
    /// Reads the line tables of the census's images.
    ///
    /// # Errors
    ///
    /// `InvalidData` if they are damaged or compressed.
    pub fn of(census: Census) -> io::Result<Self> {
        let (mut sites, mut callers) = (Vec::new(), HashMap::new());
        for (index, image) in census.images.iter().enumerate() {
            sites.extend(sites_in(index, image)?);
            let found = callers_in(image)?.into_iter();
            callers.extend(found.map(|(function, calls)| ((index, function), calls)));
        }
        Ok(Self { census, sites, callers })
    }

    /// The calls in live code of the function that holds a site.
    pub(super) fn direct_callers<'a>(&'a self, site: &Site, live: &Live) -> Vec<&'a Frame> {
        let calls = site.function.and_then(|function| self.callers.get(&(site.image, function)));
        let calls =
            calls.into_iter().flatten().filter(|it| live.has(site.image, Some(it.function)));
        calls.filter_map(|caller| caller.frames.first()).collect()
    }

    /// Every call in the source that leads to one of the sites.
    pub(super) fn leading_to<'a>(&'a self, sites: &[&'a Site]) -> Vec<&'a Frame> {
        let mut found: Vec<_> = sites.iter().flat_map(|site| &site.frames[1..]).collect();
        let mut seen: BTreeSet<_> =
            sites.iter().filter_map(|site| Some((site.image, site.function?))).collect();
        let mut waiting = Vec::from_iter(seen.clone());
        while let Some((image, function)) = waiting.pop() {
            for caller in self.callers.get(&(image, function)).into_iter().flatten() {
                found.extend(&caller.frames);
                let caller = (image, caller.function);
                waiting.extend(seen.insert(caller).then_some(caller));
            }
        }
        found
    }
}

fn sites_in(index: usize, image: &Counted) -> io::Result<Vec<Site>> {
    // A complex product is written out in line, and makes this call only if that gives a NaN. GCC
    // leaves the call with the line of whatever is near, so it is compared by its name alone.
    let entries = image.entries.iter().filter(|entry| !entry.name.starts_with("__mul"));
    let placed: Vec<_> = entries.filter_map(|it| Some((it, it.offset?))).collect();
    let offsets: Vec<_> = placed.iter().map(|(_, offset)| *offset).collect();
    let lined = placed.into_iter().zip(frames(&image.file, &offsets)?);
    let sites = lined.filter_map(|((Entry { kind, name, .. }, offset), mut frames)| {
        // The C library checks a buffer in a wrapper, which some compilers show as a frame.
        if matches!(kind, Kind::Checked { .. } | Kind::Unchecked) {
            frames.retain(|frame| !frame.file.parent().is_some_and(|it| it.ends_with("bits")));
        }
        let (kind, name) = (kind.clone(), name.clone());
        let function = image.holder(offset);
        (!frames.is_empty()).then_some(Site { kind, name, image: index, offset, function, frames })
    });
    Ok(sites.collect())
}

/// The direct calls of each function that leads to an entry.
fn callers_in(image: &Counted) -> io::Result<HashMap<usize, Vec<Caller>>> {
    let mut seen: BTreeSet<_> =
        image.essential().filter_map(|it| image.holder(it.offset?)).collect();
    let (mut waiting, mut calls) = (Vec::from_iter(seen.clone()), Vec::new());
    while let Some(callee) = waiting.pop() {
        for &offset in image.calls_of.get(&callee).into_iter().flatten() {
            let Some(caller) = image.holder(offset) else { continue };
            calls.push((callee, caller, offset));
            waiting.extend(seen.insert(caller).then_some(caller));
        }
    }
    let offsets: Vec<_> = calls.iter().map(|(.., offset)| *offset).collect();
    let source_name = |function: usize| original_symbol(&image.functions[function].name);
    let mut callers = HashMap::<_, Vec<_>>::new();
    for ((callee, function, _), mut frames) in calls.into_iter().zip(frames(&image.file, &offsets)?)
    {
        if source_name(callee) == source_name(function) {
            frames.clear();
        }
        callers.entry(callee).or_default().push(Caller { function, frames });
    }
    Ok(callers)
}
