//! Where all of a run's time goes: to the program, its libraries, the kernel, or waiting.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fmt;
use std::path::Path;
use std::time::Duration;

use flagtune_measure::{Function, functions, page_fault_time};

use super::sampling::Run;
use super::{Lab, Sampled, SampledFunction};

/// Parts of the names of the functions that allocate, in glibc and in the C++ and Rust libraries.
const ALLOCATING: [&str; 13] = [
    "malloc",
    "calloc",
    "realloc",
    "memalign",
    "_int_free",
    "libc_free",
    "cfree",
    "unlink_chunk",
    "tcache",
    "_Znw",
    "_Zna",
    "_Zdl",
    "_Zda",
];

/// The libraries that do nothing but allocate.
const ALLOCATORS: [&str; 3] = ["libmimalloc", "libjemalloc", "libtcmalloc"];

/// What has had some of the time.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Account {
    /// A program or library that the build makes, by its name.
    Built(String),
    /// A shared library that it does not make.
    Library(String),
    /// A program that it does not make, such as the shell.
    Tool(String),
    Allocator,
    PageFaults,
    SystemCalls,
    Waiting,
}

/// The share of each account. They add up to 1, unless the run was too short to be sampled.
pub(crate) struct Accounts(BTreeMap<Account, f64>);

impl Accounts {
    pub fn share(&self, is_counted: impl Fn(&Account) -> bool) -> f64 {
        self.0.iter().filter(|(account, _)| is_counted(account)).map(|(_, share)| share).sum()
    }

    /// The shares of the processor's time alone.
    pub fn without_waiting(mut self) -> Self {
        let waiting = self.0.remove(&Account::Waiting).unwrap_or(0.0);
        self.0.values_mut().for_each(|share| *share /= 1.0 - waiting);
        self
    }

    /// The share of all code that runs outside the kernel.
    pub fn in_user_space(&self) -> f64 {
        self.share(|it| {
            !matches!(it, Account::PageFaults | Account::SystemCalls | Account::Waiting)
        })
    }

    pub fn largest_first(&self) -> Vec<(&Account, f64)> {
        let mut accounts = Vec::from_iter(self.0.iter().map(|(account, share)| (account, *share)));
        accounts.retain(|(_, share)| *share > 0.0);
        accounts.sort_by(|(_, a), (_, b)| b.total_cmp(a));
        accounts
    }
}

impl fmt::Display for Account {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(match self {
            Self::Built(name) | Self::Library(name) | Self::Tool(name) => name,
            Self::Allocator => "the allocator",
            Self::PageFaults => "page faults",
            Self::SystemCalls => "system calls",
            Self::Waiting => "waiting",
        })
    }
}

impl Lab {
    /// `functions` are all that have samples. A workload counts by its weight, as it does in tuning.
    pub fn accounts(&self, sampled: &Sampled, functions: &[SampledFunction]) -> Accounts {
        let (fault, weights) = (page_fault_time(), sampled.runs.iter().map(|run| run.weight));
        let total_weight: f64 = weights.sum();
        let share = |time: &dyn Fn(&Run) -> Duration| {
            let of_run = |run: &Run| run.weight * time(run).div_duration_f64(run.cpu.max(run.wall));
            sampled.runs.iter().map(of_run).sum::<f64>() / total_weight
        };
        // The kernel counts faults but does not time them.
        let faulting = |run: &Run| fault.mul_f64(run.page_faults as f64).min(run.system);
        let mut accounts = BTreeMap::from([
            (Account::PageFaults, share(&faulting)),
            (Account::SystemCalls, share(&|run| run.system - faulting(run))),
            (Account::Waiting, share(&|run| run.wall.saturating_sub(run.cpu))),
        ]);
        let user = share(&|run| run.cpu - run.system);
        for function in functions {
            let allocating = self.allocating_share(function);
            *accounts.entry(Account::Allocator).or_default() += user * allocating;
            *accounts.entry(account_of(function)).or_default() +=
                user * (function.share - allocating);
        }
        Accounts(accounts)
    }

    /// An installed glibc names only what it exports. Its allocator's inner functions come just before
    /// `malloc`, so code with no name goes with the next function that has one.
    pub fn allocating_share(&self, function: &SampledFunction) -> f64 {
        let allocates =
            |name: &str| name == "free" || ALLOCATING.iter().any(|it| name.contains(it));
        let image = name_of(&function.image);
        if ALLOCATORS.iter().any(|name| image.starts_with(name)) {
            return function.share;
        } else if !image.starts_with("libc.so") && !image.starts_with("libstdc++") {
            return 0.0;
        } else if !function.symbol.is_empty() {
            return if allocates(&function.symbol) { function.share } else { 0.0 };
        }
        let named = functions(&self.workspace.readable(&function.image)).unwrap_or_default();
        let next =
            |offset| named.get(named.partition_point(|it: &Function| it.file_offset < offset));
        let offsets = function.offsets.iter();
        let own =
            offsets.filter(|(offset, _)| next(**offset).is_some_and(|it| allocates(&it.name)));
        own.map(|(_, share)| share).sum()
    }
}

/// Whether a file is a shared library, by its name.
pub(crate) fn is_library(name: &str) -> bool {
    name.ends_with(".so") || name.contains(".so.")
}

fn account_of(function: &SampledFunction) -> Account {
    match name_of(&function.image) {
        name if function.built_file.is_some() => Account::Built(name),
        name if is_library(&name) || name.starts_with('[') => Account::Library(name),
        name => Account::Tool(name),
    }
}

/// What an image's account is called.
pub(crate) fn name_of(image: &Path) -> String {
    image.file_name().unwrap_or(OsStr::new("")).to_string_lossy().into()
}
