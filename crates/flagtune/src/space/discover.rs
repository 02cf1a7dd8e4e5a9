//! Asking the compilers what can be tuned in this program.

use std::collections::BTreeSet;

use flagtune_toolchain::{
    Catalogue, CatalogueError, Class, Compiler, Facts, Family, Goal, Language, Request, Subject,
};

use super::own_recipes::own_flags;
use super::{Branch, PASSES, PassChoice};
use crate::config::OwnRecipe;
use crate::error::{Error, Result, refuse};
use crate::lab::compilers::other_compilers;
use crate::lab::{Lab, blame, is_library};
use crate::recipe::Kind;
use crate::units::shell_words;
use crate::variant::names_a_processor;

/// The build's own compiler and those that the user named, each with its options.
pub(crate) fn discover(lab: &Lab) -> Result<Vec<Branch>> {
    let config = &lab.config;
    let Some(own) = lab.facts().and_then(|facts| facts.compiler.clone()) else {
        return Ok(Vec::new());
    };
    // With sources, the first one named is the baseline's.
    let named_own = usize::from(matches!(config.subject, Some(Subject::Sources { .. })));
    let mut compilers = vec![own];
    for command in config.options.compiler.iter().skip(named_own) {
        let unusable = |error| Error::Usage(format!("--compiler {command}: {error}"));
        let compiler = Compiler::detect(command, &lab.supervisor).map_err(unusable)?;
        if [&compiler, &compilers[0]].iter().any(|compiler| compiler.family == Family::Rustc) {
            refuse!("--compiler does not apply to Cargo projects; choose a toolchain with rustup");
        }
        for language in languages(lab) {
            compiler.driver(language).map_err(unusable)?;
        }
        let is_new = compilers.iter().all(|known| known.identity != compiler.identity);
        compilers.extend((is_new && config.tries(Kind::Compiler)).then_some(compiler));
    }
    for recipe in config.own_recipes.iter().filter_map(OwnRecipe::typed) {
        let is_new = |it: &Compiler| compilers.iter().all(|known| known.identity != it.identity);
        compilers.extend(recipe.find_compiler(&lab.supervisor)?.filter(is_new));
    }
    compilers.into_iter().map(|compiler| branch(compiler, lab)).collect()
}

/// The same, with the installed compilers too if the user named none. Also says why any of those
/// cannot be tried.
pub(crate) fn discover_all(lab: &Lab) -> Result<(Vec<Branch>, Vec<String>)> {
    let (mut branches, mut unfit) = (discover(lab)?, Vec::new());
    if !lab.config.options.compiler.is_empty() || !lab.config.tries(Kind::Compiler) {
        return Ok((branches, unfit));
    }
    let named = Vec::from_iter(branches.iter().map(|it| it.compiler.identity.clone()));
    for compiler in other_compilers(lab) {
        if compiler.as_ref().is_ok_and(|it| named.contains(&it.identity)) {
            continue;
        }
        // The user has not asked for it, so its faults must not end the study.
        match compiler.and_then(|it| branch(it, lab).map_err(|error| error.to_string())) {
            Ok(branch) => branches.push(branch),
            Err(why) => unfit.extend(why.lines().next().map(String::from)),
        }
    }
    Ok((branches, unfit))
}

fn branch(compiler: Compiler, lab: &Lab) -> Result<Branch> {
    let passes = PassChoice::of(&compiler, lab)?;
    let own_flags = own_flags(&compiler, lab)?;
    Ok(Branch { catalogue: catalogue(&compiler, lab, None)?, passes, own_flags, compiler })
}

pub(crate) fn catalogue(compiler: &Compiler, lab: &Lab, also: Option<Class>) -> Result<Catalogue> {
    let config = &lab.config;
    let units = lab.facts().map_or(&[][..], |facts| &facts.units);
    let baselines: BTreeSet<&Vec<String>> = units.iter().map(|unit| &unit.flags).collect();
    let cache = dirs::cache_dir().map(|folder| folder.join("flagtune"));
    let goal = match config.objective.quantities().filter(|it| it.is_static()).count() {
        0 => Goal::Speed,
        _ if config.objective.is_static() => Goal::Size,
        _ => Goal::Both,
    };
    let included = config.options.include.iter().filter(|name| !name.starts_with(PASSES));
    let tried = own_flags(compiler, lab)?.concat();
    let flags = included.cloned().chain(tried.iter().map(shell_words));
    // The C of build scripts follows rustc's processor, and only a level says how far it may.
    let is_x86_rust = compiler.family == Family::Rustc && compiler.architecture() == "x86_64";
    if let Some(target) =
        config.options.target.as_ref().filter(|it| is_x86_rust && !it.starts_with("x86-64"))
    {
        refuse!("--target {target}: for Rust, name a level from x86-64 to x86-64-v4");
    }
    let follower = lab.freedoms(None)?.follows_instruction_set.clone();
    let request = Request {
        baselines: &baselines.into_iter().cloned().collect::<Vec<_>>(),
        languages: &languages(lab),
        allow: &config.allow.iter().copied().chain(also).collect(),
        portable: config.options.portable || follower.is_some(),
        target: config.options.target.as_deref(),
        calls_fma: blame(lab.calls_fma(), "the baseline cannot be read")?,
        include: &flags.collect::<Vec<_>>(),
        exclude: &config.options.exclude,
        goal,
        cache: cache.as_deref(),
    };
    let mut catalogue =
        Catalogue::discover(compiler, &request, &lab.supervisor).map_err(|error| match error {
            CatalogueError::Include { flag, message }
                if !config.options.include.contains(&flag) =>
            {
                Error::Usage(format!("cannot use `--try {flag}`: {message}"))
            }
            error => Error::Usage(error.to_string()),
        })?;
    if let Some(file) = follower.filter(|_| !config.options.portable) {
        let processors = catalogue.left_out.iter_mut().filter(|it| names_a_processor(&it.name));
        for option in processors.filter(|option| option.reason.contains("--portable")) {
            option.reason =
                format!("needs --allow rounding: {file} computes otherwise on other processors");
        }
    }
    Ok(catalogue)
}

/// The classes of option whose worth is reported to a user who has not allowed them.
pub(crate) fn probed_classes(lab: &Lab) -> Vec<Class> {
    let config = &lab.config;
    let Some(Facts { compiler: Some(compiler), .. }) = lab.facts() else { return Vec::new() };
    if config.objective.quantity.is_static() || compiler.family == Family::Rustc {
        return Vec::new();
    }
    let mut images = lab.baseline.built.iter().flat_map(|built| built.files());
    let has_library = images.any(|(image, _)| is_library(&image.to_string_lossy()));
    let classes = [Class::Rounding, Class::FastMath].into_iter();
    let classes = classes.chain(has_library.then_some(Class::Interposition));
    classes.filter(|class| !class.is_allowed_by(&config.allow)).collect()
}

fn languages(lab: &Lab) -> BTreeSet<Language> {
    lab.facts().iter().flat_map(|facts| &facts.units).map(|unit| unit.language).collect()
}
