//! The time for which a hypervisor has kept this virtual machine's cores from running.

use std::time::Duration;

use crate::machine::read;

/// The clock ticks of all cores since the machine started.
pub(crate) struct Ticks {
    busy: u64,
    stolen: u64,
}

impl Ticks {
    pub fn so_far() -> Self {
        Self::parse(&read("/proc/stat"))
    }

    /// What a process has lost while it ran for `cpu` since `earlier`. Only a core with work loses time,
    /// so the process has its share of all that was lost.
    pub fn stolen_from(&self, cpu: Duration, earlier: &Self) -> Duration {
        let busy = self.busy.saturating_sub(earlier.busy);
        let stolen = self.stolen.saturating_sub(earlier.stolen);
        if busy == 0 { Duration::ZERO } else { cpu.mul_f64(stolen as f64 / busy as f64) }
    }

    fn parse(stat: &str) -> Self {
        let figures = stat.split_whitespace().skip(1).map_while(|it| it.parse::<u64>().ok());
        match Vec::from_iter(figures)[..] {
            [user, nice, system, _, _, _, _, stolen, ..] => {
                Self { busy: user + nice + system, stolen }
            }
            _ => Self { busy: 0, stolen: 0 },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_process_loses_its_share_of_what_the_busy_cores_lost() {
        let earlier = Ticks::parse("cpu  10 0 10 500 0 0 0 7 0 0\ncpu0 1 1 1 1 1 1 1 1 1 1\n");
        let later = Ticks::parse("cpu  160 20 40 900 0 0 0 107 0 0\n");
        assert_eq!(later.stolen_from(Duration::from_secs(4), &earlier), Duration::from_secs(2));
        assert_eq!(Ticks::parse("").stolen_from(Duration::from_secs(4), &earlier), Duration::ZERO);
    }
}
