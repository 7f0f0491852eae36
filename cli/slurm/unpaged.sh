#!/bin/bash
# Stands for srun, sbatch and salloc on the PATH of a command under `farpage slurm`. They copy the
# environment to other nodes, where the job's pager and its key are out of reach.

path=:$PATH:
while [[ $path == *":${0%/*}:"* ]]; do
    path=${path/":${0%/*}:"/:}
done
PATH=${path:1:-1}

# The shim takes itself and the job's ticket out, as it does for these three in any job.
unset FARPAGE_SERVERS FARPAGE_KEY_FILE
# A job that is submitted from here has other memory, and must not replace this one's files.
unset FARPAGE_LOCAL_MEMORY FARPAGE_STATS FARPAGE_RECORD
exec "${0##*/}" "$@"
