//! Slurm, from `slurm-sandbox`.

use std::path::Path;
use std::process::Command;

use flagtune_testkit::installed;
use rustix::process::Signal;
use tempfile::TempDir;

use crate::support::{Project, Ran, eventually, stop};
use crate::{assert_whole, assert_workers_end, make_project, slow_study, worker_names, worker_on};

struct Slurm(TempDir);

impl Slurm {
    fn start(nodes: usize) -> Option<Self> {
        if !installed(&["slurmctld", "slurmd", "srun", "munged", "ss", "make"]) {
            return None;
        }
        let slurm = Self(TempDir::new().unwrap());
        slurm.sandbox(&["up", &slurm.folder(), &nodes.to_string()]).succeeds();
        Some(slurm)
    }

    fn folder(&self) -> String {
        self.0.path().display().to_string()
    }

    fn sandbox(&self, arguments: &[&str]) -> Ran {
        let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cluster/slurm-sandbox");
        Command::new("bash").arg(script).args(arguments).output().unwrap().into()
    }

    fn host(&self, project: Project) -> Project {
        project.with_variable("SLURM_CONF", &format!("{}/slurm.conf", self.folder()))
    }
}

impl Drop for Slurm {
    fn drop(&mut self) {
        self.sandbox(&["down", &self.folder()]);
    }
}

fn assert_no_job_is_left(project: &Project) {
    let jobs = || project.shell("squeue --noheader --states=PENDING,RUNNING").succeeds().stdout;
    eventually("the job to end", || jobs().is_empty());
}

#[test]
fn a_project_is_tuned_on_two_nodes_in_one_job_and_carries_on_locally() {
    let Some(slurm) = Slurm::start(2) else { return };
    let project = slurm.host(make_project("partition = 'main'\n"));
    let before = project.contents();
    let summary = project.tune("--slurm 2");
    assert_eq!(
        (&summary["outcome"], worker_names(&summary)),
        (&"improved".into(), vec!["n1", "n2"])
    );
    assert_eq!(project.contents(), before);
    assert_no_job_is_left(&project);
    assert_eq!(project.shell("scontrol --oneliner show jobs").stdout.lines().count(), 1);

    let more = project.tune("--trials 12");
    assert_eq!(more["workers"][0], serde_json::json!({ "name": "local", "trials": 2 }));

    project.shell("salloc --nodes=1 flagtune tune --slurm 2").exits(2).says("more than the 1 node");
    project
        .shell("sed -i s/main/absent/ flagtune.toml; flagtune tune --slurm 1")
        .exits(1)
        .says("Invalid partition");
}

#[test]
fn a_killed_worker_node_and_coordinator_lose_no_trial_and_leave_nothing() {
    let Some(slurm) = Slurm::start(3) else { return };
    let project = slurm.host(slow_study(120, ""));
    let tuner = project.spawn("exec flagtune tune --slurm 3");

    project.await_trials(6);
    let killed = worker_on(&project, "n1");
    project.shell(&format!("kill -9 {killed}")).succeeds();
    eventually("the worker to be replaced", || worker_on(&project, "n1") != killed);

    project.shell(&format!("kill -9 $(cat {}/slurmd-n2.pid)", slurm.folder())).succeeds();
    eventually("Slurm to notice", || {
        project.shell("sinfo --noheader --nodes=n2 --format=%T").stdout.contains("down")
    });
    project.await_trials(project.searched().len().min(110) as u64 + 3);

    stop(tuner, Signal::KILL).says("Going on without the worker on n1");
    let kept = project.searched();
    assert_no_job_is_left(&project);
    assert_workers_end(&project, &["n1", "n2", "n3"]);

    let total = kept.len() + 6;
    project.tune(&format!("--slurm 2 --trials {total}"));
    assert_whole(&project, &kept, total);
    assert_no_job_is_left(&project);
}

#[test]
fn ctrl_c_gives_up_the_nodes_or_the_place_in_the_queue() {
    let Some(slurm) = Slurm::start(1) else { return };
    let (running, queued) = (slurm.host(slow_study(900, "")), slurm.host(slow_study(900, "")));
    let first = running.spawn("exec flagtune tune --slurm 1");
    running.await_trials(2);
    let second = queued.spawn("exec flagtune tune --slurm 1");
    eventually("the job to be queued", || {
        !queued.shell("squeue --noheader --states=PENDING").stdout.is_empty()
    });

    stop(second, Signal::INT).exits(130);
    stop(first, Signal::INT).exits(130).says("Unfinished");
    assert_no_job_is_left(&running);
    assert_workers_end(&running, &["n1"]);
}

#[test]
fn a_batch_job_is_confirmed_before_its_time_limit() {
    let Some(slurm) = Slurm::start(2) else { return };
    let project = slurm.host(slow_study(100_000, "time = '1'\n"));
    let habits = "SBATCH_ARRAY_INX=1-2 SBATCH_ERROR=/dev/null SBATCH_INPUT=absent SBATCH_WAIT=1 \
                  SQUEUE_STATES=PENDING";
    project
        .shell(&format!("{habits} flagtune tune --slurm 2 --budget 1h --submit"))
        .succeeds()
        .says("Submitted job 1");
    assert_eq!(project.shell("squeue --noheader --format=%i").stdout, "1\n");
    project.await_trials(150);
    assert_no_job_is_left(&project);
    project
        .shell("scontrol show job 1; cat .flagtune/slurm-1.out")
        .says("JobState=COMPLETED")
        .says("will end by then");
    assert_eq!(project.shell("flagtune status --json").json()["outcome"], "improved");
}

#[test]
fn an_mpi_program_runs_across_its_workers_own_nodes_under_srun_and_mpirun() {
    let Some(slurm) = Slurm::start(4).filter(|_| installed(&["mpicc", "mpirun"])) else { return };
    let source = r#"#include <mpi.h>
        #include <stdio.h>
        int main(int argc, char **argv) {
            int rank, sum;
            MPI_Init(&argc, &argv);
            MPI_Comm_rank(MPI_COMM_WORLD, &rank);
            MPI_Reduce(&rank, &sum, 1, MPI_INT, MPI_SUM, 0, MPI_COMM_WORLD);
            if (rank == 0) printf("sum %d\ncost %d\n", sum, COST);
            return MPI_Finalize();
        }"#;
    // With quick heartbeats, the study would not wait for a second worker that starts slowly.
    let config = "sources = 'a.c'\ncompiler = 'mpicc'\nmetric = 'cost (.)'\nexclude = '*'\ntrials = 3\nrun = 'sh run.sh {exe}'\n\
         [[parameter]]\nname = 'cost'\nvalues = [9, 7, 3, 5]\nflag = '-DCOST={}'\n[cluster]\nnodes-per-trial = 2\n";
    let script = "srun -n 2 sh -c 'test -x $0 && echo $FLAGTUNE_NODES $SLURMD_NODENAME $0' $1 >> $OUTSIDE/ranks\n\
                  env | grep -e ^SLURM_CPU_BIND -e ^SLURM_NTASKS -e ^SLURM_STEP\n\
                  mpirun --allow-run-as-root --mca btl self,tcp --mca btl_tcp_if_include lo --mca oob_tcp_if_include lo \
                  --map-by node --bind-to none -np 2 $1 2> $OUTSIDE/mpirun";
    let project =
        slurm.host(Project::new(&[("a.c", source), ("flagtune.toml", config), ("run.sh", script)]));
    let summary = project.tune("--slurm 4");
    assert_eq!(
        (&summary["parameters"]["cost"], worker_names(&summary)),
        (&3.into(), vec!["n1", "n3"])
    );
    assert!(
        summary["checked"][0].as_str().unwrap().contains("(13 bytes)"),
        "inherited settings: {summary}"
    );

    let ranks = project.outside("ranks");
    let mut places: Vec<_> = ranks.lines().map(|line| line.rsplit_once(' ').unwrap()).collect();
    assert!(places.iter().all(|(_, exe)| Path::new(exe).starts_with(project.path(".flagtune"))));
    places.sort();
    places.dedup_by_key(|(place, _)| *place);
    assert_eq!(
        places.iter().map(|(place, _)| *place).collect::<Vec<_>>(),
        ["n1,n2 n1", "n1,n2 n2", "n3,n4 n3", "n3,n4 n4"]
    );
    assert_no_job_is_left(&project);
}

#[test]
fn a_step_that_hangs_ends_with_its_run() {
    let Some(slurm) = Slurm::start(1) else { return };
    let cases = "hang) srun sh -c 'echo $$ > $OUTSIDE/pid; exec sleep 600';;\n\
                 *) kill -0 $(cat $OUTSIDE/pid 2> /dev/null) 2> /dev/null && sleep 1; srun --exclusive -n $SLURM_NTASKS echo cost $1;;";
    let project = slurm.host(Project::with_modes(&["9", "hang", "5"], cases, "timeout = '4s'"));
    // The job outlives the study, so its end cannot be what ends the step.
    let script = "flagtune tune --slurm 1 && sleep 3 && ! kill -0 $(cat $OUTSIDE/pid)";
    // RHEL 8's setpriv lacks the option that would tie srun to its parent.
    project.shell("mkdir $OUTSIDE/bin && ln -s /bin/false $OUTSIDE/bin/setpriv").succeeds();
    project
        .shell(&format!("PATH=$OUTSIDE/bin:$PATH salloc --ntasks=1 sh -c '{script}'"))
        .succeeds()
        .says("mode = 5")
        .says("ran too long");
}

#[test]
fn an_arrays_last_task_knows_its_limit_and_inherited_settings_reach_no_step() {
    let Some(slurm) = Slurm::start(2) else { return };
    let cases = "1) srun -n 1 sh -c 'echo cost 1; exit 3';;\n\
                 *) env >> $OUTSIDE/variables; echo cost $1 | srun -n 1 cat;;";
    let project = slurm.host(Project::with_modes(&["9", "1", "5"], cases, ""));
    project.write(
        "task.sh",
        "#!/bin/sh
        [ $SLURM_JOB_ID = $SLURM_ARRAY_JOB_ID ] || exec sleep 600
        export SLURM_NTASKS_PER_GPU=2 SLURM_CPUS_PER_GPU=1 SLURM_GPUS=2 SLURM_GPU_BIND=closest
        export SLURM_WORKING_DIR=/ SRUN_INPUT=none SRUN_OUTPUT=none SRUN_ERROR=none
        export SQUEUE_STATES=PENDING SQUEUE_USERS=nobody
        flagtune tune --slurm 1 --budget 1h
        echo exit $?",
    );
    project.shell("sbatch --array=1-2 --time=9 --output=$OUTSIDE/task-%a task.sh").succeeds();
    eventually("the last task to end", || project.outside("task-2").contains("\nexit "));
    let log = project.shell("cat $OUTSIDE/task-2").says("exit 0");
    log.says("will end by then").says("mode = 5").says("status 3");

    // Slurm 22.05 itself ignores the three for srun's streams, which later versions read.
    let variables = project.outside("variables");
    for name in ["SRUN_INPUT", "SRUN_OUTPUT", "SRUN_ERROR", "SLURM_WORKING_DIR"] {
        assert!(!variables.contains(name), "{name}");
    }
    assert!(variables.contains("SLURM_GPU_BIND=closest"));
}
