#!/bin/sh
# Stands in for srun on a worker's PATH, so that a run command's steps stay on that worker's nodes
# and end with the run.
if [ -n "$FLAGTUNE_MOUNTED" ]; then
    echo 'this srun would start your own files, not the candidate: give flagtune --no-mount' >&2
    exit 1
fi
# The worker's own step holds the node, so none can have it to itself.
for word; do
    shift
    [ "$word" = --exclusive ] || set -- "$@" "$word"
done
# flagtune ends a run by killing everything that has its mark, which is the limit on locks. That
# would include the child that srun keeps to cancel its step, so srun sheds the mark.
unmarked() {
    setsid prlimit --locks=unlimited sh -c "$@"
}
# A watcher reads srun's id and then its status. If the pipe closes first, the run has been ended,
# and the watcher kills srun alone. `setpriv --pdeathsig` would do that too, but RHEL 8 lacks it.
exec 3>&1
{
    unmarked 'echo $$; exec "$@" >&3 3>&-' srun \
        "$FLAGTUNE_SRUN" --overlap --nodes="$SLURM_JOB_NUM_NODES" --nodelist="$FLAGTUNE_NODES" "$@"
    echo $?
} | unmarked 'read -r srun && read -r status && exit "$status"; kill -KILL "$srun"; exit 1'
