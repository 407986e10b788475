package verdict

import (
	"fmt"
	"testing"
	"time"

	"nodefit.io/nodefit/probes"
)

// The loop must take 100,000 sightings a second, whatever their subjects.
func BenchmarkSightingsOnEverNewSubjects(b *testing.B) {
	for _, repeats := range []int{1, 20} {
		b.Run(fmt.Sprint(repeats, " each"), func(b *testing.B) {
			var p probe
			for i := 0; b.Loop(); i++ {
				f := lockup.On(fmt.Sprint("cpu", i/repeats), "is stuck")
				f.Threshold = probes.Rate{Count: 10, Window: time.Hour}
				at := time.Duration(i) * time.Microsecond
				p.recordLogFinding(Moment{Uptime: at}, Sighting{Finding: f, At: at})
			}
		})
	}
}
