//! Compiling a patched source without changing the copy, which other builds are reading.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use crate::Workspace;
use crate::build::graph::Graph;
use crate::build::invocation::Source;
use crate::build::{BuildError, Delta, Doing};

pub(super) struct Patched<'a> {
    /// Below the root.
    pub file: &'a str,
    pub diff: &'a str,
}

/// The steps that compile a file for which the delta has a patch.
pub(super) fn compiles<'a>(
    graph: &Graph,
    delta: &'a Delta,
    workspace: &Workspace,
) -> BTreeMap<usize, Patched<'a>> {
    let steps = graph.steps.iter().enumerate().filter(|_| !delta.patches.is_empty());
    let patched = steps.filter_map(|(index, step)| {
        let source = workspace.resolve(&step.tool.cwd.join(&step.source()?.path));
        let (file, diff) = delta.patches.get_key_value(workspace.relative(&source)?.to_str()?)?;
        Some((index, Patched { file, diff }))
    });
    patched.collect()
}

impl Patched<'_> {
    /// Writes the patched text in the step's own folder, where it goes by the source's name.
    pub fn write(
        &self,
        source: &Source,
        folder: &Path,
        workspace: &Workspace,
    ) -> Result<Source, BuildError> {
        let (text, own) = (workspace.patched(self.file, self.diff)?, folder.join(".patched"));
        let name = String::from_iter(
            source.path.as_os_str().as_bytes().iter().map(|byte| format!("\\{byte:03o}")),
        );
        let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&text);
        let path = own.join(source.path.file_name().unwrap_or_default());
        fs::create_dir(&own).doing("create", &own)?;
        fs::write(&path, [format!("#line 1 \"{name}\"\n").as_bytes(), text].concat())
            .doing("write", &path)?;
        Ok(Source { path, ..source.clone() })
    }
}

/// What makes the copy find the headers that lie beside the source.
pub(super) fn search_flags(source: &Source) -> [OsString; 2] {
    let folder = source.path.parent().filter(|it| !it.as_os_str().is_empty());
    ["-iquote".into(), folder.unwrap_or(Path::new(".")).into()]
}
