//! Systems of linear constraints on whole numbers, solved by Fourier and Motzkin's elimination.
//!
//! Each different product of atoms counts as an unknown of its own. Every doubt is settled in favour
//! of there being a solution, so "impossible" is always true, and that is all that a proof relies on.

use std::rc::Rc;

use crate::poly::{Atom, Poly};

/// Each elimination can square the number of rows. Past this many the search gives up.
const MOST_ROWS: usize = 500;

#[derive(Clone, Default)]
pub(crate) struct System {
    unknowns: Vec<Rc<[Atom]>>,
    inequalities: Vec<Row>,
    equations: Vec<Row>,
    /// Whether a named number may have any value, and not just the one in this build.
    keeps_names: bool,
}

/// A constant, and then a factor for each unknown. Those that are missing at the end are 0.
type Row = Vec<i64>;

impl System {
    /// An empty system that holds for any values of the named numbers.
    pub fn keeping_names() -> Self {
        Self { keeps_names: true, ..Self::default() }
    }

    /// With some more polynomials that are not negative.
    pub fn and<'a>(mut self, constraints: impl IntoIterator<Item = &'a Poly>) -> Self {
        for constraint in constraints {
            let row = self.row(constraint);
            self.inequalities.extend(row);
        }
        self
    }

    /// With some more polynomials that are 0.
    pub fn and_zero<'a>(mut self, zeros: impl IntoIterator<Item = &'a Poly>) -> Self {
        for zero in zeros {
            let row = self.row(zero);
            self.equations.extend(row);
        }
        self
    }

    pub fn allows(&self, constraint: &Poly) -> bool {
        self.clone().and([constraint]).is_possible()
    }

    /// Whether the polynomial is never negative.
    pub fn implies(&self, constraint: &Poly) -> bool {
        constraint.constant().is_some_and(|constant| constant >= 0)
            || !self.allows(&constraint.negation())
            || self.implies_by_signs(constraint)
    }

    /// For products. If each atom is its least value plus an amount that is not negative, the
    /// polynomial in those amounts may have no negative coefficient.
    fn implies_by_signs(&self, constraint: &Poly) -> bool {
        let plain = |atom: &Atom| atom.operands().is_empty();
        if constraint.terms().all(|(atoms, _)| atoms.len() < 2) || !constraint.atoms().all(plain) {
            return false;
        }
        let mut are_signed = true;
        let shifted = constraint.replace(&mut |atom| {
            let atom = Poly::from(atom.clone());
            let least =
                (0..=3).rev().find(|&least| !self.allows(&(atom.clone() - least).negation()));
            are_signed &= least.is_some();
            Some(atom + least?)
        });
        are_signed && shifted.terms().all(|(_, coefficient)| coefficient > 0)
    }

    pub fn is_possible(&self) -> bool {
        let width = self.unknowns.len() + 1;
        let [mut rows, equations] = [&self.inequalities, &self.equations].map(|rows| {
            let padded = |row: &Row| (0..width).map(|at| *row.get(at).unwrap_or(&0)).collect();
            rows.iter().map(padded).collect::<Vec<Row>>()
        });
        substitute(equations, &mut rows) && has_solution(rows, width)
    }

    /// `None` if a number is too large, which leaves the constraint out.
    fn row(&mut self, poly: &Poly) -> Option<Row> {
        let has_names = |atom: &Atom| matches!(atom, Atom::Constant(..) | Atom::Operation { .. });
        let evaluated =
            (!self.keeps_names && poly.atoms().any(has_names)).then(|| poly.evaluated());
        let mut row = vec![0; self.unknowns.len() + 1];
        for (atoms, coefficient) in evaluated.as_ref().unwrap_or(poly).terms() {
            let column = match self.unknowns.iter().position(|unknown| **unknown == *atoms) {
                _ if atoms.is_empty() => 0,
                Some(position) => position + 1,
                None => {
                    self.unknowns.push(atoms.into());
                    row.push(0);
                    self.unknowns.len()
                }
            };
            row[column] = i32::try_from(coefficient).ok()?.into();
        }
        Some(row)
    }
}

/// The constraints that do not follow from what is known and from each other. The last are kept
/// rather than the first.
pub(crate) fn necessary(mut constraints: Vec<Poly>, known: &System) -> Vec<Poly> {
    let mut position = 0;
    while position < constraints.len() {
        let candidate = constraints.remove(position);
        if !known.clone().and(&constraints).implies(&candidate) {
            constraints.insert(position, candidate);
            position += 1;
        }
    }
    constraints
}

/// Uses up the equations, and says whether they may have a solution.
fn substitute(mut equations: Vec<Row>, rows: &mut Vec<Row>) -> bool {
    while let Some(mut equation) = equations.pop() {
        let divisor = common_divisor(&equation);
        if equation[0].checked_rem(divisor).unwrap_or(equation[0]) != 0 {
            return false;
        }
        equation.iter_mut().for_each(|factor| *factor /= divisor.max(1));
        let Some(column) = (1..equation.len()).find(|&it| equation[it].abs() == 1) else {
            rows.extend([equation.iter().map(|factor| -factor).collect(), equation]);
            continue;
        };
        for others in [&mut equations, &mut *rows] {
            others.retain_mut(|row| {
                let factor = -row[column] * equation[column];
                factor == 0 || combine(1, row, factor, &equation).map(|it| *row = it).is_some()
            });
        }
    }
    true
}

fn has_solution(mut rows: Vec<Row>, width: usize) -> bool {
    loop {
        for row in &mut rows {
            match common_divisor(row) {
                0 if row[0] < 0 => return false,
                0 => row.clear(),
                1 => {}
                // Rounding the constant down is what makes use of the unknowns being whole.
                divisor => row.iter_mut().for_each(|it| *it = it.div_euclid(divisor)),
            }
        }
        rows.retain(|row| !row.is_empty());
        let mut columns = vec![Column::default(); width];
        for row in &rows {
            columns.iter_mut().zip(row).skip(1).for_each(|(column, factor)| column.add(*factor));
        }
        // An unknown that is bounded on one side only can always meet its rows.
        let count = rows.len();
        rows.retain(|row| (1..width).all(|it| row[it] == 0 || columns[it].pairs() > 0));
        if rows.len() < count {
            continue;
        }
        // Of the rows that differ only in their constants, the strictest says all.
        rows.sort_unstable_by(|a, b| a[1..].cmp(&b[1..]).then(a[0].cmp(&b[0])));
        rows.dedup_by(|a, b| a[1..] == b[1..]);
        let bounded = (1..width).filter(|it| columns[*it].pairs() > 0);
        let next = bounded.min_by_key(|it| (columns[*it].is_lossy, columns[*it].pairs()));
        let Some(column) = next.filter(|it| rows.len() + columns[*it].pairs() <= MOST_ROWS) else {
            return true;
        };
        let lower: Vec<Row> = rows.extract_if(.., |row| row[column] > 0).collect();
        for upper in Vec::from_iter(rows.extract_if(.., |row| row[column] < 0)) {
            rows.extend(
                lower.iter().filter_map(|it| combine(-upper[column], it, it[column], &upper)),
            );
        }
    }
}

/// How the rows bound one unknown.
#[derive(Clone, Default)]
struct Column {
    lower: usize,
    upper: usize,
    /// Whether eliminating it may let in solutions that are not whole.
    is_lossy: bool,
}

impl Column {
    fn add(&mut self, factor: i64) {
        self.lower += usize::from(factor > 0);
        self.upper += usize::from(factor < 0);
        self.is_lossy |= factor.abs() > 1;
    }

    fn pairs(&self) -> usize {
        self.lower * self.upper
    }
}

/// `None` if a number grows too large.
fn combine(a: i64, first: &Row, b: i64, second: &Row) -> Option<Row> {
    let sum = |(x, y): (&i64, &i64)| {
        let sum = i128::from(a) * i128::from(*x) + i128::from(b) * i128::from(*y);
        (sum.abs() < 1 << 62).then_some(sum as i64)
    };
    first.iter().zip(second).map(sum).collect()
}

/// Of the unknowns' factors; 0 if they all are.
fn common_divisor(row: &Row) -> i64 {
    fn euclid(a: i64, b: i64) -> i64 {
        if b == 0 { a.abs() } else { euclid(b, a % b) }
    }
    let factors = row[1..].iter().filter(|factor| **factor != 0);
    factors.fold(0, |divisor, &factor| if divisor == 1 { 1 } else { euclid(factor, divisor) })
}

/// What affine constraints say of the counters that are kept.
pub(crate) struct Shadow {
    pub constraints: Vec<Poly>,
    /// Whether each solution of these is part of a whole solution of the original ones.
    pub is_exact: bool,
}

impl Shadow {
    pub fn of(constraints: &[Poly], is_kept: impl Fn(usize) -> bool) -> Self {
        let is_exact = constraints.iter().all(Poly::is_affine);
        let constraints = constraints.iter().filter(|it| it.is_affine()).cloned().collect();
        let mut shadow = Self { constraints, is_exact };
        let next = |it: &Self| {
            it.constraints.iter().flat_map(Poly::counters).filter(|it| !is_kept(*it)).max()
        };
        while let Some(counter) = next(&shadow) {
            shadow.eliminate(counter);
        }
        shadow
    }

    fn eliminate(&mut self, counter: usize) {
        let all = &mut self.constraints;
        let lower = Vec::from_iter(all.extract_if(.., |it| it.coefficient(counter) > 0));
        let upper = Vec::from_iter(all.extract_if(.., |it| it.coefficient(counter) < 0));
        for (lower, upper) in lower.iter().flat_map(|low| upper.iter().map(move |up| (low, up))) {
            let (a, b) = (lower.coefficient(counter), -upper.coefficient(counter));
            let sum = Poly::from(b) * lower + &(Poly::from(a) * upper);
            let is_full = all.len() >= MOST_ROWS / 4;
            self.is_exact &= (a == 1 || b == 1) && !is_full;
            if !is_full && !all.contains(&sum) && sum.constant().is_none_or(|it| it < 0) {
                all.push(sum);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const REACH: i128 = 4;

    fn poly(row: &[i128; 4]) -> Poly {
        (0..3).fold(row[3].into(), |sum: Poly, it| sum + &Poly::term(&[Atom::Counter(it)], row[it]))
    }

    fn boxed(rows: &[[i128; 4]]) -> Vec<Poly> {
        let walls = (0..3).flat_map(|it| [Poly::counter(it) + REACH, -&Poly::counter(it) + REACH]);
        rows.iter().map(poly).chain(walls).collect()
    }

    fn points() -> impl Iterator<Item = [i128; 3]> {
        let range = || -REACH..=REACH;
        range().flat_map(move |x| range().flat_map(move |y| range().map(move |z| [x, y, z])))
    }

    fn value(poly: &Poly, point: [i128; 3]) -> i128 {
        let constant = poly.only(|atoms, _| atoms.is_empty()).constant().unwrap();
        constant + (0..3).map(|it| poly.coefficient(it) * point[it]).sum::<i128>()
    }

    fn rows(factor: i128, count: usize) -> impl Strategy<Value = Vec<[i128; 4]>> {
        let factors = || -factor..=factor;
        prop::collection::vec([factors(), factors(), factors(), -6..=6], 0..count)
    }

    #[test]
    fn an_even_number_is_never_odd() {
        assert!(!System::default().and_zero([&poly(&[2, -2, 0, 1])]).is_possible());
    }

    #[test]
    fn a_product_is_no_less_than_a_factor_if_the_other_is_positive() {
        let [x, y] = [0, 1].map(Poly::counter);
        let claim = x.clone() * &y - &x;
        assert!(System::default().and([&x, &(y.clone() - 1)]).implies(&claim));
        assert!(!System::default().and([&x, &y]).implies(&claim));
    }

    proptest! {
        #![proptest_config(flagtune_testkit::seeded())]

        #[test]
        fn a_system_with_a_solution_is_never_called_impossible(
            inequalities in rows(4, 5),
            equations in rows(3, 3),
        ) {
            let (constraints, zeros) = (boxed(&inequalities), Vec::from_iter(equations.iter().map(poly)));
            let is_solved = points().any(|point| {
                constraints.iter().all(|it| value(it, point) >= 0)
                    && zeros.iter().all(|it| value(it, point) == 0)
            });
            let is_possible = System::default().and(&constraints).and_zero(&zeros).is_possible();
            prop_assert!(is_possible || !is_solved);
        }

        #[test]
        fn differences_of_counters_are_decided_exactly(
            differences in prop::collection::vec((0..3usize, 0..3usize, -5..3i128), 1..6),
        ) {
            let mut constraints = boxed(&[]);
            let difference = |(a, b, gap)| Poly::counter(a) - &Poly::counter(b) + gap;
            constraints.extend(differences.into_iter().map(difference));
            let is_solved = points().any(|point| constraints.iter().all(|it| value(it, point) >= 0));
            prop_assert_eq!(System::default().and(&constraints).is_possible(), is_solved);
        }

        #[test]
        fn a_shadow_covers_the_solutions_and_if_exact_no_more(inequalities in rows(2, 4)) {
            let constraints = boxed(&inequalities);
            let shadow = Shadow::of(&constraints, |counter| counter == 0);
            for x in -REACH..=REACH {
                let mut above = points().filter(|point| point[0] == x);
                let is_solved = above.any(|point| constraints.iter().all(|it| value(it, point) >= 0));
                let is_covered = shadow.constraints.iter().all(|it| value(it, [x, 0, 0]) >= 0);
                prop_assert!(is_covered == is_solved || is_covered && !shadow.is_exact);
            }
        }
    }
}
