//! The files that hold Cargo's settings, for the few facts that no command of its shows.

use std::path::{Path, PathBuf};
use std::{env, fs};

use toml::{Table, Value};

pub(super) struct Settings {
    /// Every file that can shape the build besides sources. Most do not exist.
    pub files: Vec<PathBuf>,
    tables: Vec<Table>,
}

impl Settings {
    /// Reads the workspace's manifest, the configuration that holds in `folder`, and all that it
    /// includes. Cargo itself reports a file that is malformed.
    pub fn read(folder: &Path, workspace_root: &Path) -> Self {
        let home = env::var_os("CARGO_HOME").map(PathBuf::from);
        let home = home.or_else(|| Some(env::home_dir()?.join(".cargo")));
        let folders = folder.ancestors().map(|folder| folder.join(".cargo")).chain(home);
        let mut pending: Vec<_> = folders
            .flat_map(|folder| ["config.toml", "config"].map(|name| folder.join(name)))
            .chain([workspace_root.join("Cargo.toml")])
            .collect();
        let mut settings = Self { files: vec![workspace_root.join("Cargo.lock")], tables: vec![] };
        while let Some(file) = pending.pop() {
            let file = file.canonicalize().unwrap_or(file);
            if settings.files.contains(&file) {
                continue;
            }
            let table: Table =
                fs::read_to_string(&file).unwrap_or_default().parse().unwrap_or_default();
            let includes = table.get("include").and_then(Value::as_array).into_iter().flatten();
            let paths = includes.filter_map(|it| it.get("path").unwrap_or(it).as_str());
            pending.extend(paths.map(|path| file.with_file_name(path)));
            settings.files.push(file);
            settings.tables.push(table);
        }
        settings
    }

    /// Whether rustc may be run through sccache or its like. Any other wrapper may add flags, and
    /// so is part of the build.
    pub fn uses_a_cache(&self) -> bool {
        let variables = ["RUSTC_WRAPPER", "CARGO_BUILD_RUSTC_WRAPPER"].map(env::var);
        let configured = (self.tables.iter())
            .filter_map(|table| table.get("build")?.get("rustc-wrapper")?.as_str());
        let mut wrappers = variables.iter().flatten().map(String::as_str).chain(configured);
        wrappers.any(|wrapper| {
            let name = wrapper.rsplit('/').next().unwrap_or(wrapper);
            name.contains("cache") || name == "kache"
        })
    }

    /// Whether some profile gives a package this `opt-level` of its own.
    pub fn overrides_level(&self, package: &str, level: &str) -> bool {
        let profiles = self.tables.iter().filter_map(|table| table.get("profile")?.as_table());
        let overrides = profiles
            .flat_map(Table::values)
            .filter_map(|profile| profile.get("package")?.as_table());
        overrides.flatten().any(|(spec, settings)| {
            (spec == "*" || spec.split(['@', ':']).next() == Some(package))
                && settings.get("opt-level").is_some_and(|it| it.to_string() == level)
        })
    }
}
