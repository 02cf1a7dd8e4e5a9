//! The energy that the CPUs use, from their RAPL counters.

use std::fs;
use std::path::{Path, PathBuf};

use crate::machine::read;

/// Measures the energy of all CPU packages, and so of everything that runs on the machine.
#[derive(Debug)]
pub struct EnergyMeter {
    packages: Vec<Package>,
    microjoules: u64,
}

#[derive(Debug)]
struct Package {
    counter: PathBuf,
    wraps_at: u64,
    last: u64,
}

impl EnergyMeter {
    /// `None` where RAPL cannot be read: in most virtual machines, and usually without root.
    pub fn start() -> Option<Self> {
        Self::start_in(Path::new("/sys/class/powercap"))
    }

    fn start_in(powercap: &Path) -> Option<Self> {
        let mut packages = Vec::new();
        for entry in fs::read_dir(powercap).ok()?.flatten() {
            let zone = entry.path();
            // The other zones are parts of a package, or the same package by another interface.
            let is_rapl = entry.file_name().to_string_lossy().starts_with("intel-rapl:");
            if is_rapl && read(zone.join("name")).starts_with("package") {
                let counter = zone.join("energy_uj");
                let wraps_at = number(&zone.join("max_energy_range_uj"))?;
                packages.push(Package { last: number(&counter)?, wraps_at, counter });
            }
        }
        (!packages.is_empty()).then_some(Self { packages, microjoules: 0 })
    }

    /// The energy since the start; `None` if the counters cannot be read or have not moved.
    ///
    /// A counter wraps after some minutes at full power, and only one wrap can be noticed between
    /// two calls.
    pub fn joules(&mut self) -> Option<f64> {
        for package in &mut self.packages {
            let now = number(&package.counter)?;
            let wrapped = if now < package.last { package.wraps_at } else { 0 };
            self.microjoules += (now + wrapped).checked_sub(package.last)?;
            package.last = now;
        }
        (self.microjoules > 0).then_some(self.microjoules as f64 / 1e6)
    }
}

fn number(path: &Path) -> Option<u64> {
    read(path).trim().parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_package_counts_once_and_across_a_wrap() {
        let powercap = flagtune_testkit::folder(&[
            ("intel-rapl:0/name", "package-0\n"),
            ("intel-rapl:0/energy_uj", "7000000\n"),
            ("intel-rapl:0/max_energy_range_uj", "10000000\n"),
            ("intel-rapl:0:0/name", "core\n"),
            ("intel-rapl-mmio:0/name", "package-0\n"),
        ]);
        let mut meter = EnergyMeter::start_in(powercap.path()).unwrap();
        assert_eq!(meter.joules(), None);
        for (reading, joules) in [("9000000\n", 2.0), ("500000\n", 3.5)] {
            fs::write(powercap.path().join("intel-rapl:0/energy_uj"), reading).unwrap();
            assert_eq!(meter.joules(), Some(joules));
        }
    }

    #[test]
    fn there_is_no_meter_without_a_readable_counter() {
        let powercap = flagtune_testkit::folder(&[("intel-rapl:0/name", "package-0\n")]);
        assert!(EnergyMeter::start_in(powercap.path()).is_none());
    }
}
