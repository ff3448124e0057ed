# Turn fresh mount, UTS, IPC and network namespaces into a machine, and hold them until stdin closes.
# Usage: bash machine.sh HOSTNAME [DIRECTORY...], with the directories to show inside, read-only.
set -eu
hostname "$1"
shift

# The disk is a copy-on-write view of this machine's, so nothing written inside is seen outside.
mount -t tmpfs -o size=16g,mode=755 disk /run
mkdir /run/changes /run/work /run/root
mount -t overlay -o lowerdir=/,upperdir=/run/changes,workdir=/run/work disk /run/root
cd /run/root
for directory in dev run root home; do mount -t tmpfs -o mode=755 tmpfs $directory; done
for directory in tmp var/tmp; do mount -t tmpfs -o mode=1777 tmpfs $directory; done
mount -t sysfs -o ro sysfs sys
cp -a /dev/{null,zero,full,random,urandom,tty} dev/
mkdir -m 1777 dev/shm dev/pts run/lock
mount -t devpts -o newinstance,ptmxmode=666 devpts dev/pts
ln -s pts/ptmx dev/ptmx
ln -s /proc/self/fd dev/fd
ln -s fd/0 dev/stdin
ln -s fd/1 dev/stdout
ln -s fd/2 dev/stderr

for directory; do
    mkdir -p ".$directory"
    parent=$directory
    while parent=${parent%/*}; [ -n "$parent" ]; do chmod a+rx ".$parent"; done
    mount --bind -o ro "$directory" ".$directory"
done

rm -f etc/hosts etc/resolv.conf etc/nsswitch.conf
printf '%s: files\n' passwd group shadow hosts services protocols > etc/nsswitch.conf
mount -t proc -o ro proc proc  # umount needs it
pivot_root . mnt
umount --lazy /mnt /proc
echo ready
exec cat
