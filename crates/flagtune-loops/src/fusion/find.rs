//! Trying every run of loops in a unit.

use super::ranges::{UNRELATED, match_ranges};
use super::{adjacent, staged};
use crate::assumptions::Assumptions;
use crate::fusion::{Fusion, Kind};
use crate::refusal::{Proved, Refusal};
use crate::region::{Region, Site};
use crate::syntax::{Function, Index, Node, Unit};
use crate::walk::swept_loop;

/// Loops that are more statements apart than this are not tried together.
const FARTHEST: usize = 12;

/// The most loops that become one.
const LONGEST_CHAIN: usize = 8;

/// What can be fused in a unit's main file, and what cannot.
#[derive(Clone, Debug, Default)]
pub struct Findings {
    /// Each is legal alone, and with any that it does not overlap.
    pub fusions: Vec<Fusion>,
    /// Neighbouring loops that are in none of them.
    pub refusals: Vec<Refusal>,
    /// Whether part of the file was too large to be read.
    pub is_partial: bool,
}

impl Unit {
    /// Finds the fusions that can be proved.
    pub fn fusions(&self, assumptions: Assumptions) -> Findings {
        let index = Index::new(self, 0);
        let has_strict_aliasing = assumptions.has_strict_aliasing(&index);
        let mut findings = Findings { is_partial: self.is_cut_short, ..Findings::default() };
        for &Function { node: host, is_template, .. } in &index.functions {
            let obstacle = match () {
                _ if is_template => Some("they are in a template, whose instances may differ"),
                _ if host.contains("TooDeep") => Some("their function is nested too deeply"),
                _ => None,
            };
            for block in blocks(host) {
                let site = Site { index: &index, has_strict_aliasing, host, block };
                Search { site, assumptions, obstacle, findings: &mut findings }.run();
            }
        }
        let Findings { fusions, refusals, .. } = &mut findings;
        refusals.sort_by(|a, b| a.lines.cmp(&b.lines));
        refusals.dedup_by(|a, b| a.lines == b.lines);
        refusals.retain(|refusal| {
            let covers = |it: &Fusion| {
                refusal
                    .lines
                    .iter()
                    .all(|line| (it.lines[0]..=it.lines[it.lines.len() - 1]).contains(line))
            };
            !fusions.iter().any(covers)
        });
        findings
    }
}

/// The compound statements that are written in the function itself.
fn blocks(node: &Node) -> Vec<&Node> {
    let is_own = |child: &&Node| child.kind.ends_with("Stmt") && !child.is("DeclStmt");
    let is_written =
        [node.range.begin, node.range.end].iter().all(|it| it.file == Some(0) && !it.is_from_macro);
    let is_whole = node.inner.iter().all(|statement| statement.range.begin.file == Some(0));
    let own = Some(node).filter(|_| node.is("CompoundStmt") && is_written && is_whole);
    own.into_iter().chain(node.inner.iter().filter(is_own).flat_map(blocks)).collect()
}

struct Search<'a, 'u> {
    site: Site<'a, 'u>,
    assumptions: Assumptions,
    /// What rules out every fusion in the function.
    obstacle: Option<&'static str>,
    findings: &'a mut Findings,
}

impl<'a, 'u> Search<'a, 'u> {
    fn run(&mut self) {
        let statements = &self.site.block.inner;
        let is_loop = |position: &usize| {
            let statement = &statements[*position];
            let is_annotated = statement.kind.starts_with("OMP") || statement.is("AttributedStmt");
            swept_loop(self.site.index, statement).is_some()
                || is_annotated && statement.contains("ForStmt")
        };
        let loops: Vec<usize> = (0..statements.len()).filter(is_loop).collect();
        let mut chained = 0;
        for (number, &first) in loops.iter().enumerate() {
            if number >= chained {
                chained = number + self.chain(&loops[number..]);
            }
            let later =
                loops[chained.max(number + 1)..].iter().take_while(|&&it| it - first <= FARTHEST);
            for &last in later.filter(|&&last| last > first + 1) {
                if self.across(first, last, last == loops[number + 1]) {
                    break;
                }
            }
        }
    }

    fn region(&self, swept: &[usize]) -> Proved<Region<'a, 'u>> {
        let walked = || match_ranges(Region::of_sweeps(self.site, swept)?);
        self.obstacle.map_or_else(walked, |why| Err(why.into()))
    }

    /// Comes last, so that these reasons are given only where nothing else stands in the way.
    fn keep_results(&self, region: &Region, fusion: Fusion) -> Proved<Fusion> {
        // Staged fusion also reorders one loop's own calls.
        let reorders_calls = fusion.kind != Kind::Adjacent || region.failing_statements > 1;
        self.assumptions.keep_results(region, reorders_calls).map(|()| fusion)
    }

    /// Fuses as many of the loops as possible, from the first on, and says how many that is.
    fn chain(&mut self, loops: &[usize]) -> usize {
        let near = 1 + loops.windows(2).take_while(|pair| pair[1] - pair[0] <= FARTHEST).count();
        let mut longest = None;
        for count in 2..=near.min(LONGEST_CHAIN) {
            let region = self.region(&loops[..count]);
            match region.and_then(|it| self.keep_results(&it, adjacent::fuse(&it)?)) {
                Ok(fusion) => longest = Some(fusion),
                Err(reason) => {
                    if count == 2 && loops[1] == loops[0] + 1 {
                        self.refuse(&loops[..2], reason);
                    }
                    break;
                }
            }
        }
        let count = longest.as_ref().map_or(1, |fusion| fusion.lines.len());
        self.findings.fusions.extend(longest);
        count
    }

    /// Tries two loops with other code between them, and says whether they can be fused.
    fn across(&mut self, first: usize, last: usize, is_next_loop: bool) -> bool {
        let fused = self.region(&[first, last]).and_then(|region| {
            let fusion = adjacent::fuse(&region).or_else(|reason| {
                staged::fuse(&region, self.assumptions.visited_once)?.ok_or(reason)
            })?;
            self.keep_results(&region, fusion)
        });
        match fused {
            Ok(fusion) => self.findings.fusions.push(fusion),
            Err(reason) => {
                if reason != UNRELATED && (is_next_loop || last == first + 2) {
                    self.refuse(&[first, last], reason);
                }
                return false;
            }
        }
        true
    }

    fn refuse(&mut self, positions: &[usize], reason: String) {
        let Site { index, host, block, .. } = self.site;
        let line = |position: &usize| index.source.line(block.inner[*position].range.begin.offset);
        self.findings.refusals.push(Refusal {
            function: host.name.to_string(),
            lines: positions.iter().map(line).collect(),
            reason,
        });
    }
}
