//! Which of the files that a run changed are its results, and what they hold.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use flagtune_check::Stream;
use flagtune_measure::{Image, Limits};

use super::snapshot::Change;
use crate::config::Config;

/// Once a run's files add up to this many bytes, the rest are compared by their hashes.
const MOST_HELD: u64 = 256 << 20;

/// Where this process finds each file and what became of it, by the user's name for it.
type Named<'a> = BTreeMap<String, (&'a Path, Change)>;

/// Gives the files to compare, and the names of those that the user should know are not.
pub(super) fn sort<'a>(
    mut files: Named<'a>,
    images: &[PathBuf],
    config: &Config,
) -> (Named<'a>, Vec<String>) {
    let mut uncompared = Vec::new();
    files.retain(|name, (file, change)| {
        if file.symlink_metadata().is_ok_and(|it| !it.is_file() && !it.is_symlink()) {
            return false;
        }
        // With nothing compiled nothing is miscompiled, and a script's files may hold the parameters.
        let is_left_out = config.subject.is_none()
            || config.ignored_files.iter().any(|glob| glob.matches(name))
            || is_shared_log(*change, config)
            || is_measurement(Path::new(name))
            || is_copy_of_the_program(file, images);
        let is_compared = config.declares_output(name) || !is_left_out;
        uncompared.extend((!is_compared).then(|| name.clone()));
        is_compared
    });
    (files, uncompared)
}

pub(super) fn read(files: Named) -> io::Result<Vec<Stream>> {
    let mut room = MOST_HELD;
    let mut contents = |file: &Path, change| {
        let start = match change {
            Change::Removed => return Ok("(removed)".into()),
            Change::Appended { from } => from,
            Change::Written => 0,
        };
        if let Ok(target) = fs::read_link(file) {
            return Ok(target.into_os_string().into_vec());
        }
        let (mut file, mut bytes) = (File::open(file)?, Vec::new());
        let length = file.metadata()?.len().saturating_sub(file.seek(SeekFrom::Start(start))?);
        if length <= room.min(Limits::default().output as u64) {
            room -= length;
            return file.read_to_end(&mut bytes).map(|_| bytes);
        }
        Ok(blake3::Hasher::new().update_reader(file)?.finalize().as_bytes().into())
    };
    let streams = files.into_iter().map(|(name, (file, change))| match contents(file, change) {
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
            Ok(Stream { name, bytes: "(unreadable)".into() })
        }
        bytes => Ok(Stream { name, bytes: bytes? }),
    });
    streams.collect()
}

/// Several workers may append to one file at once, and nothing tells their lines apart.
fn is_shared_log(change: Change, config: &Config) -> bool {
    matches!(change, Change::Appended { .. }) && config.options.runs_elsewhere()
}

/// Profiles, Criterion's timings and Git's index differ between candidates that are right.
fn is_measurement(name: &Path) -> bool {
    let has_folders = |outer: &str, inner: &str| {
        name.iter().zip(name.iter().skip(1)).any(|pair| pair == (outer.as_ref(), inner.as_ref()))
    };
    name.ends_with("gmon.out")
        || name.extension().is_some_and(|it| it == "gcda" || it == "profraw")
        || has_folders("target", "criterion")
        || has_folders(".git", "index")
}

/// A script may copy the program to where it runs it. Any other code that a run writes is a result,
/// as it is for a compiler.
fn is_copy_of_the_program(file: &Path, images: &[PathBuf]) -> bool {
    let code = |file: &Path| Image::read(file).ok().map(|image| image.code);
    code(file).is_some_and(|its| images.iter().any(|image| code(image) == Some(its)))
}
