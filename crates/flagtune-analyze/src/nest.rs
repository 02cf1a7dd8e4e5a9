//! Finds a function's loops and how they nest.
//!
//! This is Havlak's method ("Nesting of reducible and irreducible loops", 1997). It needs no
//! dominators, and also describes loops that are entered in the middle, as coroutines' are.

use std::iter;

use crate::graph::{BlockId, Function};

/// An index into [`Nest::loops`].
pub type LoopId = usize;

pub struct Loop {
    pub header: BlockId,
    pub parent: Option<LoopId>,
    pub children: Vec<LoopId>,
    pub depth: usize,
    /// The blocks in it and in none of its children, in [`Nest::order`].
    pub blocks: Vec<BlockId>,
    /// The blocks that jump back to the header.
    pub latches: Vec<BlockId>,
    /// Whether the header is the only way in.
    pub natural: bool,
}

pub struct Nest {
    /// Parents come before their children.
    pub loops: Vec<Loop>,
    /// The reachable blocks in reverse postorder: only a jump back to a header goes backwards.
    pub order: Vec<BlockId>,
    /// Each block's place in `order`.
    pub position: Vec<usize>,
    pub predecessors: Vec<Vec<BlockId>>,
    /// The innermost loop of each block.
    pub loop_of: Vec<Option<LoopId>>,
}

impl Nest {
    pub fn new(function: &Function) -> Self {
        let search = Search::new(function);
        let mut predecessors = function.predecessors();
        predecessors.iter_mut().for_each(|from| from.retain(|&from| search.spans[from].is_some()));
        let (enclosing, natural) = search.enclosing_headers(&predecessors);

        let count = function.blocks.len();
        let order: Vec<_> = search.postorder.iter().rev().copied().collect();
        let (mut position, mut loop_of) = (vec![usize::MAX; count], vec![None; count]);
        let mut loops: Vec<Loop> = Vec::new();
        for (place, &block) in order.iter().enumerate() {
            position[block] = place;
            let parent: Option<LoopId> = enclosing[block].and_then(|header| loop_of[header]);
            let latches: Vec<_> = predecessors[block]
                .iter()
                .copied()
                .filter(|&from| search.descends(from, block))
                .collect();
            loop_of[block] = parent;
            if !latches.is_empty() {
                let id = loops.len();
                let depth = parent.map_or(0, |parent| loops[parent].depth + 1);
                if let Some(parent) = parent {
                    loops[parent].children.push(id);
                }
                let (children, blocks) = (Vec::new(), Vec::new());
                loops.push(Loop {
                    header: block,
                    parent,
                    children,
                    depth,
                    blocks,
                    latches,
                    natural: natural[block],
                });
                loop_of[block] = Some(id);
            }
            if let Some(id) = loop_of[block] {
                loops[id].blocks.push(block);
            }
        }
        Self { loops, order, position, predecessors, loop_of }
    }

    /// `innermost` and the loops around it, from the inside out.
    pub fn outwards(&self, innermost: Option<LoopId>) -> impl Iterator<Item = LoopId> {
        iter::successors(innermost, |&id| self.loops[id].parent)
    }

    /// Whether `inner` is `outer` or inside it.
    pub fn within(&self, inner: Option<LoopId>, outer: LoopId) -> bool {
        self.outwards(inner).find(|&id| id <= outer) == Some(outer)
    }

    pub fn contains(&self, id: LoopId, block: BlockId) -> bool {
        self.within(self.loop_of[block], id)
    }
}

/// A depth-first search from the entry.
struct Search {
    preorder: Vec<BlockId>,
    postorder: Vec<BlockId>,
    /// The range of `preorder` that holds each reachable block and its descendants.
    spans: Vec<Option<(usize, usize)>>,
}

impl Search {
    fn new(function: &Function) -> Self {
        let mut search = Self {
            preorder: Vec::new(),
            postorder: Vec::new(),
            spans: vec![None; function.blocks.len()],
        };
        let mut stack = Vec::new();
        let mut next = (!function.blocks.is_empty()).then_some(0);
        loop {
            if let Some(block) = next {
                search.spans[block] = Some((search.preorder.len(), usize::MAX));
                stack.push((block, search.preorder.len(), function.blocks[block].edges.iter()));
                search.preorder.push(block);
            }
            let Some((block, start, edges)) = stack.last_mut() else { return search };
            next = edges.map(|edge| edge.to).find(|&to| search.spans[to].is_none());
            if next.is_none() {
                search.spans[*block] = Some((*start, search.preorder.len()));
                search.postorder.push(*block);
                stack.pop();
            }
        }
    }

    fn descends(&self, block: BlockId, ancestor: BlockId) -> bool {
        let spans = self.spans[block].zip(self.spans[ancestor]);
        spans.is_some_and(|((place, _), (start, end))| (start..end).contains(&place))
    }

    /// For each block, the header of the innermost loop around it other than its own, and whether
    /// the loop that it heads has no other entry.
    fn enclosing_headers(
        &self,
        predecessors: &[Vec<BlockId>],
    ) -> (Vec<Option<BlockId>>, Vec<bool>) {
        let count = predecessors.len();
        let (mut enclosing, mut natural) = (vec![None; count], vec![true; count]);
        // Each loop found is collapsed into its header, which inherits its entries.
        let mut collapsed: Vec<BlockId> = (0..count).collect();
        let mut entries = predecessors.to_vec();
        for &header in self.preorder.iter().rev() {
            let (mut pending, mut outside): (Vec<_>, Vec<_>) =
                entries[header].iter().partition(|&&from| self.descends(from, header));
            while let Some(block) = pending.pop() {
                let block = representative(&mut collapsed, block);
                if !self.descends(block, header) {
                    natural[header] = false;
                    outside.push(block);
                } else if block != header {
                    (collapsed[block], enclosing[block]) = (header, Some(header));
                    pending.append(&mut entries[block]);
                }
            }
            outside.sort_unstable();
            outside.dedup();
            entries[header] = outside;
        }
        (enclosing, natural)
    }
}

fn representative(collapsed: &mut [BlockId], mut block: BlockId) -> BlockId {
    while collapsed[block] != block {
        collapsed[block] = collapsed[collapsed[block]];
        block = collapsed[block];
    }
    block
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::graph::{Block, Edge, EdgeKind};

    /// The blocks at the end of a path of one edge or more from `start`.
    fn reached(successors: &[Vec<BlockId>], start: BlockId) -> Vec<BlockId> {
        let (mut reached, mut pending) = (Vec::new(), successors[start].clone());
        while let Some(block) = pending.pop() {
            if !reached.contains(&block) {
                reached.push(block);
                pending.extend(&successors[block]);
            }
        }
        reached
    }

    proptest! {
        #![proptest_config(flagtune_testkit::seeded())]

        #[test]
        fn the_outermost_loops_are_the_strongly_connected_components(
            successors in prop::collection::vec(prop::collection::vec(0..9usize, 1..3), 9)
        ) {
            let block = |to: &Vec<BlockId>| {
                let edges = to.iter().map(|&to| Edge { to, kind: EdgeKind::Plain }).collect();
                Block { edges, ..Block::default() }
            };
            let nest = Nest::new(&Function { blocks: successors.iter().map(block).collect(), ..Function::default() });
            let outermost = |block: BlockId| nest.outwards(nest.loop_of[block]).last();
            for &a in &nest.order {
                for &b in &nest.order {
                    let cycle = reached(&successors, a).contains(&b) && reached(&successors, b).contains(&a);
                    prop_assert_eq!(outermost(a).is_some() && outermost(a) == outermost(b), cycle);
                }
            }
        }
    }
}
