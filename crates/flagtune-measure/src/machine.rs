//! Facts about this machine and this process.

use std::path::Path;
use std::str::FromStr;
use std::time::Duration;
use std::{env, fs};

use memmap2::{Advice, MmapMut};
use rustix::process::RawPid;
use rustix::time::{ClockId, clock_gettime};

/// The CPU's name. On Arm, where the kernel gives none, its implementer and part numbers.
pub fn cpu_model() -> String {
    model_in(&read("/proc/cpuinfo")).unwrap_or_else(|| env::consts::ARCH.to_owned())
}

/// The bytes of memory that this process may use: the machine's, or its cgroup's limit.
pub fn total_memory() -> u64 {
    let machine = kibibytes(&read("/proc/meminfo"), "MemTotal");
    let limit = cgroup_limit(&read("/proc/self/cgroup"), Path::new("/sys/fs/cgroup"));
    machine.into_iter().chain(limit).min().unwrap_or(u64::MAX)
}

/// This process's own CPU time and peak resident bytes, without its children's.
pub fn own_usage() -> (Duration, u64) {
    let cpu = clock_gettime(ClockId::ProcessCPUTime).try_into().unwrap_or_default();
    (cpu, kibibytes(&read("/proc/self/status"), "VmHWM").unwrap_or(0))
}

/// The major and minor version of the C library, if that is glibc.
pub fn glibc_version() -> Option<(u32, u32)> {
    #[cfg(target_env = "gnu")]
    // SAFETY: it returns a string that lasts as long as the process.
    let version =
        unsafe { std::ffi::CStr::from_ptr(libc::gnu_get_libc_version()) }.to_str().ok()?;
    #[cfg(not(target_env = "gnu"))]
    let version = "";
    let mut numbers = version.split('.').map(|number| number.parse().ok());
    numbers.next()?.zip(numbers.next()?)
}

/// When the kernel gives transparent huge pages: `always`, `madvise` or `never`.
pub fn huge_page_mode() -> Option<String> {
    let modes = read("/sys/kernel/mm/transparent_hugepage/enabled");
    Some(modes.split_once('[')?.1.split_once(']')?.0.into())
}

/// What it costs to touch a new page and to give it back. That is several times more in a virtual machine.
pub fn page_fault_time() -> Duration {
    const PAGES: u32 = 1000;
    let (page, started) = (rustix::param::page_size(), thread_time());
    let Ok(mut memory) = MmapMut::map_anon(PAGES as usize * page) else { return Duration::ZERO };
    // A kernel without huge pages refuses this, and needs no telling.
    let _ = memory.advise(Advice::NoHugePage);
    memory.iter_mut().step_by(page).for_each(|byte| *byte = 1);
    drop(std::hint::black_box(memory));
    (thread_time() - started) / PAGES
}

/// The CPU time of the calling thread.
pub(crate) fn thread_time() -> Duration {
    clock_gettime(ClockId::ThreadCPUTime).try_into().unwrap_or_default()
}

/// What the kernel says of a process or thread; empty if it is gone.
pub(crate) fn status(pid: RawPid) -> String {
    read(format!("/proc/{pid}/status"))
}

/// A field of a `stat` file, counted from the one after the name, which may hold anything.
pub(crate) fn stat_field<T: FromStr>(stat: &str, index: usize) -> Option<T> {
    stat.rsplit_once(") ")?.1.split(' ').nth(index)?.parse().ok()
}

/// The text of a file that the kernel provides; empty if it does not.
pub(crate) fn read(path: impl AsRef<Path>) -> String {
    String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned()
}

/// The value on the first line of the form `name: value`.
pub(crate) fn field<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    let mut fields = text.lines().filter_map(|line| line.split_once(':'));
    fields.find(|(key, _)| key.trim_end() == name).map(|(_, value)| value.trim())
}

/// The bytes in a field of the form `name: 123 kB`.
pub(crate) fn kibibytes(text: &str, name: &str) -> Option<u64> {
    Some(field(text, name)?.strip_suffix(" kB")?.parse::<u64>().ok()? << 10)
}

fn model_in(cpuinfo: &str) -> Option<String> {
    let named = ["model name", "cpu", "uarch"].iter().find_map(|name| field(cpuinfo, name));
    named.map(str::to_owned).or_else(|| {
        let (maker, part) = (field(cpuinfo, "CPU implementer")?, field(cpuinfo, "CPU part")?);
        Some(format!("Arm implementer {maker} part {part}"))
    })
}

/// The lowest limit on the process's cgroup or any above it, in either version of the hierarchy.
fn cgroup_limit(memberships: &str, mount: &Path) -> Option<u64> {
    let limit = |line: &str| {
        let (controllers, group) = line.split_once(':')?.1.split_once(':')?;
        let (root, file) = match controllers {
            "" => (mount.to_owned(), "memory.max"),
            "memory" => (mount.join("memory"), "memory.limit_in_bytes"),
            _ => return None,
        };
        let groups = Path::new(group.trim_start_matches('/')).ancestors();
        groups.filter_map(|group| read(root.join(group).join(file)).trim().parse().ok()).min()
    };
    memberships.lines().filter_map(limit).min()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_model_is_found_on_x86_and_on_arm() {
        let x86 = "cpu family\t: 25\nmodel\t\t: 1\nmodel name\t: AMD EPYC\n";
        assert_eq!(model_in(x86).unwrap(), "AMD EPYC");
        let arm = "processor\t: 0\nCPU implementer\t: 0x41\nCPU part\t: 0xd0c\n";
        assert_eq!(model_in(arm).unwrap(), "Arm implementer 0x41 part 0xd0c");
    }

    #[test]
    fn the_tightest_enclosing_cgroup_sets_the_limit() {
        let mount = flagtune_testkit::folder(&[
            ("job/memory.max", "1000\n"),
            ("job/step/memory.max", "max\n"),
            ("memory/memory.limit_in_bytes", "2000\n"),
        ]);
        assert_eq!(cgroup_limit("0::/job/step\n", mount.path()), Some(1000));
        assert_eq!(cgroup_limit("4:memory:/hidden\n1:cpu:/job\n", mount.path()), Some(2000));
        assert_eq!(cgroup_limit("0::/\n", mount.path()), None);
    }
}
