#!/bin/bash
# Usage: cluster.sh SCRIPT, in an empty folder. Runs SCRIPT on a Slurm cluster of one node, with two
# CPUs and four made-up GPUs. Start it in new network, UTS and PID namespaces: only loopback then
# exists, and the daemons end with this script.
set -eu
ip link set lo up
# With 127.0.0.1 alone, getaddrinfo takes IPv4 to be off, and Slurm can resolve nothing.
ip address add 127.0.0.2/8 dev lo
hostname localhost
export SLURM_CONF=$PWD/slurm.conf

mkdir state spool
for gpu in 0 1 2 3; do ln -s /dev/null "nvidia$gpu"; done
echo "Name=gpu File=$PWD/nvidia[0-3]" >gres.conf
cat >slurm.conf <<CONF
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
AuthInfo=socket=$PWD/munge.socket
StateSaveLocation=$PWD/state
SlurmdSpoolDir=$PWD/spool
SlurmctldPidFile=$PWD/slurmctld.pid
SlurmdPidFile=$PWD/slurmd.pid
MailProg=/bin/true
MpiDefault=none
ProctrackType=proctrack/pgid
TaskPlugin=task/affinity
SelectType=select/cons_tres
SelectTypeParameters=CR_Core
SchedulerParameters=batch_sched_delay=0,sched_interval=1
LaunchParameters=use_interactive_step
InteractiveStepOptions="--interactive --preserve-env /bin/sh $PWD/interactive"
SlurmdParameters=config_overrides
GresTypes=gpu
NodeName=localhost NodeAddr=127.0.0.1 Sockets=1 CoresPerSocket=2 ThreadsPerCore=1 Gres=gpu:4
PartitionName=all Nodes=localhost Default=YES
CONF

(umask 077 && head -c 128 /dev/urandom >munge.key)
munged --force --key-file="$PWD/munge.key" --socket="$PWD/munge.socket" --log-file="$PWD/munge.log" \
    --pid-file="$PWD/munge.pid" --seed-file="$PWD/munge.seed" 2>munge.err
slurmctld -D >slurmctld.log 2>&1 &
slurmd -D >slurmd.log 2>&1 &
while [ $SECONDS -lt 60 ]; do
    if [ "$(sinfo --noheader --format=%t 2>/dev/null)" = idle ]; then
        exec bash -c "$1"
    fi
    sleep 1
done
tail ./*.log >&2
exit 1
