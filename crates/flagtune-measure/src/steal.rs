//! The time for which a hypervisor has kept this virtual machine's cores from running.

use std::time::Duration;

use crate::machine::read;

/// The steal's place among the figures that `/proc/stat` has for a core.
const COLUMN: usize = 7;

/// What each core has lost since the machine started, in clock ticks.
pub(crate) struct Steal(Vec<u64>);

impl Steal {
    pub fn so_far() -> Self {
        Self::parse(&read("/proc/stat"))
    }

    /// The most that any one core has lost since `earlier`. A process may have been on that core.
    pub fn since(&self, earlier: &Self) -> Duration {
        let losses = self.0.iter().zip(&earlier.0).map(|(now, then)| now.saturating_sub(*then));
        let ticks = losses.max().unwrap_or(0);
        Duration::from_secs_f64(ticks as f64 / rustix::param::clock_ticks_per_second() as f64)
    }

    fn parse(stat: &str) -> Self {
        // The first line has the sums over all cores.
        let cores = stat.lines().skip(1).take_while(|line| line.starts_with("cpu"));
        Self(cores.filter_map(|line| line.split(' ').nth(1 + COLUMN)?.parse().ok()).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_core_that_has_lost_most_counts() {
        let steal = |first: u64, second: u64| {
            let core = |name, steal| format!("{name} 1 2 3 4 5 6 7 {steal} 9 10\n");
            let lines = [core("cpu ", first + second), core("cpu0", first), core("cpu1", second)];
            Steal::parse(&(lines.concat() + "intr 1 2 3 4 5 6 7 999 9"))
        };
        let second = rustix::param::clock_ticks_per_second();
        assert_eq!(steal(5 + second, 900 + 2 * second).since(&steal(5, 900)).as_secs(), 2);
        assert_eq!(Steal::parse("").since(&steal(5, 900)), Duration::ZERO);
    }
}
