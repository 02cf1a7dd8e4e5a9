//! Whether a loop's arithmetic or its traffic is the limit on a machine.

use std::fmt;

use serde::Serialize;

/// What the analysis needs to know of a machine.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Machine {
    /// Peak flop/s over peak bytes/s.
    pub balance: f64,
    /// The size of the last cache level.
    pub cache_bytes: u64,
}

impl Machine {
    /// The machine with these peaks.
    pub fn new(flops_per_second: f64, bytes_per_second: f64, cache_bytes: u64) -> Self {
        Self { balance: flops_per_second / bytes_per_second, cache_bytes }
    }
}

/// The work of one iteration.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Counts {
    /// Floating-point additions, subtractions, multiplications, divisions and square roots.
    pub flops: u64,
    /// Bytes loaded.
    pub bytes_read: u64,
    /// Bytes stored.
    pub bytes_written: u64,
    /// Whether any of those bytes are floating-point data.
    pub moves_floats: bool,
}

impl Counts {
    /// Bytes loaded and stored.
    pub fn bytes(&self) -> u64 {
        self.bytes_read.saturating_add(self.bytes_written)
    }

    /// Flops for each byte, unless no bytes move.
    pub fn intensity(&self) -> Option<f64> {
        (self.bytes() > 0).then(|| self.flops as f64 / self.bytes() as f64)
    }

    /// What limits this work on `machine`.
    pub fn bound(&self, machine: &Machine) -> Bound {
        if self.flops == 0 && !self.moves_floats {
            Bound::Integer
        } else if self.intensity().is_some_and(|intensity| intensity < machine.balance) {
            Bound::Memory
        } else {
            Bound::Compute
        }
    }

    pub(crate) fn add(&mut self, other: Self, times: u64) {
        let add =
            |total: &mut u64, each: u64| *total = total.saturating_add(each.saturating_mul(times));
        add(&mut self.flops, other.flops);
        add(&mut self.bytes_read, other.bytes_read);
        add(&mut self.bytes_written, other.bytes_written);
        self.moves_floats |= other.moves_floats;
    }
}

/// What limits a loop.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Bound {
    /// Its intensity is below the machine's balance.
    Memory,
    /// Its intensity is at or above the machine's balance.
    Compute,
    /// It has no floating-point work, so a roofline does not describe it.
    Integer,
}

impl fmt::Display for Bound {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Memory => "memory",
            Self::Compute => "compute",
            Self::Integer => "integer",
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_particle_loops_of_the_cptf_paper_are_memory_bound_on_its_machine() {
        let machine = Machine::new(166.4e9, 170.6e9, 20 << 20);
        assert!((machine.balance - 0.975).abs() < 5e-4);
        for (flops, reads, writes, intensity) in [(7, 8, 3, 0.079545), (39, 24, 18, 0.116071)] {
            let counts = Counts {
                flops,
                bytes_read: 8 * reads,
                bytes_written: 8 * writes,
                moves_floats: true,
            };
            assert!((counts.intensity().unwrap() - intensity).abs() < 5e-7);
            assert_eq!(counts.bound(&machine), Bound::Memory);
        }
    }
}
