# Makes the working directory the root of a node, and is that node's first process.
# Of the machine it shows only /usr, /sys and the cgroups: /dev, /run and /var are its own.
# Usage: boot.sh NAME PROPAGATION IMAGES KUBELET [FLAG...]
set -eu
name=$1 propagation=$2 images=$3 kubelet=$4
shift 4

mount --bind . .
cd "$PWD"
mkdir -p usr proc sys dev run tmp var/log etc/cni/net.d opt/cni/bin opt/images old
for link in bin sbin lib lib64; do ln -s "usr/$link" "$link"; done
ln -s ../run var/run
ln -s ../usr/lib/os-release etc/os-release
echo 'root:x:0:0::/:/bin/sh' >etc/passwd
echo 'root:x:0:' >etc/group
echo '127.0.0.1 localhost' >etc/hosts
echo 0123456789abcdef0123456789abcdef >etc/machine-id
# Copies, so that a test can break one.
for plugin in bridge host-local loopback; do cp "/usr/lib/cni/$plugin" opt/cni/bin; done
touch etc/resolv.conf opt/kubelet
mount --bind -o ro /usr usr
mount --bind -o ro "$kubelet" opt/kubelet
mount --bind -o ro "$images" opt/images
mount -t proc proc proc
mount -t sysfs -o ro sysfs sys
mount --rbind /sys/fs/cgroup sys/fs/cgroup

# A privileged container gets the devices that are here. The kernel's log is a plain file.
mount -t tmpfs -o mode=755 tmpfs dev
mkdir dev/shm
for device in null zero full random urandom; do cp -a "/dev/$device" dev; done
touch kmsg
ln -s /kmsg dev/kmsg

# The kubelet would set these for the whole machine.
for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
	kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
	file=$(mktemp run/sysctl.XXXXXX)
	echo "${setting#*=}" >"$file"
	mount --bind "$file" "proc/sys/${setting%=*}"
done

pivot_root . old
umount --lazy /old
mount "--make-r$propagation" /
echo "$name" >/proc/sys/kernel/hostname

containerd >/var/log/containerd.log 2>&1 &
# ctr gives up at once on a socket that is bound and does not listen yet.
timeout 3m sh -c 'until ctr version >/dev/null 2>&1; do sleep 0.1; done'
for archive in /opt/images/*.tar; do
	ctr --namespace k8s.io images import "$archive"
done
/opt/kubelet --config=/var/lib/kubelet/config.yaml --kubeconfig=/var/lib/kubelet/kubeconfig \
	--bootstrap-kubeconfig=/etc/kubernetes/bootstrap.conf "$@" &
wait $!
