//! The places outside the private copy where builds and runs really write.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::{env, fs};

/// Besides `$TMPDIR` and `$XDG_RUNTIME_DIR`.
const TEMPORARY: [&str; 3] = ["/tmp", "/var/tmp", "/dev/shm"];

/// Devices and the kernel's settings, which are nobody's files.
const KERNEL: [&str; 3] = ["/dev", "/proc", "/sys"];

/// Compilers' caches: the variable that moves each, and its usual places in the home folder.
const CACHES: [(&str, &[&str]); 9] = [
    ("CARGO_HOME", &[".cargo"]),
    ("RUSTUP_HOME", &[".rustup"]),
    ("CCACHE_DIR", &[".ccache", ".cache/ccache"]),
    ("SCCACHE_DIR", &[".cache/sccache"]),
    ("CLANG_MODULE_CACHE_PATH", &[".cache/clang"]),
    ("ZIG_GLOBAL_CACHE_DIR", &[".cache/zig"]),
    ("GOCACHE", &[".cache/go-build"]),
    ("CUDA_CACHE_PATH", &[".nv"]),
    ("POCL_CACHE_DIR", &[".cache/pocl"]),
];

/// Canonical, since on clusters it is often behind a link.
static HOME: LazyLock<Option<PathBuf>> = LazyLock::new(|| env::home_dir()?.canonicalize().ok());

/// Why a place may be written.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Reason {
    Temporary,
    Kernel,
    Cache,
    /// The user gave it to `--writable`.
    Named,
}

#[derive(Clone)]
pub(super) struct Writable {
    /// Canonical. Where two hold a path, the later one counts.
    granted: Vec<(PathBuf, Reason)>,
    /// The user's own files inside a granted folder, such as a project in `/tmp`.
    withheld: Vec<PathBuf>,
}

impl Writable {
    pub fn new(root: &Path, named: &[PathBuf]) -> Self {
        let variable = |name| env::var_os(name).map(PathBuf::from);
        let home = HOME.clone().unwrap_or_default();
        let temporary = ["TMPDIR", "XDG_RUNTIME_DIR"].into_iter().filter_map(variable);
        let temporary = temporary.chain(TEMPORARY.map(PathBuf::from));
        let caches = CACHES.iter().flat_map(|(name, usual)| {
            usual.iter().map(|folder| home.join(folder)).chain(variable(name))
        });
        let usual = (KERNEL.into_iter().map(|path| (path.into(), Reason::Kernel)))
            .chain(temporary.map(|path| (path, Reason::Temporary)))
            .chain(caches.map(|path| (path, Reason::Cache)))
            .filter_map(|(path, reason)| Some((fs::canonicalize(path).ok()?, reason)))
            // A variable may name the project or the home folder, and does not make it scratch.
            .filter(|(path, _)| ![root, &home, Path::new("/")].contains(&&**path));
        let named = named.iter().map(|path| (path.clone(), Reason::Named));
        let mut granted: Vec<_> = usual.chain(named).collect();
        granted.sort_by_key(|(path, reason)| (*reason == Reason::Named, path.as_os_str().len()));

        let mut writable = Self { granted, withheld: Vec::new() };
        // The project's neighbours are the user's too, as far up as the folder that was made for it.
        let is_granted = |folder: &Path| writable.grant(folder).is_some_and(|(it, _)| it == folder);
        let outermost = root.ancestors().find(|it| it.parent().is_some_and(is_granted));
        outermost.into_iter().for_each(|folder| writable.withhold(folder));
        writable.withhold(&home);
        writable
    }

    /// Takes `path` for the user's own, even though it is in a temporary folder or a cache.
    pub fn withhold(&mut self, path: &Path) {
        let is_below_a_grant = self.grant(path).is_some_and(|(folder, _)| folder != path);
        if is_below_a_grant && matches!(self.reason(path), Some(Reason::Temporary | Reason::Cache))
        {
            self.withheld.push(path.into());
        }
    }

    /// `None` if `path`, which is canonical, must not be written.
    pub fn reason(&self, path: &Path) -> Option<Reason> {
        let (folder, reason) = self.grant(path)?;
        let is_withheld = |own: &PathBuf| path.starts_with(own) && !folder.starts_with(own);
        (reason == Reason::Named || !self.withheld.iter().any(is_withheld)).then_some(reason)
    }

    /// Whether a fence around the granted folders lets `path` be written.
    pub fn is_granted(&self, path: &Path) -> bool {
        self.grant(path).is_some()
    }

    /// Whether the user has turned all protection off.
    pub fn is_everything(&self) -> bool {
        self.is_granted(Path::new("/"))
    }

    pub fn granted(&self) -> impl Iterator<Item = &Path> {
        self.granted.iter().map(|(path, _)| &**path)
    }

    pub fn withheld(&self) -> &[PathBuf] {
        &self.withheld
    }

    fn grant(&self, path: &Path) -> Option<(&Path, Reason)> {
        let found = self.granted.iter().rfind(|(folder, _)| path.starts_with(folder));
        found.map(|(folder, reason)| (&**folder, *reason))
    }
}

/// Makes Cargo's cache for a project that will need it, since only a folder that exists can be made
/// writable. A new account on a machine with a shared Rust has none, and Cargo would make it too.
pub(super) fn make_cargo_home(root: &Path) {
    let usual = || Some(HOME.as_ref()?.join(".cargo"));
    let folder = env::var_os("CARGO_HOME").map(PathBuf::from).or_else(usual);
    let folder = folder.filter(|folder| folder.is_absolute() && !folder.starts_with(root));
    if let Some(folder) = folder.filter(|_| root.join("Cargo.toml").exists()) {
        // Where this fails, Cargo does without or says why.
        let _ = fs::create_dir_all(folder);
    }
}

/// Whether `path` is in a hidden folder of the user's home, where tools keep caches and settings.
pub fn is_tool_state(path: &Path) -> bool {
    let in_home = HOME.as_ref().and_then(|home| path.strip_prefix(home).ok());
    in_home.is_some_and(|rest| rest.as_os_str().as_encoded_bytes().starts_with(b"."))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_project_in_a_temporary_folder_keeps_its_neighbours_but_for_those_named() {
        let writable = Writable::new(Path::new("/tmp/job/app"), &["/tmp/job/logs".into()]);
        let reason = |path| writable.reason(Path::new(path));
        assert_eq!(reason("/tmp/other"), Some(Reason::Temporary));
        assert_eq!(reason("/tmp/job/logs/a"), Some(Reason::Named));
        assert_eq!(["/tmp/job/bin/a", "/tmp/job/app/a", "/srv/a"].map(reason), [None; 3]);
    }
}
