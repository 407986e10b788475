package limits

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"nodefit.io/nodefit/probes/probetest"
)

type files = probetest.Files

const (
	conntrackRecord = "nf_conntrack: nf_conntrack: table full, dropping packet"
	rejected        = "cgroup: fork rejected by pids controller in "
)

func connections(used, dropped int) files {
	return files{
		"proc/sys/net/netfilter/nf_conntrack_count": fmt.Sprint(used),
		"proc/sys/net/netfilter/nf_conntrack_max":   "1000",
		"proc/net/stat/nf_conntrack":                fmt.Sprintf("entries found drop early_drop\n%08x 0 %08x ff\n%08[1]x 0 0 0\n", used, dropped),
	}
}

func neighbours(used, sweeps, refused int) files {
	return files{
		"proc/sys/net/ipv4/neigh/default/gc_thresh3": "1024",
		"proc/net/stat/arp_cache":                    fmt.Sprintf("entries forced_gc_runs table_fulls\n%08x %08x %08x\n", used, sweeps, refused),
	}
}

func tasks(n, pidMax, threadsMax int) files {
	return files{
		"proc/loadavg":                fmt.Sprintf("0.10 0.20 0.30 2/%d 4242\n", n),
		"proc/sys/kernel/pid_max":     fmt.Sprint(pidMax),
		"proc/sys/kernel/threads-max": fmt.Sprint(threadsMax),
	}
}

func tcpPages(n int) files {
	return files{
		"proc/sys/net/ipv4/tcp_mem": "500\t700\t1000\n",
		"proc/net/sockstat":         fmt.Sprintf("sockets: used 9\nTCP: inuse 4 orphan 0 tw 9 alloc 8 mem %d\nUDP: inuse 1 mem 5000\n", n),
	}
}

func cgroup(dir, used, limit string) files {
	return files{"sys/fs/cgroup/" + dir + "/pids.current": used, "sys/fs/cgroup/" + dir + "/pids.max": limit}
}

func inotify(trial, use string) files {
	return files{
		inotifySettings + "max_user_instances": "128", inotifySettings + "max_user_watches": "8192",
		"answers/limits/inotify.json":      `{"value": ` + trial + `}`,
		"answers/proc/sys/fs/inotify.json": `{"value": ` + use + `}`,
	}
}

func TestOneLookAtEachTable(t *testing.T) {
	for name, tc := range map[string]struct {
		files files
		log   []string
		want  string
	}{
		"few connections":              {files: connections(100, 7)},
		"many connections":             {files: connections(900, 7), want: "NearLimit conntrack"},
		"full, evicting old ones":      {files: connections(1000, 0), want: "NearLimit conntrack"},
		"full, has dropped":            {files: connections(1000, 7), want: "ConntrackFull conntrack"},
		"full, says so":                {files: connections(985, 7), log: []string{conntrackRecord}, want: "ConntrackFull conntrack"},
		"a burst that has passed":      {files: connections(100, 7), log: []string{conntrackRecord}, want: "LimitReached conntrack"},
		"a pod's own table":            {files: connections(100, 0), log: []string{conntrackRecord}},
		"permanent neighbours":         {files: neighbours(5000, 0, 0)},
		"many neighbours":              {files: neighbours(1000, 40, 0), want: "NearLimit arp"},
		"neighbours refused":           {files: neighbours(1024, 40, 9), want: "NeighbourTableFull arp"},
		"permanent ones, once refused": {files: neighbours(3000, 40, 9), want: "NearLimit arp"},
		"an old kernel's words":        {log: []string{"IPv6: Neighbour table overflow"}, want: "LimitReached ndisc"},
		"no limit on files":            {files: files{"proc/sys/fs/file-nr": "4096\t0\t9223372036854775807\n"}},
		"many files":                   {files: files{"proc/sys/fs/file-nr": "9500\t0\t10000\n"}, want: "NearLimit files"},
		"no files left":                {files: files{"proc/sys/fs/file-nr": "10016\t0\t10000\n"}, want: "FileHandlesExhausted files"},
		"many tasks":                   {files: tasks(30000, 32768, 500000), want: "NearLimit pids"},
		"no PIDs left":                 {files: tasks(32600, 32768, 500000), want: "PIDsExhausted pids"},
		"no threads left":              {files: tasks(15000, 4194304, 15000), want: "PIDsExhausted pids"},
		"TCP under pressure":           {files: tcpPages(800)},
		"TCP out of memory":            {files: tcpPages(1003), want: "TCPMemoryExhausted tcp-memory"},
		"orphans":                      {log: []string{"TCP: too many orphaned sockets"}, want: "LimitReached tcp-orphans"},
		"all services":                 {files: cgroup("system.slice", "512", "512"), want: "PIDsExhausted pids/system.slice"},
		"all pods, with cgroup v1":     {files: cgroup("pids/kubepods", "4000", "4000"), want: "PIDsExhausted pids/kubepods"},
		"the runtime":                  {files: cgroup("system.slice/containerd.service", "470", "512"), want: "NearLimit pids/containerd.service"},
		"the runtime in its own slice": {files: cgroup("runtime.slice/containerd.service", "512", "512"), want: "PIDsExhausted pids/containerd.service"},
		"the same, by the log":         {log: []string{rejected + "/runtime.slice/containerd.service"}, want: "PIDsExhausted pids/containerd.service"},
		"Docker as the runtime":        {files: cgroup("system.slice/docker.service", "512", "512").With(files{"run/cri-dockerd.sock": ""}), want: "PIDsExhausted pids/docker.service"},
		"Docker on the side":           {files: cgroup("system.slice/docker.service", "512", "512"), log: []string{rejected + "/system.slice/docker.service"}},
		"three at their own limits":    {files: cgroup("system.slice", "900", "max"), log: []string{rejected + "/system.slice/a.service", rejected + "/system.slice/b.service", rejected + "/system.slice/c.service"}},
		"an unlimited runtime":         {files: cgroup("system.slice/containerd.service", "470", "max")},
		"an unrelated service":         {files: cgroup("system.slice/cron.service", "16", "16"), log: []string{rejected + "/system.slice/cron.service"}},
		"the kubelet, by the log":      {log: []string{rejected + "/system.slice/kubelet.service"}, want: "PIDsExhausted pids/kubelet.service"},
		"the kubelet, with room now":   {files: cgroup("system.slice/kubelet.service", "20", "512"), log: []string{rejected + "/system.slice/kubelet.service"}, want: "LimitReached pids/kubelet.service"},
		"three services, by the log":   {log: []string{rejected + "/system.slice/a.service", rejected + "/system.slice/b.service", rejected + "/system.slice/c.service"}, want: "PIDsExhausted pids/system.slice"},
		"pods at their own limits":     {log: []string{rejected + "/kubepods.slice/a.scope", rejected + "/system.slice/docker-1.scope", rejected + "/system.slice/containerd.service/pod/b.service"}},
		"room for watches":             {files: inotify(`{}`, `{"instances": 20, "watches": 300}`)},
		"many watches":                 {files: inotify(`{}`, `{"instances": 20, "watches": 8000}`), want: "NearLimit inotify-watches"},
		"counted twice after a fork":   {files: inotify(`{}`, `{"instances": 140}`), want: "NearLimit inotify-instances"},
		"an instance refused":          {files: inotify(`{"noInstance": true}`, `{}`), want: "InotifyExhausted inotify-instances"},
		"dying cgroups":                {files: files{"sys/fs/cgroup/cgroup.stat": "nr_descendants 90\nnr_dying_descendants 24000\nnr_subsys_cpu 9\n"}, want: "DyingCgroups cgroups"},
		"dying cgroups, in cgroup v1":  {files: files{"proc/cgroups": "#subsys_name\thierarchy\tnum_cgroups\tenabled\ncpu\t2\t90\t1\nmemory\t3\t65000\t1\n"}, want: "DyingCgroups cgroups"},
	} {
		t.Run(name, func(t *testing.T) {
			a := probetest.Start(t, Definition, "", tc.files)
			a.Log(tc.log...)
			got := a.Check()
			assert.NoError(t, got.Err)
			if tc.want == "" {
				assert.Empty(t, got.Problems())
			} else {
				assert.Equal(t, []string{tc.want}, got.Problems())
			}
		})
	}
}

func TestATableFailsOnlyWhileItDrops(t *testing.T) {
	a := probetest.Start(t, Definition, "", connections(100, 7))
	for _, step := range []struct {
		used, dropped int
		want          probetest.Status
	}{{100, 7, probetest.OK}, {1000, 7, probetest.Warn}, {990, 50, probetest.Fail}, {1000, 50, probetest.Warn}, {300, 51, probetest.OK}} {
		a.Write(connections(step.used, step.dropped))
		a.Advance(time.Minute)
		got := a.Check()
		assert.Equal(t, step.want, got.Status, step)
		used, _ := got.Reading(usedMetric.Name, conntrack)
		assert.InDelta(t, step.used, used, 0)
	}
}

func TestWithOnlyTheLogATableFailsWhileTheComplaintLasts(t *testing.T) {
	a := probetest.Start(t, Definition, "", nil)
	assert.Equal(t, probetest.Absent, a.Check().Status)
	for _, want := range []probetest.Status{probetest.Warn, probetest.Warn, probetest.Fail} {
		a.Log(conntrackRecord)
		assert.Equal(t, want, a.Check().Status)
		a.Advance(30 * time.Second)
	}
	a.Advance(2 * time.Minute)
	assert.Equal(t, probetest.Warn, a.Check().Status)
	a.Advance(20 * time.Minute)
	assert.Empty(t, a.Check().Problems())
}

func TestWorkloadsCannotForgeAComplaint(t *testing.T) {
	a := probetest.Start(t, Definition, "", nil)
	for _, record := range []string{
		conntrackRecord, "neighbour: arp_cache: neighbor table overflow!", "Neighbour table overflow.", "VFS: file-max limit 1 reached",
		"TCP: out of memory -- consider tuning tcp_mem", rejected + "/system.slice/kubelet.service",
	} {
		a.Log(probetest.Forgeries(record)...)
	}
	assert.Empty(t, a.Check().Problems())
}

func TestAGarbledTableIsUnknown(t *testing.T) {
	got := probetest.Start(t, Definition, "", files{"proc/sys/fs/file-nr": "plenty"}).Check()
	assert.Equal(t, probetest.Unknown, got.Status)
	assert.ErrorContains(t, got.Err, `/proc/sys/fs/file-nr: "plenty"`)
}

func TestATableWithRoomNeverFails(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	a := probetest.Start(t, Definition, "", nil)
	dropped := 0
	for range 200 {
		dropped += random.IntN(2) * random.IntN(1000)
		a.Write(connections(random.IntN(980), dropped).With(neighbours(random.IntN(1000), dropped, dropped), tcpPages(random.IntN(980))))
		if random.IntN(2) == 0 {
			a.Log(conntrackRecord, "neighbour: arp_cache: neighbor table overflow!", "TCP: out of memory -- consider tuning tcp_mem")
		}
		a.Advance(time.Duration(random.IntN(90)) * time.Second)
		assert.NotEqual(t, probetest.Fail, a.Check().Status)
	}
}
