//! The names that code uses and declares, so that moving it captures none.

use std::collections::{BTreeSet, HashSet};

use crate::refusal::{Proved, refuse};
use crate::syntax::{Index, Node};

pub(crate) type Names = BTreeSet<String>;

fn declarations(node: &Node) -> impl Iterator<Item = &Node> {
    node.descendants().filter(|part| part.kind.ends_with("Decl") && part.id != node.id)
}

/// Everything that is declared inside the node, at any depth.
pub(crate) fn declared(node: &Node) -> Names {
    declarations(node).map(|declaration| declaration.name.to_string()).collect()
}

/// The variables from outside that the node uses as if they were its own.
pub(crate) fn scratch(index: &Index, node: &Node) -> Names {
    let openings = node.descendants().filter_map(|part| index.opening(part));
    openings.map(|(variable, ..)| variable.name.to_string()).collect()
}

/// The outside names that the node uses. The tree has those in macros; the text has those of types.
pub(crate) fn free(index: &Index, node: &Node) -> Names {
    let (inside, declared): (HashSet<_>, _) =
        (declarations(node).map(|it| it.id).collect(), declared(node));
    let in_tree = node.descendants().filter_map(|part| match &part.referenced_decl {
        Some(named) => (!inside.contains(&named.id)).then_some(&named.name),
        None => part.child("CXXThisExpr").map(|_| &part.name),
    });
    let words = index.source.words(index.source.span(node)).map(String::from);
    let in_text = words.filter(|word| !declared.contains(word));
    in_tree.map(ToString::to_string).chain(in_text).filter(|name| !name.is_empty()).collect()
}

/// Refuses if code that uses `free` would land where one of them is `declared` anew.
pub(crate) fn keep_meanings(free: &Names, declared: &Names) -> Proved<()> {
    match free.intersection(declared).next() {
        Some(name) => refuse!("`{name}` would mean another variable where the code moves to"),
        None => Ok(()),
    }
}

/// A name that nothing in the unit has. Each fusion's have the number of its first line.
pub(crate) fn fresh(index: &Index, stem: &str, line: usize) -> String {
    let mut name = format!("{stem}_{line}");
    while index.mentions(&name) {
        name.push('_');
    }
    name
}
