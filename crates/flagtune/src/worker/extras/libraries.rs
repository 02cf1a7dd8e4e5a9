//! Linking the system's libraries into the program, and what a build must be like to take that.

use flagtune_measure::Image;
use flagtune_toolchain::{Class, Family, Language};

use crate::lab::{Account, Accounts, Lab};
use crate::menu::{Extra, Withheld};
use crate::recipe::{Kind, Linkage, Recipe, Step};

/// Each is tried once it is allowed, since no profile shows what starting the program costs.
const LIKELY_GAIN: f64 = 0.02;

/// The share of the time in a language's library from which linking it in is likely to gain.
const BUSY_LIBRARY: f64 = 0.1;

const LANGUAGE_LIBRARIES: [(Language, &str); 2] =
    [(Language::Cxx, "libstdc++"), (Language::Fortran, "libgfortran")];

/// Functions such as `dlopen` and `getpwnam` still load libraries, and only GNU's linker warns of them.
const REFUSE_LOADING: [&str; 2] = ["-fuse-ld=bfd", "-Wl,--fatal-warnings"];

/// All that the build links, if that is only dynamic programs. An export gives every link the same
/// flags, and a shared library must get neither an allocator nor a copy of the system's libraries.
pub(super) fn programs(lab: &Lab) -> Result<Vec<&Image>, &'static str> {
    let facts = lab.facts().ok_or("nothing is built")?;
    if facts.compiler.as_ref().is_none_or(|compiler| compiler.family == Family::Rustc) {
        return Err("it needs GCC or Clang");
    }
    let images = match facts.products.len() {
        0 => Vec::from_iter(lab.baseline.image()),
        _ => facts.products.values().collect(),
    };
    let is_dynamic_program = |image: &&Image| image.sections.contains_key(".interp");
    match images.iter().all(is_dynamic_program) {
        true => Ok(images),
        false => Err("the build makes a shared library, or is static already"),
    }
}

/// The language's library alone, which gives up less, and then all of them.
pub(super) fn offer(lab: &Lab) -> Result<Vec<Extra>, String> {
    let programs = programs(lab).map_err(|why| format!("static linking: {why}"))?;
    // A program that was at a random address must stay at one.
    let is_movable = programs.iter().any(|image| image.is_position_independent);
    let all = if is_movable { "-static-pie" } else { "-static" };
    let all = linkage(all, REFUSE_LOADING.into_iter().chain([all]).map(String::from).collect());
    let steps = language_libraries(lab).into_iter().chain([all]);
    Ok(steps.map(|steps| Extra { steps, likely_gain: LIKELY_GAIN }).collect())
}

/// The language's library, if linking it in is not allowed but is likely to gain.
pub(super) fn withheld(lab: &Lab, accounts: &Accounts) -> Option<Withheld> {
    let is_languages = |name: &str| LANGUAGE_LIBRARIES.iter().any(|(_, it)| name.starts_with(it));
    let share = accounts.share(|it| matches!(it, Account::Library(name) if is_languages(name)));
    let steps =
        language_libraries(lab).filter(|_| share >= BUSY_LIBRARY && programs(lab).is_ok())?;
    let price = format!("{steps}, so that library no longer gets its updates");
    Some(Withheld { class: Class::Static, steps, price })
}

fn language_libraries(lab: &Lab) -> Option<Recipe> {
    let units = &lab.facts()?.units;
    let used =
        LANGUAGE_LIBRARIES.iter().filter(|it| units.iter().any(|unit| unit.language == it.0));
    let flags = Vec::from_iter(used.map(|(_, library)| format!("-static-{library}")));
    (!flags.is_empty()).then(|| linkage(&flags.join(" "), flags))
}

fn linkage(what: &str, flags: Vec<String>) -> Recipe {
    let (name, what) = ("static libraries".into(), what.into());
    Recipe::from_iter([Step::Linkage(Linkage { kind: Kind::Link, name, what, flags, needs: None })])
}
