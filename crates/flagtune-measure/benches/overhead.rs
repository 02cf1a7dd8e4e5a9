//! What supervising costs the tuner, how exact its wall times are, and how fast it reads images.
//!
//! `cargo bench -p flagtune-measure [-- IMAGE...]`

use std::hint::black_box;
use std::path::Path;
use std::time::{Duration, Instant};
use std::{env, io, thread};

use flagtune_measure::{Image, Limits, Process, Supervisor, own_usage};

/// Works for the milliseconds given, and prints the nanoseconds that it took by its own clock.
const WORKLOAD: &str = r#"
    #include <stdio.h>
    #include <stdlib.h>
    #include <time.h>
    static long long now(void) {
        struct timespec t;
        clock_gettime(CLOCK_MONOTONIC, &t);
        return t.tv_sec * 1000000000LL + t.tv_nsec;
    }
    int main(int count, char **args) {
        long long start = now(), length = atoi(args[1]) * 1000000LL;
        while (now() - start < length) {}
        printf("%lld", now() - start);
    }
"#;

fn main() -> io::Result<()> {
    let folder = flagtune_testkit::folder(&[("work.c", WORKLOAD)]);
    let cores = thread::available_parallelism()?.get();
    let build = Process::shell("cc -O1 work.c -o work").cwd(folder.path());
    assert!(Supervisor::new(1)?.run(&build)?.succeeded());
    let build = Process::shell("cc -O2 work.c -o other$$").cwd(folder.path());
    let limits = Limits { memory: Some(1 << 30), ..Limits::default() };
    let work = Process::new(folder.path().join("work")).limits(limits);

    // A real tuner is not small, and `fork` would cost more the larger it is.
    let _ballast = black_box(vec![1u8; 100 << 20]);
    own_cpu(cores, &work)?;
    wall_error("idle", cores, 0, &work, &build)?;
    wall_error("every slot busy", cores, cores, &work, &build)?;
    for path in env::args().skip(1).filter(|arg| arg != "--bench") {
        read_image(path.as_ref())?;
    }
    Ok(())
}

/// Fills every core with processes whose length makes about 50 start each second.
fn own_cpu(cores: usize, work: &Process) -> io::Result<()> {
    const RUNS: usize = 250;
    let supervisor = Supervisor::new(cores)?;
    let work = work.clone().arg((20 * cores).to_string());
    let each = RUNS / cores;
    let (before, start) = (own_usage().0, Instant::now());
    thread::scope(|scope| {
        for _ in 0..cores {
            scope.spawn(|| {
                (0..each).for_each(|_| assert!(supervisor.run(&work).unwrap().succeeded()))
            });
        }
    });
    let (cpu, wall) = (own_usage().0 - before, start.elapsed());
    let runs = (each * cores) as u32;
    println!(
        "{:.0} processes a second: {:.2}% of one core, {:.0?} each",
        f64::from(runs) / wall.as_secs_f64(),
        100.0 * cpu.div_duration_f64(wall),
        cpu / runs,
    );
    Ok(())
}

/// Compares measured wall times with the workload's own, beside `builders` threads of builds.
fn wall_error(
    name: &str,
    cores: usize,
    builders: usize,
    work: &Process,
    build: &Process,
) -> io::Result<()> {
    let supervisor = Supervisor::new(cores)?;
    let work = Process { foreground: true, ..work.clone().arg("10") };
    let excess = |_| {
        let finished = supervisor.run(&work).unwrap();
        let own = String::from_utf8_lossy(&finished.stdout).parse().unwrap();
        finished.wall - Duration::from_nanos(own)
    };
    let mut excesses: Vec<_> = thread::scope(|scope| {
        for _ in 0..builders {
            scope.spawn(|| {
                while !supervisor.is_cancelled() {
                    supervisor.run(build).unwrap();
                }
            });
        }
        let excesses = (0..300).map(excess).collect();
        supervisor.cancel();
        excesses
    });
    excesses.sort();
    let [median, high, highest] =
        [50, 90, 99].map(|percent| excesses[excesses.len() * percent / 100]);
    println!(
        "{name}: wall time exceeds that of main, for exec and exit, by {median:.0?} \
         (90th percentile {high:.0?}, 99th {highest:.0?})"
    );
    Ok(())
}

fn read_image(path: &Path) -> io::Result<()> {
    // Once to bring the file into memory.
    Image::read(path)?;
    let start = Instant::now();
    let Image { flash, fused_multiply_adds, .. } = Image::read(path)?;
    let (megabytes, time) = (flash as f64 / 1e6, start.elapsed());
    println!(
        "{}: {megabytes:.1} MB, {fused_multiply_adds} fused, read in {time:.1?}",
        path.display()
    );
    Ok(())
}
