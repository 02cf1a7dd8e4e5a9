//! The memory that accesses can touch, and the tests that keep it apart.

use std::collections::BTreeMap;

use super::{Facts, Prover, Ranges};
use crate::place::{Place, Root, Step};
use crate::poly::{Atom, End, Poly};
use crate::refusal::{Proved, refuse};
use crate::walk::Access;

/// The elements of an array from one index to just below another.
#[derive(Clone)]
pub(super) struct Extent {
    /// A pointer to the array; or for rows, to their table.
    array: String,
    bounds: [Poly; 2],
    rows: Option<Rows>,
}

/// Rows that lie one after another, so that their first and last elements enclose them all.
#[derive(Clone)]
struct Rows {
    root: Root,
    /// What follows an element of the table to name its pointer.
    member: String,
    first_and_last: [Poly; 2],
    is_written: bool,
}

impl Prover<'_, '_> {
    /// Whether a test that the two do not overlap could be added.
    pub(super) fn guard(&mut self, a: &Access, b: &Access) -> bool {
        let before = self.guards.clone();
        if self.guard_places([&a.place, &b.place], [&a.domain, &b.domain]) {
            return true;
        }
        self.guards = before;
        // Each container has its elements to itself.
        let mut containers = [&a.place, &b.place].map(Clone::clone);
        let mut are_alike = a.node.ty.is_arithmetic() && b.node.ty.is_arithmetic();
        while are_alike
            && containers
                .iter()
                .all(|it| matches!(*it.steps, [.., Step::Elements, Step::Index { .. }]))
        {
            containers = containers.map(|it| it.prefix(it.steps.len() - 2));
            let depth =
                |it: &Place| it.steps.iter().filter(|step| **step == Step::Elements).count();
            are_alike = depth(&containers[0]) == depth(&containers[1]);
            if (!are_alike || depth(&containers[0]) == 0)
                && self.guard_places(containers.each_ref(), [&a.domain, &b.domain])
            {
                return true;
            }
        }
        false
    }

    fn guard_places(&mut self, places: [&Place; 2], domains: [&[Poly]; 2]) -> bool {
        let [Some(a), Some(b)] = [0, 1].map(|it| self.extent(places[it], domains[it])) else {
            return false;
        };
        let (a, b) = (self.add_extent(a), self.add_extent(b));
        self.guards.apart.insert((a.min(b), a.max(b)));
        true
    }

    /// Adds an extent, or widens one of the same array.
    fn add_extent(&mut self, extent: Extent) -> usize {
        let root = |it: &Extent| it.rows.as_ref().map(|rows| rows.root.clone());
        for position in 0..self.guards.extents.len() {
            let known = self.guards.extents[position].clone();
            if known.array == extent.array
                && root(&known) == root(&extent)
                && let Some(bounds) = hull(&mut self.known(), &known.bounds, &extent.bounds)
            {
                self.guards.extents[position].bounds = bounds;
                return position;
            }
        }
        self.guards.extents.push(extent);
        self.guards.extents.len() - 1
    }

    /// The first index that is reached, and the one after the last.
    fn reach(&mut self, index: &Poly, domain: &[Poly]) -> Option<[Poly; 2]> {
        let mut ranges = Ranges::over(domain, self);
        Some([ranges.extreme(index, End::Least)?, ranges.extreme(index, End::Most)? + 1])
    }

    /// All that the accesses to a place can touch.
    fn extent(&mut self, place: &Place, domain: &[Poly]) -> Option<Extent> {
        if matches!(place.root, Root::Rows(..)) {
            let is_own =
                |it: &&Extent| it.rows.as_ref().is_some_and(|rows| rows.root == place.root);
            return self
                .guards
                .extents
                .iter()
                .find(is_own)
                .filter(|_| !place.steps.contains(&Step::Elements))
                .cloned();
        }
        let last_index = || place.steps.iter().rposition(|step| matches!(step, Step::Index { .. }));
        let Some(position) = place.first_varying().or_else(last_index) else {
            return self.whole(&place.prefix(0));
        };
        let (array, inside) = (place.prefix(position), &place.steps[position..]);
        if inside.contains(&Step::Elements) {
            return None;
        }
        let bounds =
            match (inside[0].at().and_then(|it| self.reach(it, domain)), array.steps.last()) {
                (Some(bounds), _) => bounds,
                (None, Some(Step::Elements)) => {
                    [0.into(), Atom::Load(place.prefix(position - 1).then(Step::Size)).into()]
                }
                (None, _) if matches!(place.root, Root::Variable(_)) => return self.whole(&array),
                (None, _) => return None,
            };
        bounds.iter().try_for_each(|bound| self.sum(bound).map(drop))?;
        Some(Extent { array: self.array(&array)?, bounds, rows: None })
    }

    fn whole(&mut self, object: &Place) -> Option<Extent> {
        let array = match object.root {
            Root::This => "this".into(),
            _ => format!("&{}", self.object(object)?),
        };
        Some(Extent { array, bounds: [0.into(), 1.into()], rows: None })
    }

    /// Gives each table of rows one extent. If any of its rows is written, no two may overlap.
    pub fn cover_rows(&mut self) -> Proved<()> {
        let mut tables = BTreeMap::<&Root, Vec<&Access>>::new();
        let accesses = self.shared(0..self.region.trace.accesses.len());
        for access in accesses.into_iter().filter(|it| matches!(it.place.root, Root::Rows(..))) {
            tables.entry(&access.place.root).or_default().push(access);
        }
        for (root, accesses) in tables {
            let (before, written) = (self.guards.clone(), accesses.iter().find(|it| it.is_write));
            match (self.rows(root, &accesses), written) {
                (Some(extent), _) => self.guards.extents.push(extent),
                (None, None) => self.guards = before,
                (None, Some(write)) => refuse!(
                    "the rows in {} may overlap, which cannot be tested beforehand; one flat array \
                     would rule that out",
                    self.region.site.index.quote(write.node)
                ),
            }
        }
        Ok(())
    }

    fn rows(&mut self, root: &Root, accesses: &[&Access]) -> Option<Extent> {
        let Root::Rows(table, path) = root else { return None };
        let mut all = Vec::new();
        for access in accesses {
            // An array at the end of a structure may run on past it.
            access
                .place
                .steps
                .iter()
                .skip(2)
                .all(|it| !matches!(it, Step::Index { .. }))
                .then_some(())?;
            let [row, column] =
                [0, 1].map(|it| self.reach(access.place.steps.get(it)?.at()?, &access.domain));
            all.push([row?, column?]);
        }
        let [rows, bounds] = [0, 1].map(|dimension| {
            let mut each = all.iter().map(|it| &it[dimension]);
            each.try_fold(all[0][dimension].clone(), |a, b| hull(self, &a, b))
        });
        let ([first, end], bounds) = (rows?, bounds?);
        let first_and_last = [first, end - 1];
        // The test reads every pointer between these two, so the nest must read both.
        let trace = &self.region.trace;
        for row in &first_and_last {
            let reads = trace.row_pointers.iter().map(|&at| &trace.accesses[at]);
            let mut reads = reads.filter(|it| {
                it.is_exact
                    && it.place.first_varying().is_some_and(|at| it.place.prefix(at) == **table)
            });
            let is_reached = |read: &Access| {
                let Some(index) = read.place.steps[table.steps.len()].at() else { return false };
                let (gap, before) = (index.clone() - row, self.guards.clone());
                let is_own = self
                    .reach(index, &read.domain)
                    .is_some_and(|[low, high]| [low, high - 1].contains(row));
                let is_reached =
                    is_own && self.require_reached(&[&read.domain[..], &[-&gap, gap]].concat());
                if !is_reached {
                    self.guards = before;
                }
                is_reached
            };
            reads.any(is_reached).then_some(())?;
        }
        let (index, host) = (self.region.site.index, self.region.site.host);
        let member = path.iter().map(|step| match step {
            Step::Field(field) => Some(format!(".{}", index.member_as_seen_by(*field, host)?)),
            _ => None,
        });
        let is_written = accesses.iter().any(|it| it.is_write);
        let rows = Rows {
            root: root.clone(),
            member: member.collect::<Option<_>>()?,
            first_and_last,
            is_written,
        };
        let extent = Extent { array: self.array(table)?, bounds, rows: Some(rows) };
        self.addresses(&extent).ok().map(|_| extent)
    }

    /// Where an extent starts and ends, as integers.
    pub(super) fn addresses(&mut self, extent: &Extent) -> Proved<[String; 2]> {
        let mut address = |end: usize| {
            let row = extent.rows.as_ref().map(|rows| self.sum(&rows.first_and_last[end]));
            self.address(extent, &row.unwrap_or(Some(String::new()))?, &extent.bounds[end])
        };
        let addresses = address(0).zip(address(1));
        Ok(addresses.ok_or("an array's extent cannot be computed before the loops")?.into())
    }

    fn address(&mut self, extent: &Extent, row: &str, column: &Poly) -> Option<String> {
        let array = match &extent.rows {
            Some(rows) => format!("{}[{row}]{}", extent.array, rows.member),
            None => extent.array.clone(),
        };
        // The pointer may be null, or the column outside its array, where the loops never get there.
        let (start, element) = (format!("(__UINTPTR_TYPE__){array}"), format!("sizeof *{array}"));
        Some(match column.constant() {
            Some(0) => start,
            Some(1) => format!("{start} + {element}"),
            _ if column.terms().count() == 1 => {
                format!("{start} + {element} * {}", self.sum(column)?)
            }
            _ => format!("{start} + {element} * ({})", self.sum(column)?),
        })
    }

    /// For each table that matters, the header of a loop over `row`, and the test that the row
    /// lies before the next. The [conditions](Self::conditions) must hold before any is run.
    pub fn row_tests(&mut self, row: &str) -> Option<Vec<([String; 2], String)>> {
        let guards = self.guards.clone();
        let mut tests = Vec::new();
        for (position, extent) in guards.extents.iter().enumerate() {
            let is_compared = guards.apart.iter().any(|&(a, b)| a == position || b == position);
            let Some(rows) = extent.rows.as_ref().filter(|it| it.is_written || is_compared) else {
                continue;
            };
            let [start, end] =
                if rows.is_written { extent.bounds.clone() } else { Default::default() };
            let (end, start) = (
                self.address(extent, row, &end)?,
                self.address(extent, &format!("{row} + 1"), &start)?,
            );
            let [first, last] = &rows.first_and_last;
            tests.push(([self.sum(first)?, self.sum(last)?], format!("{end} <= {start}")));
        }
        Some(tests)
    }
}

/// The shortest range that holds both.
fn hull(facts: &mut dyn Facts, a: &[Poly; 2], b: &[Poly; 2]) -> Option<[Poly; 2]> {
    let mut ranges = Ranges::over(&[], facts);
    Some([ranges.outermost(&a[0], &b[0], End::Least)?, ranges.outermost(&a[1], &b[1], End::Most)?])
}
