//! What a list of flags gives up, going by the tables.

use std::collections::BTreeSet;

use super::table::{Entry, Table};
use super::{Class, spelling};
use crate::Compiler;

/// Flags that stand for several others, and so have no entry of their own.
const BUNDLES: [(&str, &[Class]); 2] = [
    ("-Ofast", &[Class::FastMath, Class::FiniteMath]),
    ("-funsafe-math-optimizations", &[Class::FastMath]),
];

/// The classes that a search would need in order to try these flags.
pub fn classes_of(compiler: &Compiler, words: &[String]) -> BTreeSet<Class> {
    let table = Table::of(compiler.family);
    let mut classes = BTreeSet::new();
    for flag in spelling::flags(words) {
        classes.extend(BUNDLES.iter().filter(|it| it.0 == flag).flat_map(|it| it.1));
        let entry = table.entry(&flag).filter(|entry| offers(entry, &flag, compiler));
        classes.extend(entry.into_iter().flat_map(|entry| [entry.class, entry.also]));
    }
    classes.remove(&Class::Safe);
    classes
}

/// The opposite of an unsafe flag belongs to the same entry, but gives up nothing.
fn offers(entry: &Entry, flag: &str, compiler: &Compiler) -> bool {
    let value = spelling::split(flag).1;
    entry.name == flag
        || entry.values(compiler).any(|offered| Some(&*offered) == value)
        || entry.choices.iter().any(|choice| choice.split([' ', '|']).any(|word| word == flag))
}

#[cfg(test)]
mod tests {
    use flagtune_measure::Supervisor;

    use super::*;

    #[test]
    fn only_the_unsafe_side_of_an_option_has_a_class() {
        let compiler = Compiler::detect("cc", &Supervisor::new(1).unwrap()).unwrap();
        let classes = |text| Vec::from_iter(classes_of(&compiler, &spelling::parse(text)));
        assert_eq!(classes("-O3 -fstack-protector -fcf-protection=full -fno-fast-math -DX"), []);
        assert_eq!(classes("-fno-stack-protector"), [Class::Unharden]);
        assert_eq!(
            classes("-fcf-protection=none -ffp-contract=fast"),
            [Class::Rounding, Class::Unharden]
        );
        assert_eq!(classes("-Ofast"), [Class::FastMath, Class::FiniteMath]);
    }
}
