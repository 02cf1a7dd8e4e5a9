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
# would include the child that srun keeps to cancel its step. So srun sheds the mark, and is killed
# by the death of this shell instead.
setsid prlimit --locks=unlimited setpriv --pdeathsig KILL \
    "$FLAGTUNE_SRUN" --overlap --nodes="$SLURM_JOB_NUM_NODES" --nodelist="$FLAGTUNE_NODES" "$@"
exit
