package reporter

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

// repair wants an edit every so often for an hour, and counts the writes and the warnings.
func repair(r writeBackoff, start time.Time, every time.Duration, e edit) (writes, warnings int) {
	for now := start; now.Sub(start) < time.Hour; now = now.Add(every) {
		r.startSync(now)
		if len(r.filter(now, []edit{e})) == 0 {
			continue
		}
		if writes++; r.recordWrite(now, e) {
			warnings++
		}
	}
	return writes, warnings
}

func TestAnEntryThatIsAlwaysUndoneIsRepairedLessAndLess(t *testing.T) {
	r, start, e := writeBackoff{}, time.Now(), edit{entry: taintEntry("a"), value: "a=failed:NoSchedule"}
	writes, warnings := repair(r, start, 100*time.Millisecond, e)
	assert.InDelta(t, 23, writes, 2)
	assert.Equal(t, 1, warnings)

	lift, other := edit{entry: e.entry}, edit{entry: taintEntry("b"), value: e.value}
	assert.Len(t, r.filter(r[e.entry].lastWrite, []edit{e, lift, other}), 2, "only that entry and value wait")
}

func TestAnEntryThatIsSeldomUndoneIsAlwaysRepaired(t *testing.T) {
	writes, warnings := repair(writeBackoff{}, time.Now(), time.Minute, edit{entry: labelEntry("a"), value: "=1"})
	assert.Equal(t, 60, writes)
	assert.Zero(t, warnings)
}

func TestADeniedEntryIsTriedAgainAndThenForgotten(t *testing.T) {
	r, now, e := writeBackoff{}, time.Now(), edit{entry: labelEntry("a"), value: "=1"}
	r.recordDenial(now, e)
	r.startSync(now)
	assert.Empty(t, r.filter(now.Add(deniedRetry-time.Second), []edit{e}))
	denied, _, retry := r.delayed()
	assert.Equal(t, []string{"label a"}, denied)
	assert.Len(t, r.filter(retry, []edit{e}), 1)

	r.startSync(retry)
	r.startSync(retry.Add(time.Minute))
	assert.Empty(t, r)
}
