package pods

import (
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodefit.io/nodefit/probes/probetest"
)

func TestPodsAreFoundUnderEachCgroupDriver(t *testing.T) {
	for cgroup, root := range map[string]string{
		"kubepods/pod12-ab":                                                         "/",
		"memory/kubepods/burstable/pod12-ab":                                        "/",
		"lab/kubepods/besteffort/pod12-ab":                                          "/lab",
		"kubepods.slice/kubepods-pod12_ab.slice":                                    "/",
		"kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod12_ab.slice": "/",
		"my_root.slice/my_root-kubepods.slice/my_root-kubepods-pod12_ab.slice":      "/my-root",
	} {
		h := probetest.New(t, files{"sys/fs/cgroup/" + cgroup + "/": "", "sys/fs/cgroup/" + cgroup + "/../cgroup.procs": ""}).Env().Host
		pods, err := activePods(h, root)
		require.NoError(t, err, cgroup)
		assert.Equal(t, []string{"12-ab"}, slices.Collect(maps.Keys(pods)), cgroup)
	}
}

func TestTheKubeletsSettingsNameTheFolders(t *testing.T) {
	agent := probetest.Start(t, Definition, "", idleNode.With(files{
		"var/lib/kubelet/config.yaml":      "kind: KubeletConfiguration\ncgroupRoot: /lab\npodLogsDir: /data/logs\n",
		"sys/fs/cgroup/lab/kubepods/pod1/": "",
		"data/logs/a_web_1/":               "",
		"answers/sandboxes.json":           `{"value": [{"id": "s", "podUID": "1", "ready": true}]}`,
	}))
	got := agent.Check()
	assert.Equal(t, probetest.OK, got.Status, got.Err)
	active, _ := got.Reading("pods_active")
	assert.EqualValues(t, 1, active)
}
