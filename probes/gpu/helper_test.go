package gpu

import (
	"context"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/probetest"
)

// requestRecorder is a probe that only keeps the request that it is given.
type requestRecorder struct{ request probes.Request }

func (r *requestRecorder) Check(_ context.Context, req probes.Request) (probes.Result, error) {
	r.request = req
	return probes.Result{}, nil
}

// storedHangs returns the count of hung sessions that the next check would be given.
func storedHangs(n *probetest.Node) int {
	var recorder requestRecorder
	n.Check(&recorder)
	return hungSessions.Recall(recorder.request)
}

func TestHungSessionsAreCountedAcrossARestart(t *testing.T) {
	n := healthyNode(t)
	n.Write(nvmlAnswer(t, func(a *answer) { *a = answer{Hangs: 2} }))
	n.Check(newProbe(n))
	n.Restart()

	// A check of a replayed host starts no session, so start one directly.
	n.Write(probetest.Files{"hang": "#!/bin/sh\nexec sleep 60\n"})
	h := helper{host: n.Env().Host, allowExec: true}
	h.config.NVML.Helper, h.config.NVML.Timeout = filepath.Join(n.Dir, "hang"), 50*time.Millisecond
	got, err := h.ask(t.Context(), sessionTarget{"/usr/lib64/libnvidia-ml.so.1", "/dev/nvidiactl", 2}, storedHangs(n))
	require.NoError(t, err)
	assert.Equal(t, hangsToFail, got.Hangs)
}

func TestOnlyASessionThatEndsResetsTheCountOfHangs(t *testing.T) {
	n := healthyNode(t)
	hangsAfter := func(change func(*answer)) int {
		n.Write(nvmlAnswer(t, change))
		n.Check(newProbe(n))
		return storedHangs(n)
	}
	require.Equal(t, 2, hangsAfter(func(a *answer) { *a = answer{Hangs: 2} }))
	assert.Equal(t, 2, hangsAfter(func(a *answer) { *a = answer{Skipped: "no helper"} }))
	assert.Zero(t, hangsAfter(nil))
}
