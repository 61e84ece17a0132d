#!/bin/sh
# Makes the hosts 10.77.0.1 to 10.77.0.3, each a network namespace on a port of one bridge. Launchers stay outside
# them, at the bridge's own address. To be run in private network and mount namespaces.
set -e
mkdir -p /run/netns
mount -t tmpfs tmpfs /run/netns
ip link add bridge0 type bridge
ip address add 10.77.0.254/24 dev bridge0
ip link set bridge0 up
for i in 1 2 3; do
    ip netns add host$i
    ip link add port$i type veth peer name eth0 netns host$i
    ip link set port$i master bridge0 up
    printf '%s\n' "address add 10.77.0.$i/24 dev eth0" "link set eth0 up" "link set lo up" | ip -n host$i -batch -
done
