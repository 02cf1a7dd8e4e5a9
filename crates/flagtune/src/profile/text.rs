//! A profile as people read it.

use std::fmt::{self, Display, Formatter};

use flagtune_measure::{Peaks, Roofline};

use super::{Advice, Bound, Caller, HotFunction, HotLoop, Profile};
use crate::units::{count, seconds, significant};

/// The callers that are named; the JSON has the others.
const MOST_CALLERS: usize = 4;

/// A smaller share would print as 0%.
const SMALLEST_SHOWN: f64 = 0.005;

impl Display for Profile {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        let accounts = self.accounts.iter().filter(|account| account.share >= SMALLEST_SHOWN);
        let accounts = accounts.map(|it| format!("{} {:.0}%", it.name, 100.0 * it.share));
        writeln!(out, "Where the time goes: {}.\n", Vec::from_iter(accounts).join(", "))?;
        writeln!(
            out,
            "{} of CPU time on {}, {}. Functions with {} of it or more:",
            seconds(self.cpu_seconds),
            count(self.cores, "core"),
            count(self.samples as usize, "sample"),
            format_args!("{}%", (1e6 * self.threshold).round() / 1e4),
        )?;
        self.functions.iter().try_for_each(|function| write!(out, "\n{function}"))?;
        if let Some(roofline) = &self.roofline {
            write_roofline(out, roofline)?;
        }
        if !self.notes.is_empty() {
            writeln!(out, "\n{}", self.notes.join("\n"))?;
        }
        writeln!(out, "\nNext:")?;
        self.next.iter().try_for_each(|step| writeln!(out, "  {step}"))
    }
}

impl Display for HotFunction {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        let home = self.unit.as_ref().unwrap_or(&self.image);
        writeln!(out, "{:5.1}%  {}  in {home}", 100.0 * self.share, self.name)?;
        let callers = self.callers.iter().take(MOST_CALLERS);
        let callers: Vec<_> = callers.map(Caller::to_string).collect();
        if !callers.is_empty() {
            writeln!(out, "        called by {}", callers.join(", "))?;
        }
        self.loops.iter().try_for_each(|hot_loop| write!(out, "{hot_loop}"))
    }
}

impl Display for Caller {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        write!(out, "{}", self.name)?;
        if let (Some(file), Some(line)) = (&self.file, self.line) {
            write!(out, " at {file}:{line}")?;
        }
        write!(out, " ({:.0}%)", 100.0 * self.share)
    }
}

impl Display for HotLoop {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        let Self { file, line, flops, bytes_read, bytes_written, .. } = self;
        let verdict = match (self.bound, self.compute_bound_in) {
            (Bound::Integer, _) => "works on integers".into(),
            (Bound::Memory, Some(level)) => {
                format!("memory-bound unless its data stays in L{level}")
            }
            (bound, _) => format!("{bound}-bound"),
        };
        writeln!(out, "        loop at {file}:{line}, {:.1}%: {verdict}", 100.0 * self.share)?;

        let mut counts = vec![format!("{bytes_read} bytes read, {bytes_written} written")];
        if self.bound != Bound::Integer {
            counts.insert(0, count(*flops as usize, "flop"));
            let intensity = self.intensity.map(|it| format!("{} flop/byte", significant(it, 3)));
            counts.extend(intensity);
        }
        let trips = self.trips.map_or(String::new(), |trips| format!(" of {trips}"));
        writeln!(out, "          each iteration{trips}: {}", counts.join(", "))?;
        if let Some(uncounted) = self.uncounted_in_brief() {
            writeln!(out, "          not counted: {uncounted}")?;
        }
        let advise = |Advice { file, line, text, .. }: &Advice| {
            writeln!(out, "          {file}:{line}: {text}")
        };
        self.advice.iter().try_for_each(advise)
    }
}

impl HotLoop {
    pub(crate) fn uncounted_in_brief(&self) -> Option<String> {
        const SHOWN: usize = 3;
        (!self.uncounted.is_empty()).then(|| match self.uncounted.split_at_checked(SHOWN) {
            Some((shown, more @ [_, _, ..])) => {
                format!("{}; {} more", shown.join("; "), more.len())
            }
            _ => self.uncounted.join("; "),
        })
    }
}

fn write_roofline(out: &mut Formatter, roofline: &Roofline) -> fmt::Result {
    let Roofline { machine, one_core, all_cores, .. } = roofline;
    let row = |peaks: &Peaks| {
        let giga = |rate: f64| significant(rate / 1e9, 3);
        let caches =
            peaks.caches.iter().map(|it| format!("L{} {}, ", it.level, giga(it.bandwidth)));
        format!(
            "{} Gflop/s; {}memory {} GB/s; balance {} flop/byte",
            giga(peaks.flops),
            caches.collect::<String>(),
            giga(peaks.memory),
            significant(peaks.balance(), 3),
        )
    };
    writeln!(out, "\nThe roofline of {machine}:")?;
    if one_core == all_cores {
        return writeln!(out, "  {}", row(one_core));
    }
    let mut rows = [one_core, all_cores].into_iter();
    rows.try_for_each(|peaks| writeln!(out, "  {:9} {}", count(peaks.cores, "core"), row(peaks)))
}
