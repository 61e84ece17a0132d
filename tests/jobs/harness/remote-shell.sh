#!/bin/sh
# Stands in for ssh: remote-shell.sh [OPTIONS] ADDRESS COMMAND runs the command on a host that hosts.sh made.
while [ "${1#-}" != "$1" ]; do shift; done
host=host${1##*.}
shift
exec ip netns exec "$host" unshare --uts sh -c "hostname $host; $*"
