//! A trained profile, held in memory.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;
use std::{fmt, fs};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::build::store::{Digest, Key};
use crate::build::{BuildError, Doing};
use crate::workspace::files_below;

/// The files of a trained profile, by their relative names. It is cheap to clone.
#[derive(Clone, PartialEq, Eq)]
pub struct Profile(Arc<BTreeMap<PathBuf, Vec<u8>>>);

impl Profile {
    pub(crate) fn new(files: impl IntoIterator<Item = (PathBuf, Vec<u8>)>) -> Self {
        Self(Arc::new(files.into_iter().collect()))
    }

    /// Reads a folder that holds nothing but a profile, as [`write`](Self::write) leaves it.
    pub fn read(folder: &Path) -> Result<Self, BuildError> {
        fs::read_dir(folder).doing("read", folder)?;
        let read = |file: PathBuf| {
            let contents = fs::read(&file).doing("read", &file)?;
            Ok((file.strip_prefix(folder).unwrap_or(&file).to_owned(), contents))
        };
        Ok(Self::new(files_below(folder).map(read).collect::<Result<Vec<_>, BuildError>>()?))
    }

    /// The same with the files of a subfolder of `folder` too, if that exists.
    pub(crate) fn with_subfolder(&self, folder: &Path, name: &str) -> Result<Self, BuildError> {
        let subfolder = folder.join(name);
        let more = subfolder.exists().then(|| Self::read(&subfolder)).transpose()?;
        let more = more
            .iter()
            .flat_map(Self::files)
            .map(|(file, it)| (Path::new(name).join(file), it.into()));
        Ok(Self::new(BTreeMap::clone(&self.0).into_iter().chain(more)))
    }

    /// Writes its files below a folder, which is created if need be.
    pub fn write(&self, folder: &Path) -> Result<(), BuildError> {
        self.files().try_for_each(|(name, contents)| {
            let file = folder.join(name);
            fs::create_dir_all(file.parent().unwrap_or(folder))
                .and_then(|()| fs::write(&file, contents))
                .doing("write", &file)
        })
    }

    /// The total size of its files.
    pub fn bytes(&self) -> u64 {
        self.files().map(|(_, contents)| contents.len() as u64).sum()
    }

    pub(crate) fn digest(&self) -> Digest {
        let mut key = Key::default();
        self.files().fold(&mut key, |key, (name, contents)| key.text(name).bytes(contents)).finish()
    }

    /// The name and the contents of each file.
    pub fn files(&self) -> impl Iterator<Item = (&Path, &[u8])> {
        self.0.iter().map(|(name, contents)| (name.as_path(), contents.as_slice()))
    }
}

impl fmt::Debug for Profile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Profile({} files, {} bytes)", self.0.len(), self.bytes())
    }
}

impl Serialize for Profile {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer
            .collect_map(self.files().map(|(name, contents)| (name, STANDARD.encode(contents))))
    }
}

impl<'de> Deserialize<'de> for Profile {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let decode = |(name, text): (PathBuf, String)| {
            if !name.components().all(|part| matches!(part, Component::Normal(_))) {
                return Err(D::Error::custom(format!("{name:?} is outside the profile's folder")));
            }
            Ok((name, STANDARD.decode(text).map_err(D::Error::custom)?))
        };
        let files = BTreeMap::deserialize(deserializer)?.into_iter().map(decode);
        Ok(Self(Arc::new(files.collect::<Result<_, _>>()?)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_profile_survives_json_and_a_folder_but_cannot_name_a_file_outside_it() {
        let profile = Profile::new([("a/b.gcda".into(), vec![0, 255, 7]), ("c".into(), vec![])]);
        let json = serde_json::to_string(&profile).unwrap();
        let folder = tempfile::tempdir().unwrap();
        serde_json::from_str::<Profile>(&json).unwrap().write(folder.path()).unwrap();
        assert_eq!(Profile::read(folder.path()).unwrap(), profile);
        assert!(serde_json::from_str::<Profile>(r#"{"../a": ""}"#).is_err());
    }
}
