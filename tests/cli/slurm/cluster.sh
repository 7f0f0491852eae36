# shellcheck shell=bash
# A private Slurm cluster in the test's directory, with its own munged. Source harness.sh first.
#
# The nodes are n1, n2 and n3, at 127.0.0.1 to 127.0.0.3. Their names do not resolve.

PATH=$PATH:/usr/sbin
unset "${!SLURM_@}" "${!SLURMD_@}" "${!SBATCH_@}" "${!SALLOC_@}" "${!SRUN_@}"

# Prints ports that are free now, from below the range that the kernel hands out.
free_ports() {
    local taken
    taken=$(ss --no-header --tcp --all --numeric | awk '{ sub(/.*:/, "", $4); print $4 }')
    seq 20000 29999 | grep -vxFf <(echo "$taken") | shuf --head-count "$1"
}

# usage: write_configuration [LINE]...
write_configuration() {
    local ports number
    need ss
    mapfile -t ports < <(free_ports 4)
    export SLURM_CONF=$PWD/cluster/slurm.conf
    mkdir -p cluster
    cat >"$SLURM_CONF" <<END
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort=${ports[0]}
SlurmUser=$(id -un)
SlurmdUser=$(id -un)
AuthInfo=socket=$PWD/cluster/munge.socket
StateSaveLocation=$PWD/cluster/state
SlurmdSpoolDir=$PWD/cluster/%n
SlurmctldPidFile=$PWD/cluster/slurmctld.pid
SlurmdPidFile=$PWD/cluster/%n.pid
SlurmctldLogFile=$PWD/cluster/slurmctld.log
SlurmdLogFile=$PWD/cluster/%n.log
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
DefMemPerCPU=200
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0
MessageTimeout=60
KillWait=120
PartitionName=all Nodes=ALL Default=YES
END
    for number in 1 2 3; do
        echo "NodeName=n$number NodeHostname=host$number NodeAddr=127.0.0.$number" \
            "Port=${ports[number]} CPUs=4 RealMemory=16000"
    done >>"$SLURM_CONF"
    printf '%s\n' "$@" >>"$SLURM_CONF"
    # No cgroup is used, but slurmd would not start where it finds none mounted, as in a chroot.
    echo CgroupPlugin=cgroup/v1 >cluster/cgroup.conf
}

nodes_are_idle() {
    [[ $(sinfo --noheader --format '%D %t') == '3 idle' ]]
}

queue_is_empty() {
    local jobs
    jobs=$(squeue --noheader) && [[ ! $jobs ]]
}

# usage: processes_like PGREP_ARGUMENT...
# Only those of this cluster: other tests run beside this one.
processes_like() {
    local pid
    for pid in $(pgrep "$@"); do
        ! grep -qszxF "SLURM_CONF=$SLURM_CONF" "/proc/$pid/environ" || echo "$pid"
    done
}

# Steps would outlive their slurmd.
stop_cluster() {
    local status=$?
    exec 3>&2 2>/dev/null
    ((status == 0)) || tail ./*.out err cluster/slurmctld.log >&3 || true
    mapfile -t -O ${#started_pids[@]} started_pids < <(processes_like .)
    clean_up
}

# usage: start_cluster [LINE]...
# LAST_NODE_HOST may be the start of a command that runs n3's daemon.
LAST_NODE_HOST=()
start_cluster() {
    local tool
    for tool in munged mungekey slurmctld slurmd sbatch; do need $tool; done
    write_configuration "$@"
    mkdir cluster/{state,n1,n2,n3}
    mungekey --create --keyfile "$PWD/cluster/munge.key"
    # munged wants every user to be able to reach its socket.
    chmod 711 . cluster
    munged --foreground --key-file "$PWD/cluster/munge.key" --socket "$PWD/cluster/munge.socket" \
        --pid-file "$PWD/cluster/munge.pid" --seed-file "$PWD/cluster/munge.seed" \
        &>cluster/munged.log &
    end_with_test $!
    await munged test -S cluster/munge.socket
    slurmctld -D &>/dev/null &
    end_with_test $!
    await slurmctld grep -qs 'Running as primary' cluster/slurmctld.log
    slurmd -D -N n1 &>/dev/null &
    end_with_test $!
    slurmd -D -N n2 &>/dev/null &
    end_with_test $!
    "${LAST_NODE_HOST[@]}" slurmd -D -N n3 &>/dev/null &
    end_with_test $!
    trap stop_cluster EXIT
    await "the nodes" nodes_are_idle
}
