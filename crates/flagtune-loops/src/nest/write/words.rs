//! The names and types in new code.

use super::{Purpose, Writer};
use crate::formula::{Formula, Operand};
use crate::nest::schedule::Variable;
use crate::poly::{Atom, LARGEST, Poly};
use crate::syntax::{Node, Type};

/// So many values of at most [`LARGEST`] add up in an `int`.
const HEAVIEST: i128 = i32::MAX as i128 / LARGEST;

const TYPE_WORDS: [&str; 5] = ["int", "long", "unsigned", "short", "this"];

/// An integer type, as the code calls it and without typedefs.
#[derive(Clone, PartialEq)]
pub(super) struct IntegerType {
    pub name: String,
    pub plain: String,
}

impl IntegerType {
    pub fn named(name: &str) -> Self {
        Self { name: name.into(), plain: name.into() }
    }

    pub fn is_signed(&self) -> bool {
        !self.plain.starts_with("unsigned")
    }
}

impl Formula for Writer<'_, '_, '_> {
    const MAY_OVERFLOW: bool = false;

    fn operand(&mut self, atom: &Atom) -> Option<Operand> {
        let ty = self.model.region.trace.type_of(atom);
        match atom {
            Atom::Counter(it) => {
                Some(Operand { text: self.variable(*it), ty: self.type_of(*it).plain })
            }
            Atom::BlockSize(it) => Some(Operand { text: self.size(*it), ty: ty.into() }),
            Atom::Constant(..) => self.prover.operand(atom),
            _ => Some(Operand { text: self.fixed(atom, &format!("const {ty} "))?, ty: ty.into() }),
        }
    }
}

impl Writer<'_, '_, '_> {
    /// The name for this purpose, which starts as `stem` unless that is taken.
    pub(super) fn name(&mut self, purpose: Purpose, stem: &str) -> String {
        if let Some(name) = self.names.get(&purpose) {
            return name.clone();
        }
        let mut all =
            [stem.to_owned()].into_iter().chain((2..).map(|number| format!("{stem}{number}")));
        let is_free = |name: &String| {
            !self.model.index().has_word(name) && !self.names.values().any(|it| it == name)
        };
        let name = all.find(is_free).expect("there is no end to the names");
        self.names.insert(purpose, name.clone());
        name
    }

    /// Whether a counter is simply its loop's variable.
    pub(super) fn is_plain(&self, counter: usize) -> bool {
        self.model.counted(counter).header.value == Poly::counter(counter)
    }

    /// Whether a loop's variable is declared outside the nest, as older C has it.
    pub(super) fn is_borrowed(&self, counter: usize) -> bool {
        !self.model.counted(counter).node.inner[0].is("DeclStmt")
    }

    pub(super) fn variable(&mut self, variable: usize) -> String {
        let stem = match Variable::of(variable) {
            Variable::Counter(it) if self.is_plain(it) => return self.model.name(it).into(),
            Variable::Counter(it) => format!("{}_step", self.model.name(it)),
            Variable::Origin(it) => format!("{}_block", self.model.name(it)),
            Variable::Front => "front".into(),
        };
        self.name(Purpose::Atom(Atom::Counter(variable)), &stem)
    }

    pub(super) fn size(&mut self, counter: usize) -> String {
        let stem = format!("{}_BLOCK", self.model.name(counter).to_uppercase());
        self.name(Purpose::Atom(Atom::BlockSize(counter)), &stem)
    }

    /// The type of a new loop's variable. Those that may be negative are signed.
    pub(super) fn type_of(&self, variable: usize) -> IntegerType {
        let is_int = |counter: usize| self.source_type(counter).plain == "int";
        let is_narrow = match Variable::of(variable) {
            Variable::Counter(it) | Variable::Origin(it) if self.is_plain(it) => {
                return self.source_type(it);
            }
            Variable::Counter(it) | Variable::Origin(it) => is_int(it),
            Variable::Front => self.model.shape.loops.iter().all(|it| is_int(it.header.counter)),
        };
        IntegerType::named(if is_narrow { "int" } else { "long" })
    }

    pub(super) fn source_type(&self, counter: usize) -> IntegerType {
        self.integer_type(&self.model.counted(counter).header.variable.ty)
    }

    pub(super) fn integer_type(&self, ty: &Type) -> IntegerType {
        IntegerType { name: self.type_name(ty).into(), plain: ty.plain().into() }
    }

    /// The source's own name for a number's type, if that is sure to mean it here too.
    fn type_name<'t>(&self, ty: &'t Type) -> &'t str {
        let (index, name) = (self.model.index(), ty.unqualified());
        let mut words = index.source.words(index.source.span(self.model.region.site.host));
        let is_standard = name.strip_prefix("std::").unwrap_or(name).chars().all(is_in_word)
            && name.ends_with("_t");
        let is_visible = index.is_global(name)
            || index.namesakes(name) == 0 && (is_standard || words.any(|it| it == name));
        if is_visible { name } else { ty.plain() }
    }

    /// The type of a value. In a template that is its parameter, so that every instance compiles.
    pub(super) fn value_type(&self, node: &Node) -> String {
        let source = self.model.region.source();
        let is_meant = |(parameter, argument): &&(&Node, &Node)| {
            let mut specifiers = source.words(node.range.begin.offset..node.loc.offset);
            parameter.is("TemplateTypeParmDecl")
                && argument.ty.plain() == node.ty.plain()
                && (!node.is("VarDecl") || !specifiers.any(|it| it == node.ty.plain()))
        };
        let parameter = self.design.arguments.iter().find(is_meant);
        parameter.map_or(self.type_name(&node.ty), |(it, _)| &it.name).into()
    }

    /// A name for a fixed value: its own, or that of a copy whose declaration starts as given.
    pub(super) fn fixed(&mut self, atom: &Atom, declaration: &str) -> Option<String> {
        let purpose = Purpose::Atom(atom.clone());
        if let Some(name) = self.names.get(&purpose) {
            return Some(name.clone());
        }
        let text = self.prover.operand(atom)?.text;
        let is_name = text.chars().all(is_in_word);
        if is_name && !matches!(atom, Atom::Load(place) if self.reloaded.contains(place)) {
            return Some(text);
        }
        let is_telling =
            |word: &&str| word.starts_with(char::is_alphabetic) && !TYPE_WORDS.contains(word);
        let mut words = Vec::from_iter(
            text.split(|it| !is_in_word(it)).filter(is_telling).map(|it| it.trim_matches('_')),
        );
        words.truncate(3);
        if words.len() < 2 || !matches!(atom, Atom::Load(_)) {
            words.push(if matches!(atom, Atom::Load(_)) { "copy" } else { "part" });
        }
        let name = self.name(purpose, &words.join("_"));
        self.copies.push(format!("{declaration}{name} = {text};"));
        Some(name)
    }

    /// An affine polynomial in this type. `None` if it might overflow.
    pub(super) fn number(&mut self, poly: &Poly, ty: &IntegerType) -> Option<String> {
        self.is_light(poly).then(|| self.formula(poly, &ty.name, &ty.plain))?
    }

    /// The test that all of the constraints hold.
    pub(super) fn test(&mut self, constraints: &[Poly]) -> Option<String> {
        let tests = constraints.iter().map(|it| self.is_light(it).then(|| self.comparison(it))?);
        let tests = tests.collect::<Option<Vec<_>>>()?;
        Some(self.style.all_compactly(&tests))
    }

    pub(super) fn is_light(&mut self, poly: &Poly) -> bool {
        let sizes = poly.only(|atoms, _| !atoms.iter().any(|it| matches!(it, Atom::BlockSize(_))));
        poly.is_affine() && self.weight(poly) <= HEAVIEST && self.prover.require_modest(&sizes)
    }

    /// How many times [`LARGEST`] the polynomial may come to, or any sum of its terms.
    fn weight(&self, poly: &Poly) -> i128 {
        let of_counter = |counter: usize| {
            let bounds = self.model.region.trace.counters[counter].bounds.iter();
            bounds.map(|it| self.weight(it)).fold(1, i128::max)
        };
        let small = poly.only(|atoms, _| atoms.iter().all(|it| matches!(it, Atom::BlockSize(_))));
        let large = (poly.clone() - &small)
            .terms()
            .map(|(atoms, factor)| {
                let weight = match atoms {
                    [Atom::Counter(variable)] => match Variable::of(*variable) {
                        Variable::Counter(it) | Variable::Origin(it) => of_counter(it),
                        Variable::Front => {
                            1 + self
                                .model
                                .shape
                                .loops
                                .iter()
                                .map(|it| of_counter(it.header.counter))
                                .fold(0, i128::max)
                        }
                    },
                    _ => 1,
                };
                factor.abs().saturating_mul(weight)
            })
            .fold(0, i128::saturating_add);
        // Nobody will make a block longer than this.
        let at_most = |(atoms, factor): (&[Atom], i128)| factor.abs() << (16 * atoms.len());
        large.saturating_add((small.terms().map(at_most).sum::<i128>() + LARGEST - 1) / LARGEST)
    }
}

pub(super) fn is_in_word(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}
