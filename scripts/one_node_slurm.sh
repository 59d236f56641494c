#!/usr/bin/env bash
# Run a command beside a private one-node Slurm cluster that listens only on loopback, then stop the cluster.
#   scripts/one_node_slurm.sh COMMAND...
# Needs root, and Debian's slurmctld, slurmd, slurm-client, munge and iproute2.
set -euo pipefail

if [ -z "${ONE_NODE_SLURM:-}" ]; then
    ONE_NODE_SLURM=1 exec unshare --net bash "$0" "$@"
fi
ip link set lo up
ip address add 127.0.0.2/8 dev lo # with 127.0.0.1 alone, Slurm resolves no address at all

home=$(mktemp -d)
host=$(hostname -s)
daemons=()
stop() {
    scancel --full --signal=KILL --user="$(id -un)" 2>/dev/null || true
    kill "${daemons[@]}" 2>/dev/null || true
    wait
    rm -rf "$home"
}
trap stop EXIT
mkdir "$home/state" "$home/spool"
export SLURM_CONF=$home/slurm.conf
cat >"$SLURM_CONF" <<CONF
ClusterName=test
SlurmctldHost=$host(127.0.0.1)
SlurmUser=root
StateSaveLocation=$home/state
SlurmdSpoolDir=$home/spool
SlurmctldPidFile=$home/slurmctld.pid
SlurmdPidFile=$home/slurmd.pid
AuthType=auth/munge
AuthInfo=socket=$home/munge.sock,cred_expire=10
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
ReturnToService=2
KillWait=1
SchedulerParameters=sched_interval=1,batch_sched_delay=0
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
NodeName=$host NodeAddr=127.0.0.1 CPUs=4 RealMemory=4000
PartitionName=main Nodes=ALL Default=YES State=UP
CONF

start() {
    "$@" >>"$home/log" 2>&1 &
    daemons+=($!)
}
await() {
    for _ in $(seq 300); do
        "$@" && return
        sleep 0.2
    done
    cat "$home/log" >&2
    exit 1
}
is_idle() { [ "$(sinfo --noheader --format=%t 2>/dev/null)" = idle ]; }

mungekey --create --keyfile="$home/key"
start munged --foreground --force --key-file="$home/key" --socket="$home/munge.sock" \
    --pid-file="$home/munged.pid" --seed-file="$home/munged.seed"
await test -S "$home/munge.sock"
start slurmctld -D
start slurmd -D
await is_idle
"$@"
