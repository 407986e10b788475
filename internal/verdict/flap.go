package verdict

import (
	"math"
	"time"

	"nodefit.io/nodefit/internal/nodeapi"
)

// A flapScore rises with each failure and decays with time.
type flapScore struct {
	// Score is the value at the time At. For a hold that was adopted from the Node, At is the
	// end of the hold.
	Score float64       `json:"score,omitempty"`
	At    time.Duration `json:"at,omitempty"`
	// A failure scores one point when it starts, and a second if it lasts for failAfter.
	// SecondPointDue is true between the two.
	SecondPointDue bool `json:"young,omitempty"`
	// Hold is the Flapping finding, which is published while the probe is held failed.
	Hold *nodeapi.Finding `json:"hold,omitempty"`
}

func (f *flapScore) value(now time.Duration, flap Flap) float64 {
	if f.Score == 0 {
		return 0
	}
	const maxDoublings = 64 // keeps it finite whatever the half-life
	return f.Score * math.Exp2(min(maxDoublings, (f.At-now).Seconds()/flap.HalfLife.Seconds()))
}

// addFailure adds 1 for a failure, whose worst finding is given.
func (f *flapScore) addFailure(now time.Duration, flap Flap, cause nodeapi.Finding) {
	if flap.MaxHold == 0 {
		return
	}
	score := f.value(now, flap) + 1
	if f.Hold == nil && score >= flap.HoldAt {
		f.Hold = new(toPublished(flapping.On(cause.Subject, "keeps failing and recovering; %s: %s", cause.Reason, cause.Message)))
	}
	// Cap the score so that it decays to releaseAt within maxHold. The cap is never
	// below holdAt, or a short maxHold would make a hold impossible.
	ceiling := max(flap.HoldAt, flap.ReleaseAt*math.Exp2(flap.MaxHold.Seconds()/flap.HalfLife.Seconds()))
	f.Score, f.At = min(score, ceiling), now
}

// releaseAt is when the score will have decayed enough.
func (f *flapScore) releaseAt(flap Flap) time.Duration {
	decay := flap.HalfLife.Seconds() * math.Log2(max(1, f.Score/flap.ReleaseAt))
	return f.At + time.Duration(min(decay, flap.MaxHold.Seconds())*float64(time.Second))
}

// release ends the hold if its time is up.
func (f *flapScore) release(now time.Duration, flap Flap) {
	if f.Hold != nil && now >= f.releaseAt(flap) {
		f.Hold = nil
		f.Score, f.At = min(f.value(now, flap), flap.ReleaseAt), now
	}
}
