#!/usr/bin/env bash
# Run a command beside a private one-node Slurm cluster that listens only on loopback, then stop the cluster.
#   scripts/one_node_slurm.sh COMMAND...
# The partitions are main, gpu (which refuses jobs that ask for none of its two make-believe GPUs), and urgent, whose
# jobs preempt those of three others: requeued, cancelled, and graceful (cancelled after a grace time).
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
KillWait=5
SchedulerParameters=sched_interval=1,batch_sched_delay=0
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
JobRequeue=0
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
GresTypes=gpu
JobSubmitPlugins=lua
NodeName=$host NodeAddr=127.0.0.1 CPUs=4 RealMemory=4000 Gres=gpu:2
PartitionName=main Nodes=ALL Default=YES PreemptMode=OFF
PartitionName=gpu Nodes=ALL PreemptMode=OFF
PartitionName=urgent Nodes=ALL PreemptMode=OFF PriorityTier=2
PartitionName=requeued Nodes=ALL PreemptMode=REQUEUE
PartitionName=cancelled Nodes=ALL PreemptMode=CANCEL
PartitionName=graceful Nodes=ALL PreemptMode=CANCEL GraceTime=60
CONF
touch "$home/gpu0" "$home/gpu1"
echo "Name=gpu File=$home/gpu[0-1]" >"$home/gres.conf"
cat >"$home/job_submit.lua" <<'LUA'
function slurm_job_submit(job)
    local wanted = (job.tres_per_node or "") .. (job.tres_per_job or "") .. (job.tres_per_task or "")
    if job.partition == "gpu" and not wanted:find("gpu") then
        slurm.log_user("a job on the partition gpu must ask for a GPU")
        return slurm.ERROR
    end
    return slurm.SUCCESS
end
function slurm_job_modify() return slurm.SUCCESS end
LUA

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
