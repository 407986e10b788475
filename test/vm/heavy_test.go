//go:build vm

package vm

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodefit.io/nodefit/test/lab"
)

// quickAgent checks far more often than by default.
const quickAgent = `
mode: enforce
damping: {failAfter: 1s, recoverAfter: 1s, flap: {holdAt: 100}}
probes:
  cni: {enabled: false}
  services: {enabled: false}
  clock: {enabled: false}
  pods: {enabled: false}
  disk: {interval: 3s}
  filesystem: {interval: 3s, answerWithin: 10s, writePaths: [/var/lib/kubelet]}
  limits: {interval: 3s}
  nic: {interval: 3s, bootGrace: 0s}`

// podScratch is a small volume of a pod's.
var podScratch = part{setup: "mkdir -p " + podVolume + "; mount -t tmpfs -o size=4M none " + podVolume}

func TestBusyNode(t *testing.T) {
	a, joined := startAgent(t, quickAgent, mirror(t), podScratch, cgroups, ports)

	t.Run("heavy work fails nothing", func(t *testing.T) {
		a.run(t, checkMirror)
		a.run(t, fill(podVolume))
		a.run(t, outgrowMemoryLimit)
		a.run(t, usePIDs(podCgroup))
		// Pods come and go: each has a cgroup, a network namespace, a mount and some files.
		a.run(t, `for i in $(seq 20); do
				pod=/var/lib/kubelet/pods/pod$i cgroup=/sys/fs/cgroup/kubepods.slice/pod$i
				mkdir -p $pod/volume $cgroup; mount -t tmpfs none $pod/volume
				unshare -n sh -c "echo \$\$ >$cgroup/cgroup.procs; dd if=/dev/zero of=$pod/file bs=1M count=2 conv=fsync; sleep 0.5"
				umount $pod/volume; rm -r $pod; rmdir $cgroup
			done; grep -q 'check =' /proc/mdstat`)
		versions, err := a.cluster.History(t.Context(), joined)
		require.NoError(t, err)
		for _, node := range versions {
			assert.Empty(t, node.Spec.Taints)
			for _, c := range node.Status.Conditions {
				assert.False(t, lab.ShowsFault(c), "%s: %s", c.Type, c.Message)
			}
		}
		for _, condition := range []string{"DiskReady", "FilesystemReady", "LimitsReady", "NICReady", "KernelReady"} {
			a.awaitReason(t, condition, "Healthy")
		}
	})

	t.Run("a frozen filesystem taints the node, with one child waiting on it", func(t *testing.T) {
		a.run(t, "fsfreeze --freeze /var/lib/kubelet")
		a.awaitReason(t, "FilesystemReady", "FilesystemHung", "system")
		assert.Equal(t, "1\n", a.run(t, "sleep 7; ps -o stat,args | grep -c '^D.*nodefit-tria[l]'"))
		a.run(t, "fsfreeze --unfreeze /var/lib/kubelet")
		a.awaitReason(t, "FilesystemReady", "Healthy")
	})

	t.Run("a link flaps", func(t *testing.T) {
		for range 3 {
			a.setCable(t, 0, "off")
			a.await(t, "grep -qx 0 /sys/class/net/eth0/carrier")
			a.setCable(t, 0, "on")
			a.await(t, "grep -qx 1 /sys/class/net/eth0/carrier")
		}
		a.awaitReason(t, "NICReady", "LinkFlapping")
	})
}
