//! glibc's settings for huge pages and for malloc, and the allocators that can take its place.

use std::{env, fs};

use flagtune_measure::{Process, defined_functions, glibc_version, huge_page_mode};
use flagtune_toolchain::{Class, link_with};
use regex::bytes::Regex;

use super::{Offer, libraries};
use crate::lab::{Account, Accounts, Lab};
use crate::menu::{Extra, Withheld};
use crate::recipe::{ALLOCATOR, Environment, Kind, Linkage, Recipe, Step};

/// A run with fewer page faults has a heap that fits in a few huge pages.
const MANY_FAULTS: u64 = 2000;

/// The share of the time from which the allocator is worth tuning, and from which it is worth replacing.
const BUSY_ALLOCATOR: f64 = 0.03;
const VERY_BUSY_ALLOCATOR: f64 = 0.1;

/// What is worth a trial, even where the profile cannot say what it would gain.
const LEAST_LIKELY_GAIN: f64 = 0.02;

/// The first glibc whose malloc can ask for huge pages.
const HUGE_PAGES_SINCE: (u32, u32) = (2, 35);

/// Setting one of the three stops glibc from adapting the others, so they move together.
const THRESHOLDS: &str = "glibc.malloc.mmap_threshold=33554432:\
                          glibc.malloc.trim_threshold=268435456:glibc.malloc.top_pad=16777216";

struct Allocator {
    name: &'static str,
    library: &'static str,
    package: &'static str,
    /// How it is told to use huge pages.
    huge_pages: Option<(&'static str, &'static str)>,
}

/// The one that most often wins comes first.
const ALLOCATORS: [Allocator; 3] = [
    Allocator {
        name: "mimalloc",
        library: "libmimalloc.so.2",
        package: "libmimalloc-dev",
        huge_pages: Some(("MIMALLOC_LARGE_OS_PAGES", "1")),
    },
    Allocator {
        name: "jemalloc",
        library: "libjemalloc.so.2",
        package: "libjemalloc-dev",
        huge_pages: Some(("MALLOC_CONF", "thp:always")),
    },
    Allocator {
        name: "tcmalloc",
        library: "libtcmalloc_minimal.so.4",
        package: "libgoogle-perftools-dev",
        huge_pages: None,
    },
];

/// What decides which steps are offered.
#[derive(Default)]
pub(super) struct Facts {
    /// The most of any workload that steers the search.
    page_faults: u64,
    /// The shares of the time in the allocator and in page faults; 0 if they are not known.
    allocating: f64,
    faulting: f64,
    knows_peak: bool,
    is_threaded: bool,
    glibc: Option<(u32, u32)>,
    /// Whether the kernel gives huge pages to those who ask, and only to them.
    must_ask_for_huge_pages: bool,
    has_own_allocator: bool,
    /// Whether the program has malloc in itself, as a static one does, so that no library can replace it.
    defines_malloc: bool,
    allows_allocator: bool,
    /// Whether the build links one program and nothing else, so that an allocator can be linked in.
    can_link: bool,
    installed: Vec<&'static Allocator>,
}

impl Facts {
    pub fn of(lab: &Lab, accounts: Option<&Accounts>) -> Self {
        let share = |account| accounts.map_or(0.0, |it| it.share(|own| *own == account));
        let uses = Vec::from_iter(lab.config.tuning_workloads().map(|it| lab.memory_uses[it]));
        let facts = Self {
            page_faults: uses.iter().map(|it| it.page_faults).max().unwrap_or(0),
            allocating: share(Account::Allocator),
            faulting: share(Account::PageFaults),
            knows_peak: uses.iter().all(|it| it.peak.is_some()),
            is_threaded: lab.runs_alone,
            glibc: glibc_version(),
            must_ask_for_huge_pages: huge_page_mode().as_deref() == Some("madvise"),
            allows_allocator: Class::Allocator.is_allowed_by(&lab.config.allow),
            ..Self::default()
        };
        if !facts.is_hungry() {
            return facts;
        }
        let images = Vec::from_iter(lab.baseline.built.iter().flat_map(|built| built.files()));
        // Even a stripped program has these names, in the allocator's messages or among its libraries.
        let names = Regex::new("(mi|je|tc|sn)malloc").expect("a valid pattern");
        let preloads = env::var_os("LD_PRELOAD").is_some()
            || lab.config.workloads.iter().any(|it| it.program_command().contains("LD_PRELOAD"));
        let is_installed = |allocator: &&Allocator| {
            let loading = Process::shell(":").env("LD_PRELOAD", allocator.library);
            lab.supervisor.run(&loading).is_ok_and(|it| it.succeeded() && it.stderr.is_empty())
        };
        Self {
            has_own_allocator: preloads
                || images
                    .iter()
                    .any(|(_, file)| fs::read(file).is_ok_and(|it| names.is_match(&it))),
            defines_malloc: (images.iter())
                .any(|(_, file)| defined_functions(file).is_ok_and(|it| it.contains("malloc"))),
            can_link: libraries::programs(lab).is_ok_and(|programs| programs.len() == 1),
            installed: ALLOCATORS.iter().filter(is_installed).collect(),
            ..facts
        }
    }

    fn is_hungry(&self) -> bool {
        self.page_faults >= MANY_FAULTS || self.allocating >= BUSY_ALLOCATOR
    }

    /// All of glibc's settings together, then two parts of them in case that fails, then the allocators.
    pub fn offer(&self) -> Offer {
        let obstacle = match self {
            _ if !self.is_hungry() => "little of the time is in malloc or page faults",
            Self { has_own_allocator: true, .. } => "the program has an allocator of its own",
            Self { glibc: None, .. } => "its settings are glibc's",
            Self { knows_peak: false, .. } => "the peak memory cannot be measured without ptrace",
            _ => "",
        };
        if !obstacle.is_empty() {
            return Err(obstacle.into());
        }
        let (huge_pages, malloc) = (Vec::from_iter(self.huge_pages()), self.malloc_settings());
        let stacks = [[&huge_pages[..], &malloc].concat(), huge_pages, malloc];
        let mut stacks =
            Vec::from(stacks.map(|it| it.into_iter().map(Step::Environment).collect()));
        if self.allows_allocator && !self.defines_malloc {
            stacks.extend(self.installed.iter().flat_map(|it| it.stacks(self.can_link)));
        }
        let likely_gain = (self.allocating + self.faulting).max(LEAST_LIKELY_GAIN);
        let extras = stacks.into_iter().filter(|steps: &Recipe| !steps.is_baseline());
        Ok(extras.map(|steps| Extra { steps, likely_gain }).collect())
    }

    /// An allocator that is not allowed, but is likely to gain.
    pub fn withheld(&self) -> Option<Withheld> {
        let is_likely = !self.allows_allocator && self.is_worth_replacing();
        let allocator = self.installed.first().filter(|_| is_likely)?;
        Some(Withheld {
            class: Class::Allocator,
            // Preloading it measures the same, and needs no build.
            steps: allocator.stacks(false).remove(0),
            price: format!("{}, in place of glibc's malloc and its heap checks", allocator.name),
        })
    }

    /// What to install, if that is likely to pay.
    pub fn missing_allocators(&self) -> Option<String> {
        let is_wanted = self.allows_allocator && !self.defines_malloc || self.is_worth_replacing();
        (is_wanted && self.installed.is_empty()).then(|| {
            format!(
                "{:.0}% of the time is in malloc and page faults; install {} to try another allocator",
                100.0 * (self.allocating + self.faulting),
                ALLOCATORS[0].package
            )
        })
    }

    fn is_worth_replacing(&self) -> bool {
        self.allocating + self.faulting >= VERY_BUSY_ALLOCATOR && !self.defines_malloc
    }

    fn huge_pages(&self) -> Option<Environment> {
        let needs = "glibc 2.35 with transparent huge pages";
        (self.must_ask_for_huge_pages && self.glibc >= Some(HUGE_PAGES_SINCE))
            .then(|| tunable("huge pages", "glibc.malloc.hugetlb=1").needing(needs))
    }

    fn malloc_settings(&self) -> Vec<Environment> {
        let is_busy = self.allocating >= BUSY_ALLOCATOR;
        let cache =
            is_busy.then(|| tunable("larger malloc cache", "glibc.malloc.tcache_count=4096"));
        let arenas =
            self.is_threaded.then(|| tunable("one malloc arena", "glibc.malloc.arena_max=1"));
        // Threads that allocate often would queue for one arena.
        let arenas = arenas.filter(|_| !is_busy);
        [tunable("larger malloc thresholds", THRESHOLDS)]
            .into_iter()
            .chain(cache)
            .chain(arenas)
            .collect()
    }
}

impl Allocator {
    /// With its huge pages, and without in case those take too much memory.
    fn stacks(&self, is_linked: bool) -> Vec<Recipe> {
        let alone = Recipe::from_iter([if is_linked { self.linked() } else { self.preloaded() }]);
        let huge_pages = self.huge_pages.map(|variable| {
            let what = format!("{}'s huge pages", self.name);
            let step = Environment::new(Kind::Memory, "huge pages", &what, &[variable]);
            alone.with([&Step::Environment(step)])
        });
        huge_pages.into_iter().chain([alone]).collect()
    }

    fn preloaded(&self) -> Step {
        let variables = [("LD_PRELOAD", self.library)];
        let step = Environment::new(Kind::Memory, ALLOCATOR, self.name, &variables);
        Step::Environment(step.needing(self.library))
    }

    fn linked(&self) -> Step {
        Step::Linkage(Linkage {
            kind: Kind::Memory,
            name: ALLOCATOR.into(),
            what: self.name.into(),
            flags: vec![link_with(self.library)],
            needs: Some(self.library.into()),
        })
    }
}

fn tunable(what: &str, setting: &str) -> Environment {
    Environment::new(Kind::Memory, what, what, &[("GLIBC_TUNABLES", setting)])
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parser() -> Facts {
        Facts {
            page_faults: 30_000,
            allocating: 0.01,
            faulting: 0.3,
            knows_peak: true,
            glibc: Some((2, 36)),
            must_ask_for_huge_pages: true,
            installed: vec![&ALLOCATORS[2]],
            ..Facts::default()
        }
    }

    fn offered(facts: &Facts) -> Vec<String> {
        facts.offer().unwrap().iter().map(|extra| extra.steps.to_string()).collect()
    }

    #[test]
    fn huge_pages_are_offered_only_where_glibc_can_ask_and_the_kernel_waits_for_that() {
        assert_eq!(offered(&parser())[..2], ["huge pages larger malloc thresholds", "huge pages"]);
        let old = Facts { glibc: Some((2, 28)), ..parser() };
        for facts in [old, Facts { must_ask_for_huge_pages: false, ..parser() }] {
            assert!(offered(&facts).iter().all(|it| it == "larger malloc thresholds"));
        }
    }

    #[test]
    fn another_allocator_needs_leave_and_never_joins_one_that_the_program_has() {
        let has_tcmalloc = |facts| offered(&facts).contains(&"tcmalloc".into());
        let allowed = || Facts { allows_allocator: true, ..parser() };
        assert!(has_tcmalloc(allowed()) && allowed().withheld().is_none());
        assert!(!has_tcmalloc(parser()) && parser().withheld().is_some());
        assert!(!has_tcmalloc(Facts { defines_malloc: true, ..allowed() }));
        assert!(Facts { has_own_allocator: true, ..allowed() }.offer().is_err());
    }

    #[test]
    fn an_allocator_is_linked_into_a_lone_program_and_otherwise_preloaded() {
        let launcher = |can_link| {
            let facts = Facts { allows_allocator: true, can_link, ..parser() };
            facts.offer().unwrap().pop().unwrap().steps.launcher()
        };
        assert!(launcher(true).is_none() && launcher(false).unwrap().contains("LD_PRELOAD"));
    }

    #[test]
    fn a_missing_allocator_is_named_by_its_package() {
        let advice = Facts { installed: Vec::new(), ..parser() }.missing_allocators().unwrap();
        assert!(
            advice.starts_with(
                "31% of the time is in malloc and page faults; install libmimalloc-dev"
            )
        );
        assert_eq!(parser().missing_allocators(), None);
    }
}
