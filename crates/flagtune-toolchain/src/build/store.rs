//! A bounded folder of build results, each made once.
//!
//! An entry is a folder that gets its name by one `rename`, when complete, so a kill leaves no half
//! entry. Its digest is checked when it is first used, which catches what a power cut may leave.

use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, SystemTime};

use flagtune_measure::Image;

use super::{BuildError, Doing};
use crate::workspace::wipe;

/// The digest of a file's contents, or of everything that decides them.
pub(crate) type Digest = blake3::Hash;

/// The file in an entry that holds its digest and the time that it took to make.
const RECEIPT: &str = ".receipt";

/// The name in its entry of a file that was built elsewhere.
const ADOPTED: &str = "image";

/// The subfolder of an entry that holds Fortran modules.
pub(crate) const MODULES: &str = ".modules";

/// Charged to each entry for its folder and receipt. It also bounds the index in memory.
const OVERHEAD: u64 = 16 << 10;

/// Hashes a sequence of fields so that no two sequences collide.
#[derive(Clone, Default)]
pub(crate) struct Key(blake3::Hasher);

impl Key {
    pub fn bytes(&mut self, field: &[u8]) -> &mut Self {
        self.0.update(&field.len().to_le_bytes()).update(field);
        self
    }

    pub fn text(&mut self, field: impl AsRef<OsStr>) -> &mut Self {
        self.bytes(field.as_ref().as_encoded_bytes())
    }

    pub fn finish(&self) -> Digest {
        self.0.finalize()
    }
}

pub(crate) fn digest_of(file: &Path) -> io::Result<Digest> {
    Ok(blake3::Hasher::new().update_reader(File::open(file)?)?.finalize())
}

/// One result. It stays on disk for as long as it is held.
pub(crate) struct Entry {
    pub file: PathBuf,
    pub content: Digest,
    /// The digest of the Fortran modules made with it.
    pub modules: Digest,
    pub took: Duration,
    image: OnceLock<Image>,
}

impl Entry {
    fn read(folder: &Path, name: &OsStr, took: Duration) -> io::Result<Self> {
        let listing = fs::read_dir(folder.join(MODULES)).into_iter().flatten();
        let mut paths = listing.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
        paths.sort();
        let mut modules = Key::default();
        for path in paths {
            modules.bytes(digest_of(&path)?.as_bytes());
        }
        let file = folder.join(name);
        let content = digest_of(&file)?;
        Ok(Self { file, content, modules: modules.finish(), took, image: OnceLock::new() })
    }

    fn receipt(&self) -> String {
        format!("{} {} {}", self.took.as_micros(), self.content, self.modules)
    }

    fn load(folder: &Path, name: &OsStr) -> Option<Self> {
        let receipt = fs::read_to_string(folder.join(RECEIPT)).ok()?;
        let took = Duration::from_micros(receipt.split(' ').next()?.parse().ok()?);
        let entry = Self::read(folder, name, took).ok()?;
        // The folder's time tells the next run how recently the entry was used.
        File::open(folder).ok()?.set_modified(SystemTime::now()).ok()?;
        (entry.receipt() == receipt).then_some(entry)
    }

    pub fn folder(&self) -> &Path {
        self.file.parent().unwrap_or(&self.file)
    }

    /// The entry as a linked image.
    pub fn image(&self) -> io::Result<&Image> {
        if let Some(image) = self.image.get() {
            return Ok(image);
        }
        let image = Image::read(&self.file)?;
        Ok(self.image.get_or_init(|| image))
    }
}

struct Slot {
    size: u64,
    used: SystemTime,
    /// `None` until an entry from an earlier run has been checked.
    entry: Option<Arc<Entry>>,
}

#[derive(Default)]
struct Index {
    slots: HashMap<Digest, Slot>,
    size: u64,
    /// Keys that some thread is making, loading or removing.
    busy: HashSet<Digest>,
}

/// Results by key. Past its limit, the least recently used that nobody holds are removed.
pub(crate) struct Store {
    folder: PathBuf,
    limit: u64,
    index: Mutex<Index>,
    freed: Condvar,
}

impl Store {
    pub fn open(folder: PathBuf, limit: u64) -> Result<Self, BuildError> {
        fs::create_dir_all(&folder).doing("create", &folder)?;
        let mut index = Index::default();
        for found in fs::read_dir(&folder).doing("read", &folder)?.flatten() {
            let parse = || {
                let name = found.file_name();
                let (key, size) = name.to_str()?.split_once('-')?;
                let used = found.metadata().ok()?.modified().ok()?;
                Some((key.parse().ok()?, Slot { size: size.parse().ok()?, used, entry: None }))
            };
            match parse().filter(|(key, _)| !index.slots.contains_key(key)) {
                Some((key, slot)) => {
                    index.size += slot.size;
                    index.slots.insert(key, slot);
                }
                None => wipe(&found.path()).doing("remove", &found.path())?,
            }
        }
        Ok(Self { folder, limit, index: Mutex::new(index), freed: Condvar::new() })
    }

    /// The entry for a key, if it is ready. This touches no file.
    pub fn ready(&self, key: &Digest) -> Option<Arc<Entry>> {
        let mut index = self.lock();
        let slot = index.slots.get_mut(key)?;
        slot.used = SystemTime::now();
        slot.entry.clone()
    }

    /// The entry for a key. If it is missing, and no other thread is making it, `make` writes the
    /// file `name` into the folder that it is given and says how long that took.
    pub fn get(
        &self,
        key: Digest,
        name: &OsStr,
        make: impl FnOnce(&Path) -> Result<Duration, BuildError>,
    ) -> Result<Arc<Entry>, BuildError> {
        let _claim = self.claim(key);
        if let Some(entry) = self.ready(&key) {
            return Ok(entry);
        }
        let stored = self.lock().remove(&key).map(|slot| slot.size);
        if let Some(size) = stored {
            let folder = self.path(&key, size);
            match Entry::load(&folder, name) {
                Some(entry) => return Ok(self.insert(key, size, entry)),
                None => wipe(&folder).doing("remove", &folder)?,
            }
        }
        let pending = tempfile::tempdir_in(&self.folder).doing("write in", &self.folder)?;
        let took = make(pending.path())?;
        self.commit(key, pending.path(), name, took).doing("store", &pending.path().join(name))
    }

    /// Takes in a copy of an image that something else has built, and may yet write to.
    pub fn adopt(&self, file: &Path) -> Result<Arc<Entry>, BuildError> {
        self.get(digest_of(file).doing("read", file)?, ADOPTED.as_ref(), |folder| {
            fs::copy(file, folder.join(ADOPTED)).doing("copy", file)?;
            Ok(Duration::ZERO)
        })
    }

    /// Takes in the image that a finished build left for `path`.
    ///
    /// The entry is a second link to the file, so it counts as installed where it is.
    pub fn keep(&self, file: &Path, path: &Path) -> Result<Arc<Entry>, BuildError> {
        let content = digest_of(file).doing("read", file)?;

        self.get(
            Key::default().bytes(content.as_bytes()).text(path).finish(),
            ADOPTED.as_ref(),
            |folder| {
                fs::hard_link(file, folder.join(ADOPTED)).doing("keep", file)?;
                Ok(Duration::ZERO)
            },
        )
    }

    fn commit(
        &self,
        key: Digest,
        pending: &Path,
        name: &OsStr,
        took: Duration,
    ) -> io::Result<Arc<Entry>> {
        let mut entry = Entry::read(pending, name, took)?;
        fs::write(pending.join(RECEIPT), entry.receipt())?;
        let sizes = crate::workspace::files_below(pending).flat_map(|file| file.metadata());
        let size = OVERHEAD + sizes.map(|file| file.len()).sum::<u64>();
        let folder = self.path(&key, size);
        fs::rename(pending, &folder)?;
        entry.file = folder.join(name);
        Ok(self.insert(key, size, entry))
    }

    fn insert(&self, key: Digest, size: u64, entry: Entry) -> Arc<Entry> {
        let entry = Arc::new(entry);
        let mut index = self.lock();
        index.size += size;
        index.slots.insert(key, Slot { size, used: SystemTime::now(), entry: Some(entry.clone()) });
        if index.size > self.limit {
            self.evict(&mut index);
        }
        entry
    }

    /// Frees a tenth more than is needed, so that the sorting is rare.
    fn evict(&self, index: &mut Index) {
        let is_idle = |slot: &Slot| slot.entry.as_ref().is_none_or(|it| Arc::strong_count(it) == 1);
        let idle = index.slots.iter().filter(|(_, slot)| is_idle(slot));
        let mut oldest: Vec<_> = idle.map(|(key, slot)| (slot.used, *key)).collect();
        oldest.sort_by_key(|(used, _)| *used);
        for (_, key) in oldest {
            if index.size <= self.limit / 10 * 9 {
                break;
            }
            if let Some(slot) = index.remove(&key) {
                // Whatever cannot be removed fails its check in the next run.
                let _ = wipe(&self.path(&key, slot.size));
            }
        }
    }

    fn claim(&self, key: Digest) -> Claim<'_> {
        let free = self.freed.wait_while(self.lock(), |index| index.busy.contains(&key));
        free.unwrap_or_else(PoisonError::into_inner).busy.insert(key);
        Claim { store: self, key }
    }

    fn path(&self, key: &Digest, size: u64) -> PathBuf {
        self.folder.join(format!("{key}-{size}"))
    }

    fn lock(&self) -> MutexGuard<'_, Index> {
        self.index.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Index {
    fn remove(&mut self, key: &Digest) -> Option<Slot> {
        self.slots.remove(key).inspect(|slot| self.size -= slot.size)
    }
}

/// One thread's right to make an entry.
struct Claim<'a> {
    store: &'a Store,
    key: Digest,
}

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        self.store.lock().busy.remove(&self.key);
        self.store.freed.notify_all();
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering};
    use std::thread;

    use super::*;

    /// Gets the entry that holds `text`, counting how often one is made.
    fn get(store: &Store, text: &str, made: &AtomicUsize) -> Arc<Entry> {
        let make = |folder: &Path| {
            made.fetch_add(1, Ordering::Relaxed);
            thread::sleep(Duration::from_millis(5));
            fs::write(folder.join("a.o"), text).unwrap();
            Ok(Duration::from_secs(1))
        };
        store.get(blake3::hash(text.as_bytes()), "a.o".as_ref(), make).unwrap()
    }

    #[test]
    fn concurrent_requests_for_one_key_make_it_once() {
        let (folder, made) = (tempfile::tempdir().unwrap(), AtomicUsize::new(0));
        let store = Store::open(folder.path().into(), u64::MAX).unwrap();
        thread::scope(|scope| {
            for _ in 0..8 {
                scope.spawn(|| get(&store, "one", &made));
            }
        });
        assert_eq!(made.into_inner(), 1);
    }

    #[test]
    fn the_least_recently_used_entry_that_nobody_holds_goes_first() {
        let (folder, made) = (tempfile::tempdir().unwrap(), AtomicUsize::new(0));
        let store = Store::open(folder.path().into(), OVERHEAD * 39 / 10).unwrap();
        let held = get(&store, "held", &made);
        let [early, late] = ["early", "late"].map(|text| get(&store, text, &made).file.clone());
        get(&store, "early", &made);
        get(&store, "one too many", &made);
        assert_eq!([&held.file, &early, &late].map(|file| file.exists()), [true, true, false]);
    }

    #[test]
    fn a_later_run_reuses_whole_entries_and_drops_damaged_and_unfinished_ones() {
        let (folder, made) = (tempfile::tempdir().unwrap(), AtomicUsize::new(0));
        let store = Store::open(folder.path().into(), u64::MAX).unwrap();
        get(&store, "whole", &made);
        fs::write(&get(&store, "damaged", &made).file, "").unwrap();
        fs::create_dir(folder.path().join(".tmp-unfinished")).unwrap();

        let (store, made) = (Store::open(folder.path().into(), u64::MAX).unwrap(), 0.into());
        assert_eq!(get(&store, "whole", &made).took, Duration::from_secs(1));
        assert_eq!(fs::read(&get(&store, "damaged", &made).file).unwrap(), b"damaged");
        assert_eq!((made.into_inner(), fs::read_dir(&folder).unwrap().count()), (1, 2));
    }
}
