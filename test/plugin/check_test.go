package plugin

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"nodefit.io/nodefit/internal/nodeapi"
)

func TestCheckExitsTwoForUnfitNodesAlone(t *testing.T) {
	t.Parallel()
	fit := []fixture{
		healthy("check-ok"),
		healthy("check-warn").withProbe("nvme", nodeapi.Warn),
		healthy("check-silenced").with(func(f fixture) { f.probe("nvme").Silence = &nodeapi.Silence{Until: time.Now().Add(time.Hour)} }),
		healthy("check-maintenance"),
	}
	unfit := []fixture{
		closed("check-closed", nodeapi.Observe, ""),
		healthy("check-failing").withProbe("sensor", nodeapi.Fail),
		withoutAgent("check-unwatched"),
		healthy("check-pending").with(func(f fixture) { f.summary.Gates[0].State = nodeapi.Pending }),
		healthy("check-unknown").withProbe("nvme", nodeapi.Unknown),
	}
	for label, fixtures := range map[string][]fixture{"fit": fit, "unfit": unfit} {
		for _, f := range fixtures {
			f.Labels["check"] = label
			add(t, f)
		}
	}
	operator.succeeds(t, "maintain", "check-maintenance", "--reason=test")

	stdout, stderr := viewer.streams(t, 0, "", "status", "--check", "-l", "check=fit")
	assert.Contains(t, stdout, "4 nodes: 1 warn, 1 silenced, 1 maintenance, 1 ok.")
	assert.Equal(t, "Unfit: 0 of 4 nodes.\n", stderr)

	report, stderr := document[struct{ Total int }](t, viewer, 2, "", "status", "--check", "-l", "check")
	assert.Equal(t, 9, report.Total)
	assert.Equal(t, "Unfit: 5 of 9 nodes (1 closed, 1 failing, 1 unwatched, 1 pending, 1 unknown).\n", stderr)

	_, stderr = viewer.streams(t, 0, "", "status", "-l", "check")
	assert.Empty(t, stderr)
	viewer.streams(t, 2, "", "status", "--check", "-l", "kubernetes.io/hostname=check-unwatched")
	assert.Contains(t, viewer.fails(t, "status", "--check", "-l", "check=none"), "no node matches")
	assert.Contains(t, viewer.fails(t, "status", "--check", "--watch"), "cannot be used with --watch")
}

func TestCheckDoesNotPassAClusterWithoutNodes(t *testing.T) {
	assert.Contains(t, viewer.fails(t, "status", "--check"), "the cluster has no nodes")
}
