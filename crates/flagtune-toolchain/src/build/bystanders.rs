//! The programs and libraries that a build makes, but that no workload uses.
//!
//! An export reaches them too. No run would show that they came to harm, so their symbols must.

use std::path::PathBuf;

use flagtune_measure::Landmarks;

use super::built::Placed;
use super::whole::is_image;
use super::{BuildError, Doing};
use crate::Workspace;

/// Each by its way from the root, with what it must keep.
#[derive(Default)]
pub(super) struct Bystanders(Vec<(PathBuf, Landmarks)>);

impl Bystanders {
    pub fn new(images: &[&Placed], workspace: &Workspace) -> Result<Self, BuildError> {
        let note = |Placed { entry, path, .. }: &&Placed| {
            let relative = workspace.way_to(&workspace.locate(path));
            Landmarks::of(&entry.file, []).doing("read", path).map(|it| (relative, it))
        };
        images.iter().map(note).collect::<Result<_, _>>().map(Self)
    }

    /// Fails if one of them has lost something in the build that was made in `copy`.
    pub fn check(&self, copy: &Workspace) -> Result<(), BuildError> {
        for (relative, landmarks) in &self.0 {
            let file = copy.locate(&copy.resolve(&copy.seen_root().join(relative)));
            if is_image(&file)
                && let Some(part) = landmarks.missing_from(&file).doing("read", &file)?
            {
                return Err(BuildError::Failed {
                    what: format!("{} loses {part}", relative.display()),
                    message: "no workload uses that file, but other programs may".into(),
                });
            }
        }
        Ok(())
    }
}
