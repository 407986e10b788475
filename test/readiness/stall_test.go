package readiness

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/clock"
	"nodefit.io/nodefit/probes/cni"
	"nodefit.io/nodefit/probes/csi"
	"nodefit.io/nodefit/probes/kubeletcert"
	"nodefit.io/nodefit/probes/probetest"
	"nodefit.io/nodefit/probes/services"
	"nodefit.io/nodefit/test/lab"
)

func TestBuildingAProbeReadsNothing(t *testing.T) {
	if !lab.OwnMounts(t) {
		return
	}
	node := probetest.New(t, nil)
	env := node.Env()
	lab.Stall(t, node.Dir)
	for _, d := range []probes.Definition{cni.Definition, csi.Definition, services.Definition, clock.Definition, kubeletcert.Definition} {
		ctx, built := context.WithTimeout(t.Context(), time.Minute)
		go func() {
			d.New().Build(env)
			built()
		}()
		<-ctx.Done()
		require.ErrorIs(t, ctx.Err(), context.Canceled, "building %s hangs", d.Name)
	}
}
