package limits

import (
	"math"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodefit.io/nodefit/probes/probetest"
)

type files = probetest.Files

const v2Mount = "30 1 0:26 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw\n"

func v2(more files) files {
	return files{"proc/self/cgroup": "0::/pod/app\n", "proc/self/mountinfo": v2Mount, "sys/fs/cgroup/pod/app/cpu.max": "max 100000\n"}.With(more)
}

// v1 is a container that sees only its own groups.
func v1(more files) files {
	return files{
		"proc/self/cgroup": "5:memory:/pod/app\n3:cpu,cpuacct:/pod/app\n2:pids:/\n",
		"proc/self/mountinfo": "31 1 0:27 /pod/app /cg/memory rw - cgroup cgroup rw,memory\n" +
			`32 1 0:28 /pod/app /cg/my\040cpu rw - cgroup cgroup rw,cpu,cpuacct` + "\nnonsense\n",
		"cg/my cpu/cpu.cfs_quota_us": "-1\n", "cg/my cpu/cpu.cfs_period_us": "100000\n",
	}.With(more)
}

func TestRead(t *testing.T) {
	const pod, app = "sys/fs/cgroup/pod/", "sys/fs/cgroup/pod/app/"
	noQuota, noLimit := math.Inf(1), None().Memory
	for name, c := range map[string]struct {
		files files
		want  Limits
	}{
		"v2 without limits": {v2(files{app + "memory.max": "max\n", app + "io.max": ""}), None()},
		"v2, less what is used but for idle cache": {v2(files{
			app + "memory.max": "1000", app + "memory.current": "400", app + "memory.stat": "active_file 7\ninactive_file 100\n", app + "cpu.max": "50000 100000",
		}), Limits{CPUs: 0.5, Memory: 700}},
		"v2, a fuller ancestor": {v2(files{
			app + "memory.max": "1000", pod + "memory.max": "5000", pod + "memory.current": "4900", pod + "cpu.max": "200000 100000",
		}), Limits{CPUs: 2, Memory: 100}},
		"v2, over memory.high": {v2(files{app + "memory.high": "10", app + "memory.current": "20"}), Limits{CPUs: noQuota}},
		"v2, a slowed drive":   {v2(files{pod + "io.max": "8:0 rbps=1000"}), Limits{CPUs: noQuota, Memory: noLimit, SlowedDisks: true}},
		"v1 without limits":    {v1(nil), None()},
		"v1": {v1(files{
			"cg/my cpu/cpu.cfs_quota_us": "150000", "cg/memory/memory.limit_in_bytes": "1000", "cg/memory/memory.usage_in_bytes": "400",
			"cg/memory/memory.stat": "inactive_file 1\ntotal_inactive_file 100\n",
		}), Limits{CPUs: 1.5, Memory: 700}},
		"v1, an ancestor out of sight": {v1(files{"cg/memory/memory.stat": "hierarchical_memory_limit 800\n"}), Limits{CPUs: noQuota, Memory: 800}},
	} {
		t.Run(name, func(t *testing.T) {
			root := probetest.New(t, c.files).Dir
			got, err := read(root, root)
			require.NoError(t, err)
			assert.Equal(t, c.want, got)
		})
	}
}

func TestTheHostShowsThePodAboveAContainersNamespace(t *testing.T) {
	host := probetest.New(t, files{
		"sys/fs/cgroup/another/memory.max": "1", "sys/fs/cgroup/pod/memory.max": "500", "sys/fs/cgroup/pod/app/memory.max": "900",
	}).Dir
	container := probetest.New(t, files{
		"proc/self/cgroup": "0::/\n", "proc/self/mountinfo": v2Mount, "sys/fs/cgroup": "-> " + host + "/sys/fs/cgroup/pod/app",
	}).Dir

	got, err := read(container, host)
	require.NoError(t, err)
	assert.EqualValues(t, 500, got.Memory)

	require.NoError(t, os.Remove(filepath.Join(container, "proc/self/mountinfo")))
	_, err = read(container, host)
	assert.Error(t, err, "limits that cannot be found must not read as none")
}

func TestAtOnce(t *testing.T) {
	for quota, want := range map[float64]int{0.1: 1, 2.9: 2, 8: 8, math.Inf(1): 8} {
		assert.Equal(t, want, Limits{CPUs: quota}.AtOnce(8), quota)
	}
}
