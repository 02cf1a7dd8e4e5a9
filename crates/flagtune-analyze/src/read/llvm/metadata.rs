//! Source locations, from LLVM's debug metadata.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use super::unescape;
use crate::graph::{Location, is_library};
use crate::read::text::{fields, leading_group};

const MAX_INLINED_FRAMES: usize = 256;

pub struct Metadata<'a> {
    nodes: HashMap<&'a str, &'a str>,
    /// The file of each scope, and whether it is a library's.
    files: HashMap<&'a str, Option<(Arc<str>, bool)>>,
}

impl<'a> Metadata<'a> {
    pub fn new(dump: &'a str) -> Self {
        let nodes = dump.lines().filter(|line| line.starts_with('!'));
        Self {
            nodes: nodes.filter_map(|line| line.split_once(" = ")).collect(),
            files: HashMap::new(),
        }
    }

    /// The innermost frame of a `DILocation` outside the standard library, or else the outermost.
    pub fn location(&mut self, mut id: &'a str) -> Option<Location> {
        for _ in 0..MAX_INLINED_FRAMES {
            let node = *self.nodes.get(id)?;
            let (file, in_library) = self.file(attribute(node, "scope: ")?)?;
            let number = |key| attribute(node, key).and_then(|it| it.parse().ok()).unwrap_or(0);
            let line = number("line: ");
            match attribute(node, "inlinedAt: ") {
                Some(caller) if in_library || line == 0 => id = caller,
                _ => {
                    return (line > 0).then(|| Location { file, line, column: number("column: ") });
                }
            }
        }
        None
    }

    /// Reads `distinct !{!25, !13, ...}`, whose second element is the loop's start if it has one.
    pub fn loop_start(&mut self, id: &str) -> Option<Location> {
        let list = self.nodes.get(id)?.trim_start_matches("distinct !");
        self.location(fields(leading_group(list, '{')?.0).get(1)?)
    }

    fn file(&mut self, scope: &'a str) -> Option<(Arc<str>, bool)> {
        let nodes = &self.nodes;
        let file = self.files.entry(scope).or_insert_with(|| {
            let node = nodes.get(attribute(nodes.get(scope)?, " file: ")?)?;
            let quoted = |key| Some(unescape(node.split_once(key)?.1.split('"').next()?));
            let path = Path::new(&quoted("directory: \"")?).join(quoted("filename: \"")?);
            let path = path.to_str()?;
            Some((path.into(), is_library(path)))
        });
        file.clone()
    }
}

fn attribute<'a>(node: &'a str, key: &str) -> Option<&'a str> {
    node.split_once(key)?.1.split([',', ')']).next()
}
