//! Builds a [`Catalogue`] from the tables, the compiler and the baseline.

use std::collections::BTreeSet;

use flagtune_measure::Supervisor;

use super::baseline::Baseline;
use super::draft::{Draft, Shape};
use super::edits::{self, Inclusion};
use super::flags::Companions;
use super::levers::Levers;
use super::native::{self, Native};
use super::probe::{Prober, Stage};
use super::screen::Screen;
use super::spelling::{self, Globs};
use super::table::{Entry, Table};
use super::values::Survey;
use super::{Catalogue, CatalogueError, Class, Goal, LeftOut, Request};
use crate::{Compiler, Family, Language};

impl Catalogue {
    /// Asks a compiler which of its options suit the request.
    pub fn discover(
        compiler: &Compiler,
        request: &Request,
        supervisor: &Supervisor,
    ) -> Result<Self, CatalogueError> {
        let inclusions: Vec<_> =
            request.include.iter().map(|text| Inclusion::parse(text)).collect::<Result<_, _>>()?;
        let table = Table::of(compiler.family);
        let prober = Prober::new(compiler, supervisor, request.cache);
        let languages = languages(compiler.family, request.languages);

        let mut baseline = Baseline::new(request.baselines, &table);
        baseline.check(&prober, languages[0])?;
        let native = find_native(&prober, &table, &baseline, request.target)?;
        let levels = &table.levels(request.goal);
        let mut variants: Vec<_> = levels.iter().map(|level| vec![level.clone()]).collect();
        variants.extend(native.iter().map(|native| native.flags.clone()));
        baseline.read_help(&prober, &variants)?;

        let (baseline, native) = (&baseline, native.as_ref());
        let survey = Survey { request, compiler, baseline, native, levels };
        let screens: Vec<_> = languages
            .into_iter()
            .map(|language| Screen { prober: &prober, language, context: baseline.context() })
            .collect();
        let mut selection = Selection::of(&table, &survey);
        for inclusion in &inclusions {
            selection.include(inclusion, &table, &survey, &screens)?;
        }
        selection.screen(&screens)?;
        prober.finish();

        let Selection { drafts, mut left_out } = selection;
        left_out.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(Self {
            knobs: drafts.iter().map(Draft::knob).collect(),
            levers: Levers::new(&table, &survey, &drafts, &left_out).arrange(&inclusions),
            companions: Companions::new(&drafts, baseline, compiler),
            idle_exclusions: edits::idle_exclusions(&table, &survey),
            spelled: baseline
                .flags()
                .map(|flag| spelling::key(flag))
                .filter(|key| key != "-O")
                .collect(),
            drafts,
            left_out,
        })
    }
}

/// The languages to probe in: at least one.
fn languages(family: Family, requested: &BTreeSet<Language>) -> Vec<Language> {
    let speaks = |language: &Language| match family {
        Family::Gcc => *language != Language::Rust,
        Family::Clang => matches!(language, Language::C | Language::Cxx),
        Family::Rustc => *language == Language::Rust,
    };
    let spoken: Vec<_> = requested.iter().copied().filter(speaks).collect();
    if spoken.is_empty() {
        [Language::C, Language::Rust].into_iter().filter(speaks).collect()
    } else {
        spoken
    }
}

fn find_native(
    prober: &Prober,
    table: &Table,
    baseline: &Baseline,
    cap: Option<&str>,
) -> Result<Option<Native>, CatalogueError> {
    let mut entries = table.entries.iter().filter(|entry| entry.fits(prober.compiler));
    match entries.find(|entry| entry.is_instruction_set()) {
        Some(entry) if !prober.compiler.is_cross() => {
            native::resolve(prober, baseline.context(), &[format!("{}=native", entry.name)], cap)
        }
        _ => Ok(None),
    }
}

/// Every option of the compiler, on one side or the other.
#[derive(Default)]
struct Selection {
    drafts: Vec<Draft>,
    left_out: Vec<LeftOut>,
}

impl Selection {
    fn of(table: &Table, survey: &Survey) -> Self {
        let excluded = Globs::from(survey.request.exclude.to_vec());
        let mut selection = Self::default();
        let mut undecided = survey.baseline.help().cloned().unwrap_or_default();
        for entry in &table.entries {
            let is_listed = undecided.remove(&spelling::key(&entry.name)).is_some();
            let needs_no_listing = entry.unlisted || entry.links || entry.language.is_some();
            let exists = is_listed || needs_no_listing || survey.baseline.help().is_none();
            if exists && entry.fits(survey.compiler) {
                match consider(entry, table, survey, &excluded) {
                    Ok(draft) => selection.drafts.push(draft),
                    Err(reason) => selection.leave_out(&entry.name, &reason),
                }
            } else if is_listed {
                selection.leave_out(&entry.name, "is not tuned on this architecture");
            }
        }
        for listed in undecided.values() {
            selection.leave_out(&listed.name, table.reason_against(&listed.name));
        }
        selection
    }

    fn leave_out(&mut self, name: &str, reason: &str) {
        self.left_out.push(LeftOut { name: name.into(), reason: reason.into() });
    }

    fn include(
        &mut self,
        inclusion: &Inclusion,
        table: &Table,
        survey: &Survey,
        screens: &[Screen],
    ) -> Result<(), CatalogueError> {
        let refusal =
            |message: String| CatalogueError::Include { flag: inclusion.text.clone(), message };
        let mut drafts = Vec::from_iter(inclusion.revive(table, survey));
        for screen in screens {
            if drafts.is_empty() {
                if let Some(message) = screen.complaint(Stage::Compile, &inclusion.flags)? {
                    return Err(refusal(format!(
                        "the compiler refuses it:\n{}",
                        message.trim_end()
                    )));
                }
            } else if let Some(refused) = screen.apply(&mut drafts, |_| true)?.pop() {
                return Err(refusal(refused.reason));
            }
        }
        let draft = drafts.pop().unwrap_or_else(|| inclusion.literal(table));
        self.left_out.retain(|left| !draft.is_set_by(&left.name));
        edits::include(&mut self.drafts, draft);
        Ok(())
    }

    fn screen(&mut self, screens: &[Screen]) -> Result<(), CatalogueError> {
        for (index, screen) in screens.iter().enumerate() {
            // Safe options belong to the optimiser, which the languages share.
            let selected = |draft: &Draft| index == 0 || draft.class != Class::Safe;
            self.left_out.extend(screen.apply(&mut self.drafts, selected)?);
        }
        Ok(())
    }
}

/// The draft for an entry, or the reason why there is none.
fn consider(
    entry: &Entry,
    table: &Table,
    survey: &Survey,
    excluded: &Globs,
) -> Result<Draft, String> {
    let request = survey.request;
    let forbidden =
        [entry.class, entry.also].into_iter().filter(|class| !class.is_allowed_by(request.allow));
    let permissions: Vec<_> = forbidden.map(|class| format!("--allow {class}")).collect();
    if !permissions.is_empty() {
        let why = entry.why.as_ref().map(|why| format!(": {why}")).unwrap_or_default();
        return Err(format!("needs {}{why}", permissions.join(" and ")));
    }
    if let Some(only) = entry.language.filter(|only| !request.languages.iter().eq([only])) {
        return Err(format!("is valid only where every file is {only}"));
    }
    match (entry.goal, request.goal) {
        (Some(Goal::Speed), Goal::Size) => return Err("only adds to the size".into()),
        (Some(Goal::Size), Goal::Speed) => return Err("is tried only for size".into()),
        _ => {}
    }
    if let Some(flag) = survey.baseline.pin(entry, table) {
        return Err(format!("the baseline's {flag} stands"));
    }
    if entry.is_instruction_set() && request.portable {
        return Err("--portable keeps the baseline's instruction set".into());
    }
    if entry.is_instruction_set() && survey.native.is_none() {
        return Err("the compiler cannot name this machine's processor".into());
    }
    let mut draft = survey.draft(entry);
    if matches!(&draft.shape, Shape::Choices(choices) if choices.is_empty()) {
        return Err("is in force already".into());
    }
    if !edits::exclude(&mut draft, excluded) {
        return Err("matches --exclude".into());
    }
    Ok(draft)
}
