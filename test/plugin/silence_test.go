package plugin

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"nodefit.io/nodefit/internal/nodeapi"
)

func TestDurationsMayBeInDays(t *testing.T) {
	t.Parallel()
	const node = "weekend"
	add(t, healthy(node))
	before := time.Now().Truncate(time.Second)
	report, _ := document[requestReport](t, viewer, 0, "", "silence", node, "memory", "--for=1d12h", "--reason=test", "--timeout=0", "--dry-run")
	assert.WithinRange(t, report.Until.Add(-36*time.Hour), before, time.Now())

	viewer.succeeds(t, "identify", node, "--for=1d", "--dry-run")
	viewer.succeeds(t, "maintain", node, "--wait-for-jobs=2d", "--timeout=3d", "--dry-run")
	assert.Contains(t, viewer.fails(t, "identify", node, "--for=2d"), "from 1s to 24h")
	assert.Contains(t, viewer.fails(t, "silence", node, "memory", "--for=1w", "--reason=test"), "such as 12h or 7d")
}

func TestWideStatusShowsASilenceThatAWarningOutranks(t *testing.T) {
	t.Parallel()
	add(t, healthy("muffled").withProbe("nvme", nodeapi.Warn, nodeapi.Finding{Reason: "WornOut", Severity: "warn"}).with(func(f fixture) {
		f.probe("memory").Silence = &nodeapi.Silence{Until: time.Now().Add(time.Hour), Reason: "running memtest"}
	}))
	assert.Regexp(t, `muffled +warn .*running memtest`, viewer.succeeds(t, "status", "-l", "kubernetes.io/hostname=muffled", "-o", "wide"))
}
