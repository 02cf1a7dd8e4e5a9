//! Finds the modules that a Fortran source defines and uses, to compile sources in a valid order.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::Workspace;

static STATEMENT: LazyLock<Regex> = LazyLock::new(|| {
    let statement = r#"(?imx-u) (?:^|;) [\ \t]* (?:
          module [\ \t]+ (?<module>\w+) [\ \t\r]* (?:$|[!;])
        | submodule \s* \( \s* (?<ancestor>\w+) \s* (?: : \s* (?<parent>\w+) \s*)? \) \s* (?<sub>\w+)
        | use (?: \s* , \s* non_intrinsic \s* :: | \s* :: | [\ \t&]) [\s&]* (?<used>\w+)
        | \#? [\ \t]* include [\ \t]* ['"<] (?<included>(?u:[^'">\n])+) )"#;
    super::pattern(statement)
});

/// What a source offers and needs. A submodule is named `ancestor@name`, as its file is.
#[derive(Debug, Default)]
pub(super) struct Interface {
    pub defines: BTreeSet<String>,
    pub uses: BTreeSet<String>,
    /// The files that it includes, as processes see them.
    pub includes: BTreeSet<PathBuf>,
}

impl Interface {
    /// Scans a source and what it includes from its own folder or from `search`.
    pub fn of(workspace: &Workspace, source: &Path, search: &[PathBuf]) -> Self {
        let mut interface = Self::default();
        let mut pending = vec![workspace.resolve(source)];
        while let Some(file) = pending.pop() {
            // The compiler will report a file that cannot be read.
            let text = fs::read(workspace.readable(&file)).unwrap_or_default();
            for name in interface.scan(&String::from_utf8_lossy(&text)) {
                let folders = [file.parent(), source.parent()].into_iter().flatten();
                let found = folders
                    .chain(search.iter().map(PathBuf::as_path))
                    .map(|folder| workspace.resolve(&folder.join(&name)))
                    .find(|path| workspace.readable(path).is_file());
                pending.extend(found.filter(|path| interface.includes.insert(path.clone())));
            }
        }
        interface
    }

    /// Adds the modules in a text, and returns the names that it includes.
    fn scan(&mut self, text: &str) -> Vec<String> {
        let name = |found: &Captures, group| Some(found.name(group)?.as_str().to_lowercase());
        let mut included = Vec::new();
        for found in STATEMENT.captures_iter(text) {
            self.defines.extend(name(&found, "module"));
            self.uses.extend(name(&found, "used"));
            if let Some(ancestor) = name(&found, "ancestor") {
                let within = |group| Some(format!("{ancestor}@{}", name(&found, group)?));
                self.defines.extend(within("sub"));
                self.uses.extend(within("parent"));
                self.uses.insert(ancestor);
            }
            included.extend(found.name("included").map(|name| name.as_str().to_owned()));
        }
        included
    }

    /// Whether `other` must be compiled first.
    pub fn needs(&self, other: &Self) -> bool {
        self.uses.intersection(&other.defines).any(|module| !self.defines.contains(module))
    }
}

/// The indices of sources, each after those that it needs and otherwise as given.
///
/// A cycle, which the preprocessor may yet remove, is broken where it is found.
pub(super) fn compile_order(sources: &[Interface]) -> Vec<usize> {
    fn visit(index: usize, sources: &[Interface], seen: &mut [bool], order: &mut Vec<usize>) {
        if !std::mem::replace(&mut seen[index], true) {
            if !sources[index].uses.is_empty() {
                let needed = (0..sources.len()).filter(|it| sources[index].needs(&sources[*it]));
                needed.for_each(|other| visit(other, sources, seen, order));
            }
            order.push(index);
        }
    }
    let (mut seen, mut order) = (vec![false; sources.len()], Vec::new());
    (0..sources.len()).for_each(|index| visit(index, sources, &mut seen, &mut order));
    order
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_use_is_found_and_nothing_else() {
        let mut interface = Interface::default();
        let included = interface.scan(
            "MODULE Own ! comment\r\n use A, only: x; use :: b\n use, non_intrinsic :: c\n\
             use &\n & d\n use, intrinsic :: iso_c_binding\n ! use e\n user = 1\n\
             module procedure p\n include 'f.inc'\nend module\nsubmodule (g:h) i\n",
        );
        assert_eq!(Vec::from_iter(interface.defines), ["g@i", "own"]);
        assert_eq!(Vec::from_iter(interface.uses), ["a", "b", "c", "d", "g", "g@h"]);
        assert_eq!(included, ["f.inc"]);
    }
}
