//! What a list of edits makes of a pipeline.

use crate::pipeline::{Counter, Node};
use crate::{Edit, Pipeline, Place, Repertoire};

/// The group that runs its passes on one function at a time.
const FUNCTION: &str = "function";

/// What a list of passes works on.
#[derive(Clone, Copy, PartialEq)]
enum Scope {
    Module,
    /// Several functions at once.
    Functions,
    Function,
    /// A part of one, such as a loop.
    Part,
}

impl Scope {
    fn inside(self, group: &Node) -> Self {
        match self {
            Self::Module | Self::Functions if group.name() == FUNCTION => Self::Function,
            Self::Module | Self::Functions => Self::Functions,
            Self::Function | Self::Part => Self::Part,
        }
    }
}

struct Editor<'a> {
    edits: Vec<&'a Edit>,
    repertoire: &'a Repertoire,
    counter: Counter,
}

impl Pipeline {
    /// The pipeline with those of `edits` that the repertoire allows. A pass that cannot run where it
    /// is inserted goes after the group that holds that place.
    pub fn edited(&self, edits: &[Edit], repertoire: &Repertoire) -> Self {
        let places = self.places();
        let exists = |place: &Place| places.iter().any(|one| place.covers(one));
        // Half of a move would drop a pass, or add one.
        let is_whole = |edit: &&Edit| match edit {
            Edit::Move(from, to) => exists(from) && exists(to),
            _ => true,
        };
        let edits = edits.iter().filter(|edit| repertoire.allows(edit)).filter(is_whole).collect();
        Editor { edits, repertoire, counter: Counter::default() }.list(self, Scope::Module).0
    }
}

impl<'a> Editor<'a> {
    /// The edited list, and the passes inserted in it that must run outside it.
    fn list(&mut self, list: &Pipeline, scope: Scope) -> (Pipeline, Vec<&'a str>) {
        let (mut nodes, mut outside) = (Vec::new(), Vec::new());
        for node in &list.0 {
            let inserted = match &node.inner {
                Some(inner) => {
                    let (inner, inserted) = self.list(inner, scope.inside(node));
                    if !inner.0.is_empty() {
                        nodes.push(Node { text: node.text.clone(), inner: Some(inner) });
                    }
                    inserted
                }
                None => self.pass(node, &mut nodes),
            };
            for name in inserted {
                match self.spell(name, scope) {
                    Some(node) => nodes.push(node),
                    None => outside.push(name),
                }
            }
        }
        (Pipeline(nodes), outside)
    }

    /// Pushes what becomes of a pass, and names those that are inserted after it.
    fn pass(&mut self, pass: &Node, nodes: &mut Vec<Node>) -> Vec<&'a str> {
        let here = self.counter.place_of(pass);
        let (mut pass, mut copies, mut is_dropped) = (pass.clone(), 1, false);
        let mut inserted = Vec::new();
        for &edit in &self.edits {
            match edit {
                Edit::Drop(place) | Edit::Move(place, _) if place.covers(&here) => {
                    is_dropped = true
                }
                Edit::Repeat(place) if place.covers(&here) => copies += 1,
                Edit::Set(place, option) if place.covers(&here) => {
                    pass = with_option(&pass, option)
                }
                _ => {}
            }
            if matches!(edit, Edit::Insert(_, place) | Edit::Move(_, place) if place.covers(&here))
            {
                inserted.push(edit.pass());
            }
        }
        nodes.extend(vec![pass; if is_dropped { 0 } else { copies }]);
        inserted
    }

    /// How a pass is written in a list, if it can run there.
    fn spell(&self, name: &str, scope: Scope) -> Option<Node> {
        let pass = &self.repertoire.passes[name];
        let run = pass.run.as_deref().unwrap_or(name);
        match (pass.module, scope) {
            (true, Scope::Module) | (false, Scope::Function) => Some(Node::pass(run)),
            (false, Scope::Module | Scope::Functions) => {
                Some(Node::pass(format!("{FUNCTION}({run})")))
            }
            _ => None,
        }
    }
}

fn with_option(pass: &Node, option: &str) -> Node {
    fn key(option: &str) -> Option<&str> {
        option.trim_start_matches("no-").split('=').next()
    }
    if pass.options().any(|own| own == option) {
        return pass.clone();
    }
    let others = pass.options().filter(|own| key(own) != key(option));
    Node::pass(format!("{}<{}>", pass.name(), others.chain([option]).collect::<Vec<_>>().join(";")))
}
