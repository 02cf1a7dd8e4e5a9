//! Finished builds.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use flagtune_measure::{CodeHash, Image, Landmarks};

use super::store::Entry;
use super::{BuildError, Doing, Profile};
use crate::Workspace;
use crate::export::Plain;

/// A finished build: a cheap handle that keeps its files on disk.
#[derive(Clone)]
pub struct Built {
    parts: Arc<Parts>,
    profile: Option<Profile>,
    layout: Option<Profile>,
}

struct Parts {
    images: Vec<Placed>,
    merged: Image,
    work: Duration,
    /// Those of each image, once it has served as a baseline.
    landmarks: OnceLock<Vec<Landmarks>>,
    plain: OnceLock<Plain>,
}

/// A linked image, and where it belongs.
#[derive(Clone)]
pub(crate) struct Placed {
    pub entry: Arc<Entry>,
    /// Where workloads see it.
    pub path: PathBuf,
    /// What it was linked from, in the linker's order; empty if that is not known.
    pub objects: Vec<Object>,
}

/// An object that was given to the linker.
#[derive(Clone)]
pub(crate) struct Object {
    pub entry: Arc<Entry>,
    /// Its [`Unit::source`](super::Unit::source), unless it is assembly.
    pub unit: Option<Arc<str>>,
    /// The place on the linker's command line of the archive that holds it, if one does.
    pub archive: Option<usize>,
}

impl Built {
    pub(crate) fn new(images: Vec<Placed>, work: Duration) -> Result<Self, BuildError> {
        let read = images.iter().map(|it| it.entry.image().doing("read the image", &it.path));
        let merged = merge(&read.collect::<Result<Vec<_>, _>>()?)
            .ok_or_else(|| BuildError::Refused("the build linked no program or library".into()))?;
        let (landmarks, plain) = Default::default();
        let parts = Arc::new(Parts { images, merged, work, landmarks, plain });
        Ok(Self { parts, profile: None, layout: None })
    }

    pub(crate) fn with_profile(self, profile: Option<&Profile>) -> Self {
        Self { profile: profile.cloned(), ..self }
    }

    pub(super) fn with_layout(self, layout: &Profile) -> Self {
        Self { layout: Some(layout.clone()), ..self }
    }

    /// The profile that it was optimised with.
    pub fn profile(&self) -> Option<&Profile> {
        self.profile.as_ref()
    }

    /// The script that has reordered its code, together with that script's profile.
    pub fn layout(&self) -> Option<&Profile> {
        self.layout.as_ref()
    }

    /// The plain export that it was built from, which gave its compilers the flags as a trial does.
    pub fn plain(&self) -> Option<&Plain> {
        self.parts.plain.get()
    }

    pub(super) fn note_plain(&self, plain: &Plain) {
        self.parts.plain.get_or_init(|| plain.clone());
    }

    /// All of its linked images as one: hashes combined, sizes summed.
    pub fn image(&self) -> &Image {
        &self.parts.merged
    }

    /// The images at some paths below the root, as one; `None` if it has none of them.
    pub fn images_at(&self, paths: &[PathBuf], workspace: &Workspace) -> Option<Image> {
        let seen = |path| workspace.resolve(&workspace.seen_root().join(path));
        let paths: Vec<_> = paths.iter().map(seen).collect();
        let named = self.images().iter().filter(|image| paths.contains(&image.path));
        merge(&named.filter_map(|image| image.entry.image().ok()).collect::<Vec<_>>())
    }

    /// Each linked image: where workloads see it, and where this process can read it.
    pub fn files(&self) -> impl Iterator<Item = (&Path, &Path)> {
        self.images().iter().map(|image| (&*image.path, &*image.entry.file))
    }

    /// The time that compilers spent on it, not counting what came from the cache.
    pub fn work(&self) -> Duration {
        self.parts.work
    }

    /// Names something that `baseline` has, that hardware or a loader may need, and that this lacks.
    pub fn lacks(&self, baseline: &Self) -> Result<Option<String>, BuildError> {
        for (landmarks, image) in baseline.landmarks()?.iter().zip(self.images()) {
            let missing = landmarks.missing_from(&image.entry.file).doing("read", &image.path)?;
            if missing.is_some() {
                return Ok(missing);
            }
        }
        Ok(None)
    }

    fn landmarks(&self) -> Result<&[Landmarks], BuildError> {
        if let Some(known) = self.parts.landmarks.get() {
            return Ok(known);
        }
        self.find_landmarks(&[])
    }

    /// Finds them from its own objects and `others`, unless that has been done.
    pub(super) fn find_landmarks(&self, others: &[&Path]) -> Result<&[Landmarks], BuildError> {
        let find = |image: &Placed| {
            let objects = image.objects.iter().map(|object| &*object.entry.file);
            Landmarks::of(&image.entry.file, objects.chain(others.iter().copied()))
                .doing("read", &image.path)
        };
        let found = self.images().iter().map(find).collect::<Result<_, _>>()?;
        Ok(self.parts.landmarks.get_or_init(|| found))
    }

    pub(crate) fn image_at(&self, path: &Path) -> Option<&Placed> {
        self.images().iter().find(|image| image.path == path)
    }

    pub(crate) fn images(&self) -> &[Placed] {
        &self.parts.images
    }
}

impl std::fmt::Debug for Built {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Built({})", self.image().code)
    }
}

fn merge(images: &[&Image]) -> Option<Image> {
    let (&first, others) = images.split_first()?;
    let mut merged = first.clone();
    for image in others {
        merged.code = CodeHash::combine([merged.code, image.code]);
        merged.flash += image.flash;
        merged.ram += image.ram;
        for (name, size) in &image.sections {
            *merged.sections.entry(name.clone()).or_default() += size;
        }
        merged.fused_multiply_adds += image.fused_multiply_adds;
        merged.vector_math.extend(image.vector_math.iter().cloned());
        merged.runs_here &= image.runs_here;
    }
    Some(merged)
}
