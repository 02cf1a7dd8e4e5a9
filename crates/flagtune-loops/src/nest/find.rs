//! Finding the hot nests of a unit, and the best rewrites of each.

use std::collections::HashSet;
use std::ops::RangeInclusive;

use super::cost::Machine;
use super::propose::{Proposals, Setting};
use super::rewrite::Rewrite;
use crate::assumptions::Assumptions;
use crate::refusal::{Proved, refuse};
use crate::region::Site;
use crate::syntax::{Function, Index, Node, OwnText, Unit};

/// What to look for.
pub struct Quest<'a> {
    /// What the proofs may rely on.
    pub assumptions: Assumptions,
    /// The processor that rewrites are ranked for.
    pub machine: Machine,
    /// The share of the time in some lines of a file, by Clang's name for that.
    pub share: &'a dyn Fn(&str, RangeInclusive<usize>) -> f64,
    /// A loop with less is left out.
    pub least_share: f64,
    /// How many nests of each file to examine: the hottest, or else the deepest.
    pub most_nests: usize,
    /// How many families of rewrites to prove for each nest, of those that the cost model ranks first.
    pub most_families: usize,
}

/// A hot loop with no hot loop inside it, and the loops around it.
#[derive(Clone, Debug, PartialEq)]
pub struct Nest {
    /// Clang's name for its file.
    pub file: String,
    /// The function that it is in.
    pub function: String,
    /// The line of each loop, the outermost first.
    pub lines: Vec<usize>,
    /// The share of the time in the innermost.
    pub share: f64,
    /// Whether every unit that has its function must, by the rules of C++, have the same code there.
    pub has_one_definition: bool,
    /// The most promising first.
    pub rewrites: Vec<Rewrite>,
    /// What keeps more of its loops from being moved, and what would change that.
    pub obstacle: Option<String>,
}

/// A loop, with the statement that holds it.
pub(super) type Held<'u> = (&'u Node, &'u Node);

impl Unit {
    /// The hot nests in the main file and in the user's headers.
    pub fn nests(&self, quest: &Quest) -> Vec<Nest> {
        let files = self
            .user_files()
            .filter(|(_, name)| (quest.share)(name, 1..=usize::MAX) >= quest.least_share);
        files.flat_map(|(file, _)| nests_in(&Index::new(self, file), quest)).collect()
    }
}

fn nests_in(index: &Index, quest: &Quest) -> Vec<Nest> {
    let source = index.source;
    let share = |node: &Node| {
        (quest.share)(
            &source.name,
            source.line(node.range.begin.offset)..=source.line(node.range.end.offset),
        )
    };
    let line = |(it, _): &Held| source.line(it.range.begin.offset);
    let is_hot = |it: &Node| it.range.begin.file == index.file && share(it) >= quest.least_share;
    // A template comes after its instances, as it counts only where there are none.
    let mut functions = Vec::from_iter(&index.functions);
    functions.sort_by_key(|it| arguments(it).is_err());
    let (mut found, mut seen) = (Vec::new(), HashSet::new());
    for function in functions {
        let mut chains = Vec::new();
        hot_chains(function.node, &is_hot, &mut Vec::new(), &mut chains);
        chains.retain(|chain| seen.insert(chain[chain.len() - 1].0.range.begin.offset));
        found.extend(chains.into_iter().map(|it| (share(it[it.len() - 1].0), function, it)));
    }
    found.sort_by(|a, b| b.0.total_cmp(&a.0).then(b.2.len().cmp(&a.2.len())));
    found.truncate(quest.most_nests);

    let nests = found.into_iter().map(|(share, function, chain)| {
        let examined = examine(index, function, &chain, quest);
        let (rewrites, obstacle) = examined.unwrap_or_else(|why| (Vec::new(), Some(why)));
        Nest {
            file: source.name.clone(),
            function: function.node.name.to_string(),
            lines: chain.iter().map(line).collect(),
            share,
            has_one_definition: has_one_definition(function.node),
            rewrites,
            obstacle,
        }
    });
    nests.collect()
}

/// A C function has no mangled name, and `_ZL` or `_GLOBAL__N` marks one that is its unit's own.
fn has_one_definition(function: &Node) -> bool {
    function.mangled_name.starts_with("_Z")
        && !["_ZL", "_GLOBAL__N"].iter().any(|it| function.mangled_name.contains(it))
        && (&*function.keyword != "static" || function.is("CXXMethodDecl"))
}

/// Gathers each hot loop that has no hot loop inside it, after the loops around it.
fn hot_chains<'u>(
    node: &'u Node,
    is_hot: &dyn Fn(&Node) -> bool,
    outer: &mut Vec<Held<'u>>,
    chains: &mut Vec<Vec<Held<'u>>>,
) {
    for child in node.inner.iter().filter(|it| !it.is_expression() && !it.is("DeclStmt")) {
        if !child.is_loop() {
            hot_chains(child, is_hot, outer, chains);
        } else if is_hot(child) {
            let found = chains.len();
            outer.push((child, node));
            hot_chains(child, is_hot, outer, chains);
            chains.extend((chains.len() == found).then(|| outer.clone()));
            outer.pop();
        }
    }
}

/// The template parameters around a function, with the arguments that a patch will test for.
fn arguments<'u>(function: &Function<'u>) -> Proved<Vec<(&'u Node, &'u Node)>> {
    let arguments = function.arguments.iter().map(|&(parameter, argument)| {
        let is_number = |it: &&Node| it.value.is_number() || it.ty.is_arithmetic();
        Some((parameter, argument.filter(|it| is_number(it) && !parameter.name.is_empty())?))
    });
    match arguments.collect::<Option<Vec<_>>>() {
        Some(arguments) if !function.is_template || !arguments.is_empty() => Ok(arguments),
        _ => refuse!(
            "it is in a template that this file does not use with numbers or their types alone"
        ),
    }
}

fn examine(
    index: &Index,
    function: &Function,
    chain: &[Held],
    quest: &Quest,
) -> Proved<(Vec<Rewrite>, Option<String>)> {
    let (source, host) = (index.source, function.node);
    let start = |it: &Function| it.node.body().map(|body| body.range.begin.offset);
    let twins = index.functions.iter().filter(|it| start(it) == start(function));
    if !function.is_template && twins.count() > 1 {
        refuse!("its function is compiled more than once, with different macros");
    }
    if host.contains("TooDeep") {
        refuse!("its function is nested too deeply");
    }
    let has_pragma = |(it, holder): &&Held| {
        source.follows_pragma(it.range.begin.offset) || holder.is("AttributedStmt")
    };
    if let Some((annotated, _)) = chain.iter().find(has_pragma) {
        refuse!(
            "a pragma applies to the loop on line {}",
            source.line(annotated.range.begin.offset)
        );
    }
    let mut own_text = OwnText::default();
    host.body().inspect(|body| own_text.add(source, body));
    let is_written = |(it, _): &Held| own_text.has(it) && !it.range.begin.is_from_macro;
    if !chain.iter().any(is_written) {
        refuse!("a macro makes the loops");
    }
    let has_strict_aliasing = quest.assumptions.has_strict_aliasing(index);
    let roots = chain
        .iter()
        .filter(|it| is_written(it))
        .map(|&(root, block)| (Site { index, has_strict_aliasing, host, block }, root));
    let setting =
        Setting { quest, arguments: &arguments(function)?, hot: chain[chain.len() - 1].0 };
    let Proposals { rewrites, obstacle } = setting.propose(roots.collect());
    Ok((rewrites, obstacle))
}
