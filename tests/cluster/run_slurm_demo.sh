#!/usr/bin/env bash
# Runs the demo through a one-node SLURM that has no network, and compares its results with a local run's.
# Usage, as root: run_slurm_demo.sh [CONFIG [REFERENCE]]. See docs/clusters.md.
source "$(dirname "$0")/common.sh"

require "Run: apt-get install slurmctld slurmd slurm-client munge iproute2" slurmctld slurmd sbatch munged ip
((EUID == 0)) || { echo "slurmd and the namespaces around it need root." >&2 && exit 1; }

start_cluster() {
    local cluster=$scratch/cluster
    mkdir "$cluster" "$cluster/state" "$cluster/spool"
    chmod 755 "$scratch" # munged wants a way to its socket for everyone
    ip link set lo up
    ip address add 127.0.0.2/8 dev lo # with 127.0.0.1 alone, SLURM's address lookups fail
    hostname localhost

    mount --bind "$cluster" /etc/slurm # seen only here; the plugin hides SLURM_CONF from srun
    unset SLURM_CONF
    cat >"$cluster/slurm.conf" <<CONF
ClusterName=demo
SlurmctldHost=localhost
SlurmUser=root
AuthInfo=socket=$cluster/munge.socket
StateSaveLocation=$cluster/state
SlurmdSpoolDir=$cluster/spool
SlurmctldPidFile=$cluster/slurmctld.pid
SlurmdPidFile=$cluster/slurmd.pid
SlurmctldLogFile=$cluster/slurmctld.log
SlurmdLogFile=$cluster/slurmd.log
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
# A job over its memory is killed, as on a real cluster.
JobAcctGatherType=jobacct_gather/linux
JobAcctGatherParams=OverMemoryKill
JobAcctGatherFrequency=2
PropagatePrioProcess=1
SlurmdParameters=config_overrides
NodeName=localhost CPUs=2 RealMemory=8000
PartitionName=demo Nodes=localhost Default=YES
CONF
    mungekey --create --keyfile "$cluster/munge.key"
    munged --key-file "$cluster/munge.key" --socket "$cluster/munge.socket" \
        --pid-file "$cluster/munged.pid" --log-file "$cluster/munged.log" --seed-file "$cluster/munged.seed"
    slurmctld
    slurmd
    for _ in {1..30}; do
        [[ $(sinfo --noheader --format %T) == idle ]] && return
        sleep 1
    done
    tail "$cluster"/*.log >&2
    return 1
}

run_on_cluster() {
    start_cluster
    # This cluster keeps no accounts, so squeue stands in for sacct.
    run_in slurm --profile slurm --cores 1 --slurm-status-command squeue --slurm-no-account \
        --slurm-init-seconds-before-status-checks 2 --seconds-between-status-checks 2
}

# The one job that needs the network, as the submitting host would run it.
name=$("$python" -c 'import sys, yaml; print(yaml.safe_load(sys.stdin)["name"])' <"$config")
run_in slurm "results/$name/work/weights/of-run.json" --profile local

# The namespaces hold only loopback, and every daemon in them ends with their first process.
export -f start_cluster run_on_cluster run_in
export scratch config python
unshare --net --uts --mount --pid --mount-proc --kill-child bash -euo pipefail -c run_on_cluster
compare_with_local_run slurm
