package custom

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"

	"nodefit.io/nodefit/probes"
)

type crashing struct{}

func (crashing) Check(context.Context, probes.Request) (probes.Result, error) { panic("oops") }

func TestACheckThatPanicsMakesItsProbeUnknown(t *testing.T) {
	res, err := (&probe{checks: []*runningCheck{{Probe: crashing{}}}}).Check(t.Context(), probes.Request{})
	assert.EqualError(t, err, "the probe crashed: oops")
	assert.False(t, res.Absent)
}
