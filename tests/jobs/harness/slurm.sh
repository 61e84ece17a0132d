#!/bin/sh
# Runs a Slurm of one node, with its files in the current directory, and creates slurm.ready when it takes jobs.
# To be run as the first process of private process, network and mount namespaces.
set -e
mount -t tmpfs tmpfs /sys/fs/cgroup
mkdir state spool
export SLURM_CONF="$PWD/slurm.conf"
echo CgroupPlugin=cgroup/v1 >cgroup.conf
cat >slurm.conf <<END
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
AuthInfo=socket=$PWD/munge.socket
StateSaveLocation=$PWD/state
SlurmdSpoolDir=$PWD/spool
SlurmctldPidFile=$PWD/slurmctld.pid
SlurmdPidFile=$PWD/slurmd.pid
TmpFS=$PWD/spool
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SlurmdParameters=config_overrides
NodeName=localhost NodeAddr=127.0.0.1 CPUs=8
PartitionName=all Nodes=localhost Default=YES
END
(umask 077 && head -c 128 /dev/urandom >munge.key)
munged --force --key-file="$PWD/munge.key" --socket="$PWD/munge.socket" --pid-file="$PWD/munge.pid" \
    --log-file="$PWD/munge.log" --seed-file="$PWD/munge.seed"
slurmctld -D &
until ss -Hltn 'sport = 6817' | grep -q .; do sleep 0.05; done
slurmd -D &
until [ "$(sinfo --noheader --format=%t)" = idle ]; do sleep 0.05; done
touch slurm.ready
wait
