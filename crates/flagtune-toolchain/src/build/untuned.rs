//! The code in a program that no delta reaches.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use super::graph::Graph;
use crate::Workspace;

/// The units of a graph that are left alone, and why.
pub(super) fn sources(graph: &Graph) -> BTreeMap<String, String> {
    let named =
        |index: usize| Some((graph.steps[index].unit()?.to_string(), reason(graph, index)?));
    (0..graph.steps.len()).filter_map(named).collect()
}

/// The objects that the build left of those units and of its assembly, and what to call each.
pub(super) fn objects(graph: &Graph, workspace: &Workspace) -> BTreeMap<PathBuf, String> {
    let named = |index: usize| {
        let (step, why) = (&graph.steps[index], reason(graph, index)?);
        let name = step.unit().map_or(step.source()?.path.to_string_lossy(), |it| (&**it).into());
        Some((workspace.locate(step.made.as_ref()?), format!("{name} ({why})")))
    };
    (0..graph.steps.len()).filter_map(named).collect()
}

/// The objects and archives among the user's files that a build read, and what to call each.
pub(crate) fn prebuilt(read: &BTreeSet<PathBuf>) -> BTreeMap<PathBuf, String> {
    let code = read.iter().filter(|file| file.extension().is_some_and(|it| it == "a" || it == "o"));
    code.filter_map(|file| {
        Some((file.clone(), format!("{} (prebuilt)", file.file_name()?.display())))
    })
    .collect()
}

fn reason(graph: &Graph, index: usize) -> Option<String> {
    let step = &graph.steps[index];
    if step.source()?.language.is_none() {
        Some("assembly".into())
    } else if step.tool.compiler.is_none() {
        Some(format!("compiled by {}", step.tool.program.display()))
    } else {
        graph.hold_of(index).map(|_| format!("held at {}", step.level().unwrap_or("-O0".into())))
    }
}
