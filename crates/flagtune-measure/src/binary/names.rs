//! From a function's symbol to the name that its author gave it.

use cpp_demangle::{DemangleOptions, Symbol};

/// The length of `17h`, a hash and `E`, with which rustc's legacy mangling ends a name.
const RUST_HASH: usize = 20;

/// A symbol without the suffix of a clone or an outlined part, such as `.isra.0` or `._omp_fn.1`.
pub fn original_symbol(symbol: &str) -> &str {
    // Only Rust's names have dots of their own.
    let hash_end = symbol.rfind("17h").map(|hash| hash + RUST_HASH);
    let is_rust = |end: &usize| {
        symbol.starts_with("_ZN") && symbol.get(..*end).is_some_and(|name| name.ends_with('E'))
    };
    let own = hash_end.filter(is_rust).unwrap_or(1);
    let suffix = symbol.get(own..).and_then(|rest| rest.find(['.', '@']));
    suffix.map_or(symbol, |start| &symbol[..own + start])
}

/// The name of a C, C++, Rust or Fortran function, without parameters, hash or clone suffix.
pub fn demangle(symbol: &str) -> String {
    let symbol = original_symbol(symbol);
    if let Ok(name) = rustc_demangle::try_demangle(symbol) {
        return format!("{name:#}");
    }
    let cxx = || {
        // The demangler would also take `f` for the type `float`.
        let parsed = Symbol::new(symbol).ok().filter(|_| symbol.starts_with("_Z"))?;
        parsed.demangle_with_options(&DemangleOptions::new().no_params().no_return_type()).ok()
    };
    let fortran = || {
        let (module, name) = symbol.strip_prefix("__")?.split_once("_MOD_")?;
        Some(format!("{module}::{name}"))
    };
    cxx().or_else(fortran).unwrap_or_else(|| symbol.into())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn each_language_gets_its_own_names_back() {
        for (symbol, name) in [
            ("f", "f"),
            ("sweep.constprop.0.isra.0", "sweep"),
            ("main._omp_fn.0", "main"),
            ("sin@@GLIBC_2.2.5", "sin"),
            ("_ZN4Grid5relaxEPKdi.cold", "Grid::relax"),
            ("_Z3dotIfET_PKS0_", "dot<float>"),
            ("__solver_MOD_relax.part.0", "solver::relax"),
            ("_ZN3app4step17h0123456789abcdefE.llvm.77", "app::step"),
            ("_ZN25$LT$a..B$u20$as$u20$C$GT$2go17h0123456789abcdefE", "<a::B as C>::go"),
            ("_RNvCs1234_3app4step", "app::step"),
        ] {
            assert_eq!(demangle(symbol), name);
        }
    }

    proptest! {
        #![proptest_config(flagtune_testkit::seeded())]

        #[test]
        fn only_a_suffix_is_ever_cut(symbol in "(_ZN|é)?(17h|[0-9a-fE.@é]){1,30}") {
            let original = original_symbol(&symbol);
            let suffix = symbol.strip_prefix(original).unwrap();
            prop_assert!(suffix.is_empty() || suffix.starts_with(['.', '@']));
            prop_assert!(!original.is_empty() && !demangle(&symbol).contains('\0'));
        }
    }
}
