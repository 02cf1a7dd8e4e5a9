//! Slurm: one allocation for the study, and one long-lived step for each worker.
//!
//! A job for each trial would cost seconds and flood the site's scheduler. Nothing here polls it.

mod environment;

use std::io::{BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc;
use std::time::{Duration, Instant};
use std::{env, fs, io, thread};

use rustix::process::{Pid, Signal, kill_process};

use self::environment::{BECOME_WORKER, settings_for_runs};
use super::{Launch, NODES_VARIABLE, has_exited_by, program, tether};
use crate::config::concealed_words;
use crate::config::{Cluster, Config};
use crate::error::{Error, Result, refuse};
use crate::own_file::{self, Readers};
use crate::store::{Lock, Store};
use crate::units::{count, shell_words};

/// Called again and again while the job is queued, with anything new that Slurm has said. It waits
/// a moment, and fails to give up.
pub(crate) type Wait<'a> = &'a mut dyn FnMut(Option<&str>) -> Result<()>;

/// Runs inside the allocation, which lasts until its stdin closes: also if flagtune is killed.
const HOLD: &str = r#"echo "@flagtune $SLURM_JOB_ID $SLURM_JOB_NODELIST"; exec cat > /dev/null"#;

/// Time for the job to start and end, beyond the budget.
const SPARE_MINUTES: u64 = 5;

pub(crate) struct Allocation {
    job: String,
    nodes: Vec<String>,
    /// `None` for a job that flagtune was started in, and that is not its to end.
    _holder: Option<Holder>,
}

/// A `salloc` of ours.
struct Holder(Child);

impl Allocation {
    /// `wanted` nodes of the job that this process is in, or else of a new one.
    pub fn obtain(wanted: usize, config: &Config, wait: Wait) -> Result<Self> {
        let (job, list, holder) = match (env::var("SLURM_JOB_ID"), env::var("SLURM_JOB_NODELIST")) {
            (Ok(job), Ok(list)) => (job, list, None),
            _ => allocate(wanted, config, wait)
                .map(|(job, list, holder)| (job, list, Some(holder)))?,
        };
        let names = ask(Command::new("scontrol").args(["show", "hostnames", &list]))?;
        let nodes: Vec<String> = names.lines().take(wanted).map(String::from).collect();
        if nodes.len() < wanted {
            refuse!(
                "--slurm {wanted} is more than the {} of job {job}",
                count(nodes.len(), "node")
            );
        }
        Ok(Self { job, nodes, _holder: holder })
    }

    /// `None` if the job has no limit.
    pub fn time_left(&self) -> Result<Option<Duration>> {
        let jobs = ask(environment::squeue().args(["--format=%A %L", "--jobs", &self.job]))?;
        // An array shares its id with its last task, so the other tasks may be listed too.
        let left = jobs.lines().find_map(|line| line.strip_prefix(&self.job)?.strip_prefix(' '));
        let unlisted =
            || Error::Failed(format!("squeue does not list job {}: has it ended?", self.job));
        left.map(parse_time).ok_or_else(unlisted)
    }

    pub fn launches(
        &self,
        worker: &[String],
        cluster: &Cluster,
        study: &Path,
    ) -> Result<Vec<Launch>> {
        let shims = study.join("slurm-bin");
        write_srun(&shims).map_err(Error::io(format!("cannot write to {}", shims.display())))?;
        let launches = self.nodes.chunks(cluster.nodes_per_trial()).map(|group| {
            let (name, nodes) = (group[0].clone(), group.join(","));
            let step = [
                &format!("--jobid={}", self.job),
                &format!("--nodelist={name}"),
                "--nodes=1",
                "--ntasks=1",
                "--ntasks-per-node=1",
                "--job-name=flagtune-worker",
                // A step has all of its node's cores. They are unbound, and shared with the steps that
                // its runs start.
                "--overlap",
                "--cpu-bind=none",
                "--mpi=none",
                "--export=ALL",
                // A node that has died must not be waited for.
                "--immediate=60",
                "sh",
                "-c",
                BECOME_WORKER,
                "flagtune-worker",
                &shims.to_string_lossy(),
                &nodes,
                &group.len().to_string(),
            ];
            let unset =
                environment::step_settings().flat_map(|name| ["-u", name]).map(String::from);
            let srun = [format!("{NODES_VARIABLE}={nodes}"), "srun".into()];
            let arguments = unset
                .chain(srun)
                .chain(step.map(String::from))
                .chain(settings_for_runs(group.len()))
                .chain(worker.to_vec())
                .collect();
            Launch { name, program: "env", arguments }
        });
        Ok(launches.collect())
    }
}

impl Drop for Holder {
    fn drop(&mut self) {
        drop(self.0.stdin.take());
        // A job that is still queued has no command to see that.
        if !has_exited_by(&mut self.0, Instant::now() + Duration::from_secs(1)) {
            let _ = kill_process(Pid::from_child(&self.0), Signal::TERM);
            let _ = self.0.wait();
        }
    }
}

/// Queues `flagtune ARGUMENTS` as a batch job with the nodes that `config` asks for, and gives the
/// job's id. It gets this process's standard input, if that is a file, and its output goes to
/// `slurm-ID.out` in the study's folder.
pub fn submit(config: &Config, arguments: &[String]) -> Result<String> {
    let Some(nodes) = config.options.slurm else { refuse!("--submit needs --slurm NODES") };
    let input = config.clone().with_own_stdin()?.stdin_file()?;
    // The study is there from now on, for `status` to show.
    let study =
        Store::create(&Lock::take(&config.study_folder(), &config.root)?)?.folder().to_owned();
    let literally = |path: &Path| path.to_string_lossy().replace('%', "%%");
    let log = format!("--output={}/slurm-%j.out", literally(&study));
    // Slurm keeps the script and shows it to others, so secrets go in the job's environment.
    let (arguments, secrets) = concealed_words(arguments);
    let script =
        format!("--wrap=exec {}", shell_words([program(config)?].iter().chain(&arguments)));
    let mut sbatch = environment::sbatch();
    // A second submission for the same study waits for the first, instead of finding it locked.
    let name = format!("--job-name=flagtune-{}", &blake3::hash(log.as_bytes()).to_hex()[..8]);
    sbatch
        .current_dir(&config.root)
        .envs(secrets)
        // A job's id comes round again, and a file of that name must not be emptied.
        .args(["--parsable", &log, "--open-mode=append"])
        .args(input.map(|file| format!("--input={}", literally(&file))))
        .args(request(nodes, config))
        .args([name, "--dependency=singleton".into(), script]);
    // The id may be followed by the cluster's name.
    Ok(ask(&mut sbatch)?.trim().split(';').next().unwrap_or_default().into())
}

/// What `salloc` and `sbatch` are asked for. The user's own arguments come last, and so win.
fn request(nodes: usize, config: &Config) -> Vec<String> {
    let cluster = &config.cluster;
    let minutes = config.options.budget.map(|budget| budget.0.as_secs() * 11 / 600 + SPARE_MINUTES);
    let time = cluster.time.clone().or(minutes.map(|minutes| minutes.to_string()));
    let named = [
        ("partition", cluster.partition.clone()),
        ("account", cluster.account.clone()),
        ("time", time),
    ];
    // A neighbour would spoil the timings, and without --no-kill one dead node would end the job.
    let always = [&format!("--nodes={nodes}"), "--exclusive", "--no-kill", "--job-name=flagtune"];
    let named = named.into_iter().filter_map(|(name, value)| Some(format!("--{name}={}", value?)));
    always.map(String::from).into_iter().chain(named).chain(cluster.arguments.clone()).collect()
}

/// The new job's id and node list.
fn allocate(nodes: usize, config: &Config, wait: Wait) -> Result<(String, String, Holder)> {
    let (said, says) = io::pipe().map_err(Error::io("cannot run salloc"))?;
    let salloc = tether(&mut Command::new("salloc"))
        .args(request(nodes, config))
        .args(["sh", "-c", HOLD])
        .stdin(Stdio::piped())
        .stdout(says.try_clone().map_err(Error::io("cannot run salloc"))?)
        .stderr(says)
        .spawn();
    let holder = Holder(salloc.map_err(|error| unavailable("salloc", error))?);
    let (sender, lines) = mpsc::channel();
    // It reads to the end even when nobody listens, since a closed pipe would kill salloc.
    thread::spawn(move || {
        BufReader::new(said)
            .lines()
            .map_while(io::Result::ok)
            .for_each(|line| drop(sender.send(line)))
    });

    let mut last_words = String::new();
    loop {
        match lines.try_recv() {
            Ok(line) => match line.strip_prefix("@flagtune ").and_then(|rest| rest.split_once(' '))
            {
                Some((job, list)) => return Ok((job.into(), list.into(), holder)),
                None => {
                    wait(Some(&line))?;
                    last_words = line;
                }
            },
            Err(mpsc::TryRecvError::Empty) => wait(None)?,
            Err(mpsc::TryRecvError::Disconnected) => {
                return Err(Error::Failed(format!("Slurm gave no allocation: {last_words}")));
            }
        }
    }
}

fn write_srun(folder: &Path) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    own_file::replace(&folder.join("srun"), include_bytes!("srun.sh"), Readers::User)?;
    fs::set_permissions(folder.join("srun"), fs::Permissions::from_mode(0o700))
}

/// The stdout of one of Slurm's commands.
fn ask(command: &mut Command) -> Result<String> {
    let name = command.get_program().to_string_lossy().into_owned();
    let output =
        command.stdin(Stdio::null()).output().map_err(|error| unavailable(&name, error))?;
    if !output.status.success() {
        return Err(Error::Failed(format!(
            "{name} failed: {}",
            String::from_utf8_lossy(&output.stderr).trim()
        )));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

fn unavailable(program: &str, error: io::Error) -> Error {
    Error::Usage(format!("--slurm needs Slurm's {program}, which cannot be run here: {error}"))
}

/// `[days-][hours:]minutes:seconds`, as `squeue` prints it; `None` for words such as `UNLIMITED`.
fn parse_time(text: &str) -> Option<Duration> {
    let (days, clock) = text.split_once('-').unwrap_or(("0", text));
    let seconds = clock
        .split(':')
        .try_fold(0, |total: u64, part| Some(total * 60 + part.parse::<u64>().ok()?))?;
    Some(Duration::from_secs(days.parse::<u64>().ok()? * 86_400 + seconds))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn time_left_is_read_in_each_of_squeues_forms() {
        let seconds = ["0:59", "1:02:03", "2-00:00:01", "UNLIMITED", "NOT_SET", "INVALID", ""]
            .map(|text| parse_time(text).map(|time| time.as_secs()));
        assert_eq!(seconds, [Some(59), Some(3723), Some(172_801), None, None, None, None]);
    }
}
