//! The scratch folder, which holds every copy: private, out of the build's sight, and removed
//! however flagtune ends.

use std::fs::{self, DirBuilder, File};
use std::io;
use std::os::unix::fs::{DirBuilderExt, symlink};
use std::path::{Path, PathBuf};

use flagtune_measure::{Bind, Janitor, View, private_folder_in};
use tempfile::TempDir;

use super::{Layout, wipe};

/// Where a doorway may be made. `$TMPDIR` is left out, since it may be inside the project.
const DOORWAY_PARENTS: [&str; 3] = ["/tmp", "/var/tmp", "/dev/shm"];

/// The name of the study's folder in a doorway.
const STUDY: &str = "study";

pub(super) struct Home {
    /// The study's folder, by a path that means the same here and in child processes.
    pub study: PathBuf,
    /// The scratch folder, by such a path.
    pub scratch: PathBuf,
    /// The mounts that make those paths work in a view. There are none if no view can be made.
    pub binds: Vec<Bind>,
    _doorway: Option<TempDir>,
    _janitors: Vec<Janitor>,
}

impl Home {
    /// A mounted copy hides the study, and showing it there again would put copies of the sources
    /// where a recursive glob finds them. So it is reached through a *doorway*: a temporary folder
    /// that holds a link to the study here, and the study itself in a view.
    pub fn create(layout: &Layout) -> io::Result<Self> {
        let scratch = &layout.scratch;
        // The janitor of a run that was just killed may still be at work. A file system without
        // locks only loses this wait, since a janitor leaves a new folder alone.
        let _ = File::open(scratch).and_then(|folder| folder.lock());
        wipe(scratch)?;
        DirBuilder::new().recursive(true).mode(0o700).create(scratch)?;
        let lock = File::open(scratch)?;
        let _ = lock.lock();

        let cover = Bind { source: scratch.clone(), target: layout.root.clone(), read_only: false };
        let can_mount = layout.mount && View::new(&[cover]).is_ok();
        let doorway = can_mount.then(|| doorway(&layout.root)).flatten();
        let mut janitors = vec![Janitor::start(scratch, Some(&lock.into()))?];
        janitors.extend(doorway.as_ref().map(|it| Janitor::start(it.path(), None)).transpose()?);

        let (mut study, mut binds) = (layout.study.clone(), Vec::new());
        if let Some(doorway) = &doorway {
            let inside = scratch.join("doorway");
            study = doorway.path().join(STUDY);
            symlink(&layout.study, &study)?;
            fs::create_dir_all(inside.join(STUDY))?;
            let bind = |source, target| Bind { source, target, read_only: false };
            binds = vec![
                bind(inside, doorway.path().into()),
                bind(layout.study.clone(), study.clone()),
            ];
        }
        let scratch = study.join(scratch.strip_prefix(&layout.study).map_err(io::Error::other)?);
        Ok(Self { study, scratch, binds, _doorway: doorway, _janitors: janitors })
    }

    pub fn is_mounted(&self) -> bool {
        !self.binds.is_empty()
    }
}

impl Drop for Home {
    fn drop(&mut self) {
        // What is left is wiped by the next run.
        let _ = wipe(&self.scratch);
    }
}

fn doorway(root: &Path) -> Option<TempDir> {
    let parents = DOORWAY_PARENTS.iter().filter_map(|parent| fs::canonicalize(parent).ok());
    parents.filter(|parent| !parent.starts_with(root)).find_map(|it| private_folder_in(it).ok())
}
