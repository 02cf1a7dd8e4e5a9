//! Keeps the compiler's answers between runs, one file to a question.
//!
//! The cache only saves time, so whatever goes wrong with it is ignored.

use std::fs;
use std::io::{self, BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::Compiler;

/// A refusal is asked again after this long: it may have come from a linker since installed.
const REFUSAL_LIFE: Duration = Duration::from_secs(24 * 60 * 60);

/// The lines of `/proc/cpuinfo` that decide what `native` means.
const PROCESSOR_FIELDS: [&str; 6] =
    ["vendor_id", "cpu family", "model", "flags", "Features", "CPU"];

/// What the compiler answered.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Reply {
    pub succeeded: bool,
    pub stdout: String,
    pub stderr: String,
}

pub(super) struct Cache {
    folder: PathBuf,
    fresh: Mutex<Vec<(PathBuf, Reply)>>,
}

impl Cache {
    /// The answers of this compiler on this kind of processor.
    pub fn new(root: &Path, compiler: &Compiler) -> Self {
        let owner = format!("{} {}", compiler.identity, processor().unwrap_or_default());
        Self { folder: root.join(digest(&owner)), fresh: Mutex::default() }
    }

    pub fn get(&self, question: &str) -> Option<Reply> {
        let path = self.folder.join(digest(question));
        let text = fs::read_to_string(&path).ok()?;
        let (_, json) = text.split_once('\n').filter(|(sum, json)| *sum == digest(json))?;
        let reply: Reply = serde_json::from_str(json).ok()?;
        let age = path.metadata().ok()?.modified().ok()?.elapsed().unwrap_or_default();
        (reply.succeeded || age < REFUSAL_LIFE).then_some(reply)
    }

    /// Notes an answer for [`save`](Self::save).
    pub fn put(&self, question: &str, reply: Reply) {
        let entry = (self.folder.join(digest(question)), reply);
        self.fresh.lock().expect("no holder panics").push(entry);
    }

    /// Writes the new answers. Not called after a failure, whose cause may have tainted them.
    pub fn save(&self) {
        for (path, reply) in self.fresh.lock().expect("no holder panics").drain(..) {
            let _ = self.write(&path, &reply);
        }
    }

    fn write(&self, path: &Path, reply: &Reply) -> io::Result<()> {
        let json = serde_json::to_string(reply)?;
        fs::create_dir_all(&self.folder)?;
        let mut file = tempfile::NamedTempFile::new_in(&self.folder)?;
        write!(file, "{}\n{json}", digest(&json))?;
        file.persist(path)?;
        Ok(())
    }
}

fn digest(text: &str) -> String {
    blake3::hash(text.as_bytes()).to_hex()[..32].into()
}

/// The first processor's model and features. Its name is not enough: virtual machines share theirs.
fn processor() -> io::Result<String> {
    let lines = BufReader::new(fs::File::open("/proc/cpuinfo")?).lines().map_while(Result::ok);
    Ok(lines
        .take_while(|line| !line.is_empty())
        .filter(|line| PROCESSOR_FIELDS.iter().any(|field| line.starts_with(field)))
        .collect())
}
