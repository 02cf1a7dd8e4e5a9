//! What to do next about a profile: a stage to run, a change to the source, or nothing that a compiler can.

use super::{Bound, HotFunction, HotLoop};
use crate::lab::{Account, Accounts};

/// Nothing is said of a smaller share of the time, unless there is nothing else to say.
const WORTH_SAYING: f64 = 0.1;
const MOST_STEPS: usize = 3;

/// Hot loops with this share of the program's own time are where to look.
const CONCENTRATED: f64 = 0.5;

/// The kinds of advice that `flagtune loops` can follow.
const RESTRUCTURING: [&str; 3] = ["interchange", "jam", "fuse"];

/// A sentence for each large part of the time, the largest first. There is always one.
pub(super) fn next_steps(accounts: &Accounts, functions: &[HotFunction]) -> Vec<String> {
    let share = |wanted: &[Account]| accounts.share(|it| wanted.contains(it));
    let own = accounts.share(|it| matches!(it, Account::Built(_)));
    let mut steps = vec![
        (own, own_code(own, accounts, functions)),
        (share(&[Account::Allocator, Account::PageFaults]), memory(share(&[Account::Allocator]))),
        (
            share(&[Account::SystemCalls]),
            "goes on system calls, which is beyond a compiler. Make fewer and larger ones; `strace -c` counts them".into(),
        ),
        (
            share(&[Account::Waiting]),
            "is spent waiting, which is beyond a compiler. Unless the machine was busy, look for sleeps, locks, and slow files or sockets".into(),
        ),
    ];
    steps.extend(accounts.largest_first().into_iter().filter_map(|(account, share)| {
        Some((share, match account {
            Account::Library(name) if name.starts_with("libm.so") || name.starts_with("libm-") => format!(
                "is in {name}. Run `flagtune tune --allow rounding`, which may use its vector functions, or call it less"
            ),
            Account::Library(name) => format!(
                "is in {name}, which is not built here and so is beyond a compiler. Call it less, or have --build make it too"
            ),
            Account::Tool(name) => format!(
                "is in {name}, which is not built here and so is beyond a compiler. Give your own program more of the work"
            ),
            _ => return None,
        }))
    }));
    steps.sort_by(|a, b| b.0.total_cmp(&a.0));
    let count = steps.partition_point(|it| it.0 >= WORTH_SAYING).clamp(1, MOST_STEPS);
    let sentence =
        |(share, rest): &(f64, String)| format!("{:.0}% of the time {rest}.", 100.0 * share);
    steps[..count].iter().map(sentence).collect()
}

fn memory(allocator: f64) -> String {
    let allow = if allocator >= WORTH_SAYING { " --allow allocator" } else { "" };
    format!(
        "goes on allocating and on page faults. Run `flagtune tune --only memory{allow}`, or reuse your buffers"
    )
}

/// `own` is the share of the program's own code in all of the time.
fn own_code(own: f64, accounts: &Accounts, functions: &[HotFunction]) -> String {
    let in_user_space = accounts.in_user_space();
    let loops = Vec::from_iter(functions.iter().flat_map(|function| &function.loops));
    let is_much = |wanted: &dyn Fn(&HotLoop) -> bool, part: f64| {
        let share: f64 = loops.iter().filter(|it| wanted(it)).map(|it| it.share).sum();
        share > 0.0 && share * in_user_space >= part * own
    };
    let advised = loops.iter().filter(|it| !it.advice.is_empty());
    let hottest = advised.max_by(|a, b| a.share.total_cmp(&b.share));
    let advice = hottest.filter(|_| is_much(&|it| !it.advice.is_empty(), WORTH_SAYING));
    let step = match advice.map(|it| &it.advice[0]) {
        Some(it) if RESTRUCTURING.contains(&&*it.kind) => format!(
            "Run `flagtune loops`, which may restructure the loop at {}:{} for you", it.file, it.line
        ),
        _ if is_much(&|it| it.bound != Bound::Integer, CONCENTRATED) => {
            "Most of that is in numeric loops, so run `flagtune tune --only compiler,isa,flags,loops`".into()
        }
        _ => "Such code gains most from a profile and from inlining across files, so run \
              `flagtune tune --only compiler,flags,lto,pgo`".into(),
    };
    let change = advice.map(|it| &it.advice[0]).filter(|it| !RESTRUCTURING.contains(&&*it.kind));
    let change = change.map(|it| format!(". Then look at the advice for {}:{}", it.file, it.line));
    format!("is in your own code. {step}{}", change.unwrap_or_default())
}
