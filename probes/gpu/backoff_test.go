package gpu

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"nodefit.io/nodefit/probes/gpu/nvreport"
)

func TestSessionsInAQuarterHourOfChecksEveryTwoSeconds(t *testing.T) {
	const quick = 100 * time.Millisecond
	one := func(g nvreport.GPU) answer { return answer{Report: nvreport.Report{GPUs: []nvreport.GPU{g}}} }
	for name, tt := range map[string]struct {
		answer      answer
		err         error
		takes       time.Duration
		least, most int
	}{
		"a quick, healthy driver is always asked": {answer: one(nvreport.GPU{}), takes: quick, least: 420, most: 450},
		"a slow one":          {answer: one(nvreport.GPU{}), takes: 10 * time.Second, least: 20, most: 23},
		"one that refuses":    {answer: answer{Report: nvreport.Report{Failure: &nvreport.Failure{}}}, takes: quick, least: 50, most: 90},
		"one that hangs":      {answer: answer{Hangs: 1}, takes: 40 * time.Second, least: 8, most: 10},
		"one that crashes":    {err: errors.New("exit status 2"), takes: quick, least: 15, most: 20},
		"a lost GPU":          {answer: one(nvreport.GPU{Lost: true}), takes: quick, least: 15, most: 20},
		"a GPU due for reset": {answer: one(nvreport.GPU{Recovery: new(nvreport.Reset)}), takes: quick, least: 15, most: 20},
	} {
		t.Run(name, func(t *testing.T) {
			var b nvmlBackoff
			sessions := 0
			for now := time.Hour; now < time.Hour+15*time.Minute; now += 2 * time.Second {
				if now >= b.notBefore {
					sessions++
					b.recordSession(now, now+tt.takes, driverStateOf(tt.answer, tt.err, 1))
					now += tt.takes
				}
			}
			assert.GreaterOrEqual(t, sessions, tt.least)
			assert.LessOrEqual(t, sessions, tt.most)
		})
	}
}
