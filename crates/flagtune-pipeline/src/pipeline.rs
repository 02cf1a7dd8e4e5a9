//! A pipeline and its text.

use std::collections::HashMap;
use std::fmt;
use std::str::FromStr;

use crate::{Place, SyntaxError};

/// Real pipelines nest four or five deep, and the code that walks them recurses.
const DEEPEST: usize = 32;

/// Passes in order, some in groups: `a,function(b<option;option>,loop(c)),d`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pipeline(pub(crate) Vec<Node>);

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Node {
    /// Its name and options.
    pub text: String,
    /// `None` unless it is a group.
    pub inner: Option<Pipeline>,
}

impl Node {
    pub fn pass(text: impl Into<String>) -> Self {
        Self { text: text.into(), inner: None }
    }

    pub fn name(&self) -> &str {
        self.text.split('<').next().unwrap_or_default()
    }

    pub fn options(&self) -> impl Iterator<Item = &str> {
        let list = self.text[self.name().len()..].trim_matches(['<', '>']);
        list.split(';').filter(|option| !option.is_empty())
    }
}

/// Numbers the passes of each name as a walk meets them.
#[derive(Default)]
pub(crate) struct Counter(HashMap<String, usize>);

impl Counter {
    pub fn place_of(&mut self, pass: &Node) -> Place {
        let count = self.0.entry(pass.name().into()).or_default();
        *count += 1;
        Place { name: pass.name().into(), number: Some(*count) }
    }
}

impl Pipeline {
    /// The place of each pass, in order.
    pub fn places(&self) -> Vec<Place> {
        let (mut places, mut counter) = (Vec::new(), Counter::default());
        self.each_pass(&mut |pass| places.push(counter.place_of(pass)));
        places
    }

    fn each_pass(&self, visit: &mut impl FnMut(&Node)) {
        for node in &self.0 {
            match &node.inner {
                Some(inner) => inner.each_pass(visit),
                None => visit(node),
            }
        }
    }

    /// Reads a list from the start of `rest`, and leaves there whatever follows it.
    fn read(rest: &mut &str, depth: usize) -> Option<Self> {
        let mut nodes = Vec::new();
        loop {
            let (text, after) = rest.split_at(rest.find([',', '(', ')']).unwrap_or(rest.len()));
            if text.is_empty() || text.contains(char::is_whitespace) || depth > DEEPEST {
                return None;
            }
            *rest = after;
            let mut node = Node::pass(text);
            if let Some(inside) = rest.strip_prefix('(') {
                *rest = inside;
                let is_empty = rest.starts_with(')');
                node.inner =
                    Some(if is_empty { Self(Vec::new()) } else { Self::read(rest, depth + 1)? });
                *rest = rest.strip_prefix(')')?;
            }
            nodes.push(node);
            match rest.strip_prefix(',') {
                Some(more) => *rest = more,
                None => return Some(Self(nodes)),
            }
        }
    }
}

impl FromStr for Pipeline {
    type Err = SyntaxError;

    fn from_str(text: &str) -> Result<Self, SyntaxError> {
        let mut rest = text;
        Self::read(&mut rest, 0).filter(|_| rest.is_empty()).ok_or_else(|| SyntaxError {
            text: text.into(),
            expected: "a pipeline such as `a,function(b<option>,c)`",
        })
    }
}

impl fmt::Display for Pipeline {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        for (index, Node { text, inner }) in self.0.iter().enumerate() {
            write!(out, "{}{text}", if index == 0 { "" } else { "," })?;
            if let Some(inner) = inner {
                write!(out, "({inner})")?;
            }
        }
        Ok(())
    }
}
