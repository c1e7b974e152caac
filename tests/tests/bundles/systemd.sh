#!/bin/sh
# systemd.sh user|system DIRECTORY: a real systemd that can change nothing of this machine's, and knows
# none of its services. It needs root, and new namespaces for mounts, processes and control groups.
set -eu
directory=$2
mount --bind -o ro /proc/sys /proc/sys
mount --bind -o ro /sys /sys
mount -t cgroup2 none /sys/fs/cgroup
mount -t tmpfs none /run
mkdir -p /run/systemd/system "$directory/etc" "$directory/etc-work"
mount -t overlay -o "lowerdir=/etc,upperdir=$directory/etc,workdir=$directory/etc-work" none /etc
touch "$directory/isolated"
if [ "$1" = user ]; then
  # As PID 1 it would run as the system instance.
  /lib/systemd/systemd --user
  exit
fi

mkdir -p "$directory/units" /run/systemd/system-generators
mount --bind "$directory/units" /etc/systemd/system
for target in multi-user sysinit basic; do
  echo "[Unit]" > "/run/systemd/system/$target.target"
done
export container=test SYSTEMD_UNIT_PATH=/etc/systemd/system:/run/systemd/system
export SYSTEMD_GENERATOR_PATH=/run/systemd/system-generators
exec /lib/systemd/systemd --system --unit=multi-user.target --log-target=null
