//! The bounds of the new loops.

use super::words::IntegerType;
use super::{Code, Need, Purpose, Scope, Writer};
use crate::linear::{Shadow, necessary};
use crate::nest::schedule::{Kind, Level, Variable, is_open};
use crate::poly::{End, Poly};

/// What holds of all that is inside a loop.
pub(super) struct Contents {
    pub constraints: Vec<Poly>,
    /// Those that are worth working through, to bound a loop that has moved outwards.
    pub basis: Vec<Poly>,
}

/// The greatest of several lower bounds or the least of several upper ones, in a variable.
#[derive(Clone, PartialEq)]
pub(super) struct Bound {
    values: Vec<Poly>,
    end: End,
    ty: IntegerType,
    /// Whether it is raised to 0, for a loop whose variable is unsigned.
    is_clamped: bool,
}

/// A loop's header, or what stands for one.
pub(super) struct Opening {
    pub header: String,
    /// What the loop's variable is set to, if it has only one value and there is no header.
    pub setting: Option<String>,
    /// What must still be tested inside.
    pub tests: Vec<Poly>,
    pub needs: Code,
    pub scope: Scope,
}

impl Bound {
    pub fn is_ready(&self, levels: &[Level]) -> bool {
        self.values.iter().flat_map(Poly::counters).all(|it| is_open(levels, it))
    }
}

impl Writer<'_, '_, '_> {
    pub(super) fn open(
        &mut self,
        level: &Level,
        contents: &Contents,
        outer: &Scope,
    ) -> Option<Opening> {
        let variable = level.variable();
        let bounded = if level.kind == Kind::Fronts { variable } else { level.counter };
        let is_at_hand = |counter: usize| counter == bounded || is_open(&outer.levels, counter);
        let own = if level.kind == Kind::Blocks { &[][..] } else { &level.limits };
        let limits = outer.levels.iter().flat_map(|it| &it.limits).chain(own);
        let all = contents.constraints.iter().chain(limits);
        let direct =
            Vec::from_iter(all.filter(|it| it.counters().into_iter().all(is_at_hand)).cloned());
        let mut scope = Scope {
            levels: [&outer.levels[..], std::slice::from_ref(level)].concat(),
            known: outer.known.clone(),
        };
        let (name, ty, mut needs) =
            (self.variable(variable), self.type_of(variable), Code::default());
        let is_borrowed = matches!(Variable::of(variable), Variable::Counter(it) if self.is_plain(it) && self.is_borrowed(it));
        needs.borrows.extend(is_borrowed.then(|| name.clone()));
        let declaration = if is_borrowed { String::new() } else { format!("{} ", ty.name) };

        if let Some(value) = &level.only_value {
            let tests =
                necessary(direct.iter().map(|it| it.at(variable, value)).collect(), &outer.known);
            let qualifier = if is_borrowed { "" } else { "const " };
            let setting =
                Some(format!("{qualifier}{declaration}{name} = {};", self.number(value, &ty)?));
            scope.known = scope.known.and(&direct);
            return Some(Opening { header: String::new(), setting, tests, needs, scope });
        }

        let blocks =
            outer.levels.iter().filter(|it| it.kind == Kind::Blocks).flat_map(|it| &it.limits);
        let basis = Vec::from_iter(contents.basis.iter().chain(blocks).cloned());
        let derived = Shadow::of(&basis, is_at_hand).constraints;
        let [lower, upper] = [1, -1].map(|sign| {
            let bounds = derived.iter().chain(&direct).filter(|it| it.coefficient(bounded) == sign);
            necessary(bounds.cloned().collect(), &outer.known)
        });
        let own = Poly::counter(bounded);
        let low = self.bound(
            variable,
            lower.iter().map(|it| own.clone() - it).collect(),
            End::Most,
            outer,
            &mut needs,
        )?;
        let high = self.bound(
            variable,
            upper.iter().map(|it| own.clone() + it + 1).collect(),
            End::Least,
            outer,
            &mut needs,
        )?;
        let bounds = Vec::from_iter(
            lower.iter().chain(&upper).map(|it| it.at(bounded, &Poly::counter(variable))),
        );
        scope.known = scope.known.and(&bounds);

        let (step, tests) = match level.kind {
            Kind::Blocks => (format!("{name} += {}", self.size(level.counter)), Vec::new()),
            _ if self.increments_first() => (format!("++{name}"), necessary(direct, &scope.known)),
            _ => (format!("{name}++"), necessary(direct, &scope.known)),
        };
        self.is_light(&(Poly::counter(variable) + &level.step())).then_some(())?;
        scope.known = scope.known.and(&tests);
        let header = format!("for ({declaration}{name} = {low}; {name} < {high}; {step})");
        Some(Opening { header, setting: None, tests, needs, scope })
    }

    fn increments_first(&self) -> bool {
        let source = self.model.region.source();
        source.text(source.span(&self.model.shape.loops[0].node.inner[3])).starts_with("++")
    }

    /// The extreme of some values, in the variable's type.
    fn bound(
        &mut self,
        variable: usize,
        values: Vec<Poly>,
        end: End,
        scope: &Scope,
        needs: &mut Code,
    ) -> Option<String> {
        let wanted = self.type_of(variable);
        let is_clamped = !wanted.is_signed() && !values.iter().all(|it| scope.known.implies(it));
        match &*values {
            [] => return None,
            [only] if !is_clamped => return self.number(only, &wanted),
            _ => {}
        }
        let ty = if is_clamped { IntegerType::named("long") } else { wanted.clone() };
        let bound = Bound { values, end, ty, is_clamped };
        let number = self.bounds.iter().position(|it| *it == bound).unwrap_or_else(|| {
            self.bounds.push(bound);
            self.bounds.len() - 1
        });
        needs.needs.insert(Need::Bound(number));
        let stem = format!(
            "{}_{}",
            self.variable(variable),
            if end == End::Most { "begin" } else { "end" }
        );
        let name = self.name(Purpose::Bound(number), &stem);
        Some(if is_clamped { format!("({}){name}", wanted.name) } else { name })
    }

    pub(super) fn declare_bound(&mut self, number: usize) -> Option<Code> {
        let Bound { values, end, ty, is_clamped } = self.bounds[number].clone();
        let name = self.names[&Purpose::Bound(number)].clone();
        let values = values.iter().map(|it| self.number(it, &ty)).collect::<Option<Vec<_>>>()?;
        let (ty, beats) = (ty.name, if end == End::Most { ">" } else { "<" });
        if let ([a, b], false) = (&*values, is_clamped) {
            return Some(Code::of(format!("const {ty} {name} = {a} {beats} {b} ? {a} : {b};")));
        }
        let mut items = vec![format!("{ty} {name} = {};", values[0])];
        items.extend(
            values[1..].iter().map(|it| format!("if ({it} {beats} {name}) {name} = {it};")),
        );
        items.extend(is_clamped.then(|| format!("if ({name} < 0) {name} = 0;")));
        Some(Code { items, ..Code::default() })
    }
}
