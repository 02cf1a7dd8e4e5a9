//! Traces the entries of a census to the source, in a way that inlining does not change.
//!
//! An entry is reached from many calls in the source: the one that makes it, those of the function
//! around that, and so on. Each of them is either inlined, and then a frame of the entry, or still
//! an instruction, which leads to the function that holds the entry.

use std::collections::{BTreeSet, HashMap};
use std::io;
use std::path::Path;

use super::{Census, Counted, Entry, Kind, Live, Spot};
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

impl Site {
    pub fn spot(&self, in_baseline: bool) -> Spot {
        Spot {
            in_baseline,
            image: self.image,
            offset: self.offset,
            callee: self.name.clone(),
            sources: self.frames.iter().map(|frame| frame.file.clone()).collect(),
        }
    }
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

    /// Whether any entry has a line.
    pub fn has_lines(&self) -> bool {
        !self.sites.is_empty()
    }

    /// The files of the inlined calls that lead to each maths call, and to each direct call of a
    /// function that makes one. A comparison looks for all of these lines in the other build.
    pub fn routes_to_maths(&self) -> impl Iterator<Item = Vec<&Path>> {
        let routes = self.maths().flat_map(|site| {
            self.callers_of(site).iter().map(|caller| &caller.frames).chain([&site.frames])
        });
        routes.filter(|it| !it.is_empty()).map(|it| it.iter().map(|frame| &*frame.file).collect())
    }

    /// The baseline's maths calls, each with the number of direct calls of the function around it.
    pub fn maths_calls(&self) -> impl Iterator<Item = (Spot, usize)> {
        self.maths().map(|site| (site.spot(true), self.callers_of(site).len()))
    }

    fn callers_of(&self, site: &Site) -> &[Caller] {
        let callers = site.function.and_then(|function| self.callers.get(&(site.image, function)));
        callers.map_or(&[], Vec::as_slice)
    }

    pub(super) fn maths(&self) -> impl Iterator<Item = &Site> {
        self.sites.iter().filter(|site| matches!(site.kind, Kind::Maths(_)))
    }

    /// The calls in live code of the function that holds a site.
    pub(super) fn direct_callers<'a>(&'a self, site: &Site, live: &Live) -> Vec<&'a Frame> {
        let calls =
            self.callers_of(site).iter().filter(|it| live.has(site.image, Some(it.function)));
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

/// The frames of each instruction. GCC may split a function and inline the parts again, which shows
/// as a call of the function by itself that the source does not have.
fn source_frames(image: &Counted, offsets: &[u64]) -> io::Result<Vec<Vec<Frame>>> {
    // The plain name of a C++ function may stand for several overloads.
    let is_mangled = |name: &str| name.starts_with("_Z");
    let is_cxx = image.functions.iter().any(|function| is_mangled(&function.name));
    let is_unique =
        |frame: &Frame| frame.function.as_deref().is_some_and(|it| !is_cxx || is_mangled(it));
    let mut found = frames(&image.file, offsets)?;
    for frames in &mut found {
        frames.dedup_by(|outer, inner| {
            is_unique(inner) && (&outer.function, &outer.file) == (&inner.function, &inner.file)
        });
    }
    Ok(found)
}

fn sites_in(index: usize, image: &Counted) -> io::Result<Vec<Site>> {
    // A complex product is written out in line, and makes this call only if that gives a NaN. GCC
    // leaves the call with the line of whatever is near, so it is compared by its name alone.
    let entries = image.entries.iter().filter(|entry| !entry.name.starts_with("__mul"));
    let placed: Vec<_> = entries.filter_map(|it| Some((it, it.offset?))).collect();
    let offsets: Vec<_> = placed.iter().map(|(_, offset)| *offset).collect();
    let lined = placed.into_iter().zip(source_frames(image, &offsets)?);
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
    for ((callee, function, _), mut frames) in
        calls.into_iter().zip(source_frames(image, &offsets)?)
    {
        if source_name(callee) == source_name(function) {
            frames.clear();
        } else if frames
            .first()
            .is_some_and(|it| it.function.as_deref() == Some(source_name(callee)))
        {
            // The head of the callee was inlined, and this is its call of the rest.
            frames.remove(0);
        }
        callers.entry(callee).or_default().push(Caller { function, frames });
    }
    Ok(callers)
}
