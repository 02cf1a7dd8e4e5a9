//! What processes see of the file system, and where they can write.

use std::ffi::OsString;
use std::path::{Component, Path, PathBuf};
use std::{fs, io};

use flagtune_measure::{Bind, Fence, View, can_trace};

use super::home::Home;
use super::mirror::{Mirror, above};
use super::writable::Writable;

/// The kernel's own limit on links followed in one path.
const MOST_LINKS: usize = 40;

/// It never changes: a redirected write makes a new one.
pub(super) struct Sandbox {
    pub mirror: Mirror,
    pub writable: Writable,
    pub view: Option<View>,
    pub fence: Option<Fence>,
    /// Some file of the user's is not protected by the kernel, so every process must be inspected.
    pub is_open: bool,
    study: PathBuf,
}

/// What a path leads to.
pub(super) enum Destination {
    /// A copy, which this process finds at this path.
    Private(PathBuf),
    /// One of flagtune's own files.
    Study,
    /// The real file at this path.
    Real(PathBuf),
}

impl Sandbox {
    pub fn new(home: &Home, mirror: Mirror, writable: Writable) -> io::Result<Self> {
        let copies: Vec<_> = mirror.private.iter().map(|folder| mirror.reflect(folder)).collect();
        // Landlock follows mounts, so a mounted copy is not below the study and needs its own rule.
        let own = copies.iter().chain([&home.study]).map(PathBuf::as_path);
        let fence = Fence::around(writable.granted().chain(own));
        let fence = fence.filter(|_| !writable.is_everything());

        // Without ptrace some writes go unseen, so a view does the fence's work where there is none.
        let view_fences =
            fence.is_none() && home.is_mounted() && !writable.is_everything() && !can_trace();
        let is_fenced = fence.is_some() || view_fences;

        // A fence cannot make an exception inside a folder that it allows, but a mount can.
        let can_be_sealed = |own: &PathBuf| {
            let holds_a_grant = writable.granted().any(|granted| granted.starts_with(own));
            home.is_mounted() && is_fenced && own.exists() && !holds_a_grant
        };
        let (sealed, exposed): (Vec<_>, Vec<_>) =
            writable.withheld().iter().partition(|own| can_be_sealed(own));
        let is_open = (!is_fenced || !exposed.is_empty()) && !writable.is_everything();
        let view = home.is_mounted().then(|| match binds(home, &mirror, &writable, &sealed) {
            binds if view_fences => View::fenced(&binds, writable.granted()),
            binds => View::new(&binds),
        });
        Ok(Self {
            view: view.transpose()?,
            fence,
            is_open,
            study: home.study.clone(),
            mirror,
            writable,
        })
    }

    /// `seen` has been [resolved](Self::resolve).
    pub fn destination(&self, seen: &Path) -> Destination {
        let mirror = &self.mirror;
        if let Some(real) = mirror.originals.as_ref().and_then(|folder| above(folder, seen)) {
            Destination::Real(real)
        } else if seen.starts_with(&mirror.folder) {
            Destination::Private(seen.into())
        } else if seen.starts_with(&self.study) {
            Destination::Study
        } else if self.is_covered(seen) && !seen.ancestors().any(|it| mirror.mounted.contains(it)) {
            Destination::Private(mirror.reflect(seen))
        } else {
            Destination::Real(seen.into())
        }
    }

    /// Whether a view shows the mirror at this path.
    pub fn is_covered(&self, seen: &Path) -> bool {
        self.view.is_some() && self.mirror.holds(seen) && !seen.starts_with(&self.study)
    }

    /// Where this process reads what others see at the resolved path `seen`.
    pub fn source(&self, seen: &Path) -> PathBuf {
        match self.destination(seen) {
            Destination::Private(path) | Destination::Real(path) => path,
            Destination::Study => seen.into(),
        }
    }

    /// An absolute path without its links and `..`, as processes would follow it.
    pub fn resolve(&self, seen: &Path) -> PathBuf {
        let parts = |path: &Path| -> Vec<OsString> {
            let kept = path.components().rev().filter(|part| *part != Component::CurDir);
            kept.map(|part| part.as_os_str().into()).collect()
        };
        let (mut resolved, mut pending, mut links) = (PathBuf::new(), parts(seen), 0);
        while let Some(part) = pending.pop() {
            if part == ".." {
                resolved.pop();
                continue;
            }
            resolved.push(part);
            // These links would say something else to this process than to others.
            let is_personal = resolved == self.study || resolved.starts_with("/proc");
            if links < MOST_LINKS
                && !is_personal
                && let Ok(target) = fs::read_link(self.source(&resolved))
            {
                links += 1;
                resolved.pop();
                pending.extend(parts(&target));
            }
        }
        resolved
    }
}

/// The copies come last, since they hide the sources of the other mounts.
fn binds(home: &Home, mirror: &Mirror, writable: &Writable, sealed: &[&PathBuf]) -> Vec<Bind> {
    let bind = |source: &Path, target: &Path, read_only| Bind {
        source: source.into(),
        target: target.into(),
        read_only,
    };
    let mut binds = home.binds.clone();
    binds.extend(sealed.iter().map(|own| bind(own, own, true)));
    let originals = mirror.originals.as_ref().filter(|_| !mirror.linked.is_empty());
    binds.extend(originals.map(|folder| bind(Path::new("/"), folder, true)));
    for entry in &mirror.mounted {
        let (place, is_writable) =
            (mirror.reflect(entry), writable.granted().any(|it| it == entry));
        if entry.exists() && place.exists() {
            binds.push(bind(entry, &place, !is_writable));
        }
    }
    let is_inner = |folder: &PathBuf| folder.parent().is_some_and(|parent| mirror.holds(parent));
    let outermost = mirror.private.iter().filter(|folder| !is_inner(folder));
    binds.extend(outermost.map(|folder| bind(&mirror.reflect(folder), folder, false)));
    binds
}
