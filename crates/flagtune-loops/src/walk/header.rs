//! Recognising the loops that count.
//!
//! Whichever way a loop's variable moves, the loop gets a counter that goes up by one, and the
//! variable is a polynomial in that.

use super::{Value, Walker};
use crate::poly::{Atom, Poly};
use crate::refusal::Proved;
use crate::syntax::{Id, Node};

pub(crate) struct Header<'u> {
    pub counter: usize,
    /// The variable that counts, or the element of a range-based loop.
    pub variable: &'u Node,
    /// That variable's value.
    pub value: Poly,
    /// The constraints beyond the counter's two bounds, as from `min` and `max`.
    pub limits: Vec<Poly>,
    /// What a range-based loop runs over.
    pub container: Option<&'u Node>,
}

/// Stands for the variable while its loop's condition is read.
const VARIABLE: usize = 1 << 15;

/// The variable that a `for` loop begins by setting, and its first value.
pub(super) fn counted(node: &Node) -> Option<(Id, &Node)> {
    let (start, _) = node.start()?;
    match &*start.inner {
        [variable] if start.is("DeclStmt") => Some((variable.id, variable.initialiser()?)),
        _ => start.setting().map(|(variable, first)| (variable.id, first)),
    }
}

/// How a loop's variable moves, before it has a counter.
struct Course {
    first: Poly,
    stride: i128,
    /// The loop goes on while these hold of [`VARIABLE`].
    tests: Vec<Poly>,
    /// What must not be negative, for unsigned arithmetic to agree with those.
    signs: Vec<Poly>,
}

impl<'u> Walker<'_, 'u> {
    /// The variable that the loop begins by setting, if it is the loop's alone, and its first value.
    pub(super) fn own_counter(&self, node: &'u Node) -> Option<(&'u Node, &'u Node)> {
        let (id, first) = counted(node)?;
        let variable = self.index.declaration(id).filter(|it| it.ty.integer().is_some())?;
        let (start, _) = node.start()?;
        (start.is("DeclStmt") || self.index.opening(start).is_some()).then_some((variable, first))
    }

    /// All that holds of the counter in its loop's body.
    pub(super) fn constraints(&self, header: &Header) -> Vec<Poly> {
        self.trace.range(header.counter).into_iter().chain(header.limits.clone()).collect()
    }

    /// Binds the loop's own variable, if it has one, and says how it counts, if that is regular.
    pub(super) fn header(
        &mut self,
        node: &'u Node,
        is_in_host: bool,
    ) -> Proved<Option<Header<'u>>> {
        if node.is("CXXForRangeStmt") {
            return self.range_header(node);
        }
        let Some((variable, first)) = self.own_counter(node) else { return Ok(None) };
        let first = self.evaluate(first)?.integer();
        self.bind(variable, Value::Integer(Poly::counter(VARIABLE)), None)?;
        self.give(variable, Value::Integer(Poly::counter(VARIABLE)));
        let (accesses, effects) = (self.trace.accesses.len(), self.effects);
        let course = self.course(node, variable, first)?.filter(|_| self.effects == effects);
        let course = course.filter(|it| self.ends_as_it_says(node, variable, it, is_in_host));
        let header = course.and_then(|course| self.give_a_counter(variable, course));
        if header.is_none() {
            // They were read with a value that the variable turns out not to have.
            self.trace.forget_accesses_from(accesses);
        }
        self.give(variable, Value::of(header.as_ref().map(|it| it.value.clone())));
        Ok(header)
    }

    fn course(
        &mut self,
        node: &'u Node,
        variable: &Node,
        first: Option<Poly>,
    ) -> Proved<Option<Course>> {
        let ([_, hidden, condition, step, body], Some(first)) = (&*node.inner, first) else {
            return Ok(None);
        };
        let changes = |part: &Node| part.assigned().is_some_and(|it| it.names(variable.id));
        let changes_in = |node: &Node| node.descendants().filter(|it| changes(it)).count();
        if !hidden.kind.is_empty()
            || self.index.usage(variable.id).escapes
            || changes_in(body) > 0
            || changes_in(condition) + changes_in(step) != 1
        {
            return Ok(None);
        }
        let own = Poly::counter(VARIABLE);
        let signs = Vec::from_iter(variable.ty.is_unsigned().then(|| first.clone()));
        let stride = match (&*step.operation, &*step.inner) {
            // `for (i = n; i-- > 0;)` tests the value before the one that its body sees.
            _ if step.kind.is_empty() => {
                let (">", [left, low]) = (&*condition.operation, &*condition.inner) else {
                    return Ok(None);
                };
                let is_postfix = left
                    .inner
                    .first()
                    .is_some_and(|it| it.range.begin.offset == left.range.begin.offset);
                if !changes(left)
                    || &*left.operation != "--"
                    || !is_postfix
                    || left.range.begin.is_from_macro
                {
                    return Ok(None);
                }
                let low =
                    self.evaluate(low)?.integer().filter(|it| !it.counters().contains(&VARIABLE));
                return Ok(low.map(|low| Course {
                    first: first - 1,
                    stride: -1,
                    signs: signs.into_iter().flat_map(|first| [first, low.clone()]).collect(),
                    tests: vec![own - &low],
                }));
            }
            _ if !changes(step) => None,
            ("++", _) => Some(1),
            ("--", _) => Some(-1),
            ("+=", [_, amount]) => amount.bare().integer(),
            ("-=", [_, amount]) => amount.bare().integer().map(|it| -it),
            _ => None,
        };
        let Some(stride) = stride.filter(|it| (1..1 << 16).contains(&it.abs())) else {
            return Ok(None);
        };
        let mut course = Course { first, stride, tests: Vec::new(), signs };
        Ok(self.read_tests(condition, variable, &mut course)?.then_some(course))
    }

    /// Whether the condition only compares the variable with bounds that it moves towards.
    fn read_tests(&mut self, node: &'u Node, variable: &Node, course: &mut Course) -> Proved<bool> {
        let (operator, [left, right]) = (&*node.operation, &*node.inner) else {
            return match (&*node.kind, &*node.inner) {
                ("ParenExpr", [inner]) => self.read_tests(inner, variable, course),
                _ => Ok(false),
            };
        };
        let (lesser, greater) = match operator {
            "&&" => {
                return Ok(self.read_tests(left, variable, course)?
                    && self.perhaps(|walker| walker.read_tests(right, variable, course))?);
            }
            "<" | "<=" => (left, right),
            ">" | ">=" => (right, left),
            _ => return Ok(false),
        };
        let (moving, bound) = if course.stride > 0 { (lesser, greater) } else { (greater, lesser) };
        // A conversion that keeps the values in the loop's range is as good as none.
        let is_plain = moving.names(variable.id) && moving.ty.integer().is_some();
        let side =
            if is_plain { Some(Poly::counter(VARIABLE)) } else { self.evaluate(moving)?.integer() };
        let Some((side, bound)) = side.zip(self.evaluate(bound)?.integer()) else {
            return Ok(false);
        };
        let offset = side - &Poly::counter(VARIABLE);
        if [&offset, &bound].iter().any(|it| it.counters().contains(&VARIABLE)) {
            return Ok(false);
        }
        let gap = bound.clone() - &offset - &Poly::counter(VARIABLE);
        let test = if course.stride > 0 { gap } else { -&gap } - i128::from(operator.len() == 1);
        if moving.ty.is_unsigned() {
            course.signs.extend([course.first.clone() + &offset, bound]);
        }
        if course.stride < 0 && (moving.ty.is_unsigned() || variable.ty.is_unsigned()) {
            // The value that ends the loop must not wrap around.
            let last = Poly::counter(VARIABLE) - &test + course.stride;
            course.signs.extend([last.clone() + &offset, last]);
        }
        course.tests.push(test);
        Ok(true)
    }

    /// Whether the variable cannot wrap around, or run on to where addresses would.
    fn ends_as_it_says(
        &mut self,
        node: &Node,
        variable: &Node,
        course: &Course,
        is_in_host: bool,
    ) -> bool {
        let (bytes, body) = (variable.ty.integer().map_or(0, |it| it.bytes), &node.inner[4]);
        let last = course.tests[0].at(VARIABLE, &Poly::default()).value();
        let is_wide = bytes >= 4 || course.stride == 1 && last.is_some_and(|it| it < 126);
        // A search may have SIZE_MAX for its limit.
        let may_be_endless = (bytes == 8 || !course.signs.is_empty())
            && last.is_none()
            && (body.is_left_by("BreakStmt") || body.contains("ReturnStmt") && !is_in_host);
        if !is_wide || may_be_endless {
            return false;
        }
        if self.tests_sizes {
            let signs = course.signs.iter().map(|it| (it.clone(), self.domain.clone()));
            self.trace.signs.extend(signs);
            return true;
        }
        // An unsigned variable that starts "below 0" starts past the end, which only leaves out
        // iterations. A sweep has that tested.
        let starts_soundly = || variable.ty.is_unsigned() || self.is_never_negative(&course.first);
        course.tests.len() == 1
            && (course.signs.is_empty() || course.stride > 0 && starts_soundly())
    }

    fn give_a_counter(&mut self, variable: &'u Node, course: Course) -> Option<Header<'u>> {
        let Course { first, stride, tests, .. } = course;
        let counter = self.trace.counters.len();
        let travelled = Poly::from(stride.signum()) * &(Poly::counter(VARIABLE) - &first);
        let [starts, ends] =
            [vec![travelled], tests].map(|it| Vec::from_iter(it.into_iter().flat_map(unfold)));
        // A window that slides with an outer loop is counted from its own start.
        let slides = |start: &&Poly| ends.iter().any(|end| ((*start).clone() + end).is_fixed());
        let start = starts.iter().find(slides).unwrap_or(&starts[0]);
        let rest = start.at(VARIABLE, &Poly::default());
        let origin = match stride {
            1 if slides(&start) => -&rest.varying(),
            1 => Poly::default(),
            -1 if slides(&start) => rest,
            -1 => rest.clone() - &rest.varying(),
            _ if starts.len() == 1 => first,
            _ => return None,
        };
        let value = origin + &Poly::term(&[Atom::Counter(counter)], stride);
        let own = Poly::counter(counter);
        let mut lows =
            Vec::from_iter(starts.iter().map(|it| own.clone() - &it.at(VARIABLE, &value)));
        let mut highs = Vec::from_iter(ends.iter().map(|it| it.at(VARIABLE, &value) + &own + 1));
        if stride.abs() > 1 {
            lows = vec![Poly::default()];
            highs = highs
                .iter()
                .map(|it| count_of_steps(it.at(counter, &0.into()), stride.abs()))
                .collect::<Option<_>>()?;
        }
        // Fixed bounds come first, as they make the simplest loops.
        [&mut lows, &mut highs].into_iter().for_each(|it| it.sort_by_key(|it| !it.is_fixed()));
        let bounds = [lows.remove(0), highs.remove(0)];
        let lows = lows.iter().map(|low| own.clone() - low);
        let limits = lows.chain(highs.into_iter().map(|high| high - &own - 1)).collect();
        self.count(bounds);
        Some(Header { counter, variable, value, limits, container: None })
    }
}

/// How many steps of this length begin within a fixed distance.
fn count_of_steps(distance: Poly, step: i128) -> Option<Poly> {
    let rounded = Some(distance + (step - 1)).filter(Poly::is_fixed)?;
    Some(match rounded.constant() {
        Some(rounded) => (rounded / step).into(),
        None => {
            let (operator, ty) = ("/".into(), "long".into());
            Atom::Operation { operator, ty, operands: vec![rounded, step.into()] }.into()
        }
    })
}

/// The constraints that one on a `min` or a `max` amounts to.
fn unfold(constraint: Poly) -> Vec<Poly> {
    let both = |atom: &Atom| {
        let Atom::Choice(parts) = atom else { return None };
        let [test, then, otherwise] = &**parts;
        let (slope, rest) = constraint.split(atom).filter(|_| !atom.is_fixed())?;
        // The test must pick whichever makes the constraint stricter.
        let margin = slope.clone() * &(otherwise.clone() - then) - test;
        let picks_stricter =
            matches!(margin.constant(), Some(0 | 1)) && slope.constant()?.abs() == 1;
        picks_stricter.then(|| [then, otherwise].map(|it| slope.clone() * it + &rest))
    };
    let parts = constraint.atoms().find_map(both);
    parts.map_or_else(|| vec![constraint], |parts| parts.into_iter().flat_map(unfold).collect())
}
