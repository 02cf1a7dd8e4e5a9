//! The data caches of some CPUs, as the kernel describes them.

use std::collections::BTreeMap;
use std::path::Path;

use crate::machine::read;

/// All the caches of one level that some CPUs use.
#[derive(Debug, PartialEq)]
pub(super) struct Level {
    pub level: u8,
    pub bytes: u64,
}

/// The bytes in each level of one core's data cache, smallest first; empty where the kernel does not say.
pub fn cache_sizes() -> Vec<u64> {
    levels(&[0]).into_iter().map(|level| level.bytes).collect()
}

/// Smallest first; empty where the kernel does not say.
pub(super) fn levels(cpus: &[usize]) -> Vec<Level> {
    levels_in(Path::new("/sys/devices/system/cpu"), cpus)
}

fn levels_in(folder: &Path, cpus: &[usize]) -> Vec<Level> {
    // A cache is known by the CPUs that share it.
    let mut caches = BTreeMap::<u8, BTreeMap<String, u64>>::new();
    for cpu in cpus {
        let indices = (0..).map(|index| folder.join(format!("cpu{cpu}/cache/index{index}")));
        for cache in indices.take_while(|cache| cache.exists()) {
            let fact = |name| read(cache.join(name)).trim().to_owned();
            if let (Ok(level), Some(Ok(kibibytes @ 1..))) =
                (fact("level").parse(), fact("size").strip_suffix('K').map(str::parse::<u64>))
                && fact("type") != "Instruction"
            {
                caches.entry(level).or_default().insert(fact("shared_cpu_list"), kibibytes << 10);
            }
        }
    }
    caches.into_iter().map(|(level, sizes)| Level { level, bytes: sizes.values().sum() }).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shared_cache_counts_once_and_an_instruction_cache_never() {
        let mut files = Vec::new();
        for cpu in ["0", "1"] {
            let caches = [
                ["1", "Data", "32K", cpu],
                ["1", "Instruction", "64K", cpu],
                ["2", "Unified", "1024K", "0-1"],
            ];
            for (index, facts) in caches.into_iter().enumerate() {
                let names = ["level", "type", "size", "shared_cpu_list"];
                let paths = names.map(|name| format!("cpu{cpu}/cache/index{index}/{name}"));
                files.extend(paths.into_iter().zip(facts));
            }
        }
        let files: Vec<_> = files.iter().map(|(path, text)| (path.as_str(), *text)).collect();
        let found = levels_in(flagtune_testkit::folder(&files).path(), &[0, 1]);
        assert_eq!(
            found,
            [Level { level: 1, bytes: 64 << 10 }, Level { level: 2, bytes: 1 << 20 }]
        );
    }
}
