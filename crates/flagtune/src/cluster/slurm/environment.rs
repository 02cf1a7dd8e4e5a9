//! The variables through which Slurm's commands take options.
//!
//! A user's profile sets some, and an enclosing job sets others. Those that say where a job runs
//! or who pays for it are left alone. Those that would change what flagtune asks for are dropped.

use std::env;
use std::process::Command;

/// Turns a step's environment into that of a job on the worker's own nodes, and starts the worker.
/// An `srun` or `mpirun` in a run command would otherwise inherit one task and the step's binding.
/// The arguments are the folder of our `srun`, the nodes, their number, any settings, and the
/// worker's command.
pub(super) const BECOME_WORKER: &str = r#"
step='CPU_BIND|MEM_BIND|STEP|NTASKS|NPROCS|PROCID|LOCALID|NODEID|GTIDS|TASK_PID|SRUN|LAUNCH|DISTRIBUTION|OVERLAP'
unset $(env | sed -nE "s/^((SLURM_($step)|PMIX?_)[A-Z0-9_]*)=.*/\1/p")
cpus="$SLURM_CPUS_ON_NODE(x$3)"
export FLAGTUNE_SRUN="$(command -v srun)" PATH="$1:$PATH" \
    SLURM_JOB_NODELIST="$2" SLURM_NODELIST="$2" SLURM_JOB_NUM_NODES="$3" SLURM_NNODES="$3" \
    SLURM_JOB_CPUS_PER_NODE="$cpus" SLURM_TASKS_PER_NODE="$cpus"
shift 3
exec env "$@""#;

/// These would redirect or label a step's streams, which carry a worker's messages and a run's
/// output.
const STREAMS: &[&str] = &[
    "SLURM_LABELIO",
    "SLURM_STDERRMODE",
    "SLURM_STDINMODE",
    "SLURM_STDOUTMODE",
    "SLURM_UNBUFFEREDIO",
    "SRUN_ERROR",
    "SRUN_INPUT",
    "SRUN_OUTPUT",
];

/// These would give a worker's step less than its node, or ask for what one task cannot have.
const RESOURCES: &[&str] = &[
    "SLURM_CPUS_PER_GPU",
    "SLURM_EXACT",
    "SLURM_EXCLUSIVE",
    "SLURM_GPUS",
    "SLURM_GPUS_PER_SOCKET",
    "SLURM_MEM_BIND",
    "SLURM_NTASKS_PER_GPU",
    "SLURM_NTASKS_PER_TRES",
    "SLURM_TIMELIMIT",
    "SLURM_TRES_PER_TASK",
    "SRUN_CPUS_PER_TASK",
];

/// These would start a run's steps outside the private copy, or take the command for a list of them.
const COMMAND: &[&str] = &["SLURM_REMOTE_CWD", "SLURM_SRUN_MULTI", "SLURM_WORKING_DIR"];

/// These describe one task of the user's program, so its runs get them back.
const PER_TASK: &[&str] =
    &["SLURM_CPUS_PER_TASK", "SLURM_GPUS_PER_TASK", "SLURM_GPU_BIND", "SLURM_TRES_BIND"];

/// These would repeat the job, wait for it, redirect its streams, or keep its secrets from it.
const BATCH: &[&str] =
    &["SBATCH_ARRAY_INX", "SBATCH_ERROR", "SBATCH_EXPORT", "SBATCH_INPUT", "SBATCH_WAIT"];

/// The variables that a worker's step must be started without.
pub(super) fn step_settings() -> impl Iterator<Item = &'static str> {
    [STREAMS, RESOURCES, COMMAND, PER_TASK].into_iter().flatten().copied()
}

/// Each `NAME=VALUE` that tells a worker's runs of their part of the enclosing job.
pub(super) fn settings_for_runs(nodes: usize) -> impl Iterator<Item = String> {
    let number = |name| env::var(name).ok()?.parse::<usize>().ok();
    let tasks = number("SLURM_NTASKS").zip(number("SLURM_JOB_NUM_NODES"));
    let tasks = tasks
        .map(|(tasks, all)| format!("SLURM_NTASKS={}", (tasks * nodes / all.max(1)).max(nodes)));
    let per_task =
        PER_TASK.iter().filter_map(|name| Some(format!("{name}={}", env::var(name).ok()?)));
    tasks.into_iter().chain(per_task)
}

/// An `sbatch` that submits one job, with this process's environment, and returns at once.
pub(super) fn sbatch() -> Command {
    let mut sbatch = Command::new("sbatch");
    for name in BATCH {
        sbatch.env_remove(name);
    }
    sbatch
}

/// An `squeue` without the user's own filters and formats.
pub(super) fn squeue() -> Command {
    let mut squeue = Command::new("squeue");
    for (name, _) in env::vars_os() {
        if name.as_encoded_bytes().starts_with(b"SQUEUE_") {
            squeue.env_remove(name);
        }
    }
    squeue
}
