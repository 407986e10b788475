//go:build vm

package vm

import (
	"errors"
	"fmt"
	"strings"
	"testing"
)

// usePIDs starts processes in a cgroup until the kernel refuses one. They stay until freePIDs.
func usePIDs(cgroup string) string {
	return "cd /sys/fs/cgroup/" + cgroup + `; echo 8 >pids.max
		sh -c 'echo $$ >cgroup.procs; while :; do sleep 3600 & done' >/dev/null 2>&1 || true
		sh -c 'echo $$ >cgroup.procs; exec sleep 3600' >/dev/null 2>&1 &
		until grep -qx 8 pids.current; do sleep 0.1; done; grep -q 'max [1-9]' pids.events`
}

func freePIDs(cgroup string) string { return "echo 1 >/sys/fs/cgroup/" + cgroup + "/cgroup.kill" }

// These scripts each keep asking for more of one thing.
const (
	trackConnections = `nft 'add table inet track; add chain inet track out { type filter hook output priority 0; }; add rule inet track out ct state new accept'
		for port in $(seq 7001 7020); do nc -l -p $port -e sleep 3600 & sleep 0.1; nc 127.0.0.1 $port -e sleep 3600 & done >/dev/null 2>&1
		until dmesg | grep -q 'nf_conntrack: table full'; do sleep 0.2; done`
	meetNeighbours = `modprobe dummy; full-ip link set dummy0 arp on up; ip addr add 10.9.0.1/24 dev dummy0
		sysctl -w net.ipv4.neigh.dummy0.retrans_time_ms=600000 net.ipv4.neigh.default.gc_thresh2=8
		for host in $(seq 2 30); do ping -c 1 -W 1 10.9.0.$host & done >/dev/null 2>&1
		until dmesg | grep -q 'neighbor table overflow'; do sleep 0.2; done`
	hoardTCPMemory = `for port in $(seq 7101 7104); do
			nc -l -p $port -e sleep 3600 & sleep 0.2; nc 127.0.0.1 $port -e cat /dev/zero &
		done >/dev/null 2>&1`
)

func TestLimits(t *testing.T) {
	g := boot(t, cgroups)
	g.expect(t, "limits", "ok")

	t.Run("a pod's or another service's own PID limit", func(t *testing.T) {
		g.run(t, usePIDs(podCgroup))
		g.run(t, usePIDs("system.slice/backup.service"))
		g.expect(t, "limits", "ok")
	})

	t.Run("the kubelet's PID limit", func(t *testing.T) {
		const kubelet = "system.slice/kubelet.service"
		g.run(t, usePIDs(kubelet))
		g.expectFailing(t, "limits", "PIDsExhausted pids/kubelet.service")
		g.run(t, freePIDs(kubelet))
		g.expectFailing(t, "limits")
	})

	// Each of these is a setting that the node's use already reaches, and a script that shows the kernel refusing.
	for _, c := range []struct{ setting, low, use, want string }{
		{"fs.inotify.max_user_instances", "0", "", "InotifyExhausted inotify-instances"},
		{"fs.inotify.max_user_watches", "0", "", "InotifyExhausted inotify-watches"},
		{"fs.file-max", "8", "if unshare -U cat /dev/null; then exit 1; fi", "FileHandlesExhausted files"},
		{"net.netfilter.nf_conntrack_max", "16", trackConnections, "ConntrackFull conntrack"},
		{"net.ipv4.neigh.default.gc_thresh3", "16", meetNeighbours, "NeighbourTableFull arp"},
		{"net.ipv4.tcp_mem", "1 1 1", hoardTCPMemory, "TCPMemoryExhausted tcp-memory"},
	} {
		t.Run(c.setting, func(t *testing.T) {
			usual := g.run(t, "modprobe -a crc32c_generic nft_ct; sysctl -n "+c.setting)
			g.run(t, fmt.Sprintf("sysctl -w '%s=%s'\n%s", c.setting, c.low, c.use))
			g.expectFailing(t, "limits", c.want)
			g.run(t, fmt.Sprintf("sysctl -w '%s=%s'", c.setting, usual))
			g.expectFailing(t, "limits")
		})
	}

	t.Run("a warning comes first", func(t *testing.T) {
		g.run(t, "cd /proc/sys/net/netfilter; echo $(($(cat nf_conntrack_count) * 100 / 91)) >nf_conntrack_max")
		poll(t, func() error {
			if r, text := g.check(t, "--probe limits"); !strings.Contains(r.verdicts()["limits"], "NearLimit conntrack") {
				return errors.New(text)
			}
			return nil
		})
	})
}
