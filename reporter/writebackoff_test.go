package reporter

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

// repair wants an edit every so often for an hour, and counts the writes and the warnings.
func repair(w writeBackoff, every time.Duration, e edit) (writes, warnings int) {
	for now := start; now.Sub(start) < time.Hour; now = now.Add(every) {
		w.startSync(now)
		if len(w.filter(now, []edit{e})) == 0 {
			continue
		}
		writes++
		if w.recordWrite(now, e) {
			warnings++
		}
	}
	return writes, warnings
}

func TestAnEntryThatIsAlwaysUndoneIsRepairedLessAndLess(t *testing.T) {
	w, e := writeBackoff{}, edit{entry: taintEntry("a"), value: "a=failed:NoSchedule"}
	writes, warnings := repair(w, 100*time.Millisecond, e)
	assert.InDelta(t, 23, writes, 2)
	assert.Equal(t, 1, warnings)

	lift, other := edit{entry: e.entry}, edit{entry: taintEntry("b"), value: e.value}
	assert.Len(t, w.filter(w[e.entry].lastWrite, []edit{e, lift, other}), 2, "only that entry and value wait")
}

func TestAnEntryThatIsSeldomUndoneIsAlwaysRepaired(t *testing.T) {
	writes, warnings := repair(writeBackoff{}, time.Minute, edit{entry: labelEntry("a"), value: "=1"})
	assert.Equal(t, 60, writes)
	assert.Zero(t, warnings)
}

func TestADeniedEntryIsTriedAgainAndThenForgotten(t *testing.T) {
	w, now, e := writeBackoff{}, start, edit{entry: labelEntry("a"), value: "=1"}
	w.recordDenial(now, e)
	assert.Empty(t, w.filter(now.Add(firstDeniedRetry-time.Second), []edit{e}))
	now = now.Add(2 * firstDeniedRetry)
	assert.Len(t, w.filter(now, []edit{e}), 1, "the policy may have been a moment late")
	w.recordDenial(now, e)
	w.startSync(now)
	assert.Empty(t, w.filter(now.Add(deniedRetry-time.Second), []edit{e}))
	denied, _, retry := w.delayed()
	assert.Equal(t, []string{"label a"}, denied)
	assert.Len(t, w.filter(retry, []edit{e}), 1)

	w.startSync(retry)
	w.startSync(retry.Add(time.Minute))
	assert.Empty(t, w)
}

func TestAContestedEntryIsListedOnlyWhileASyncWantsIt(t *testing.T) {
	w, e := writeBackoff{}, edit{entry: labelEntry("a"), value: "=1"}
	for range contestedAfter {
		w.recordWrite(start, e)
	}
	w.startSync(start)
	w.filter(start, []edit{e})
	denied, contested, retryAt := w.delayed()
	assert.Empty(t, denied)
	assert.Equal(t, []string{"label a"}, contested)
	assertDelay(t, retryAt, time.Second, 1100*time.Millisecond)

	w.startSync(start)
	_, contested, retryAt = w.delayed()
	assert.Empty(t, contested)
	assert.Zero(t, retryAt)
}

func TestAnEntryThatWeKeepChangingIsNotContested(t *testing.T) {
	w := writeBackoff{}
	for i := range 20 {
		assert.False(t, w.recordWrite(start, edit{entry: labelEntry("a"), value: []string{"=1", "=2"}[i%2]}))
	}
}

func TestADenialIsForOneValueAndEndsWithAWrite(t *testing.T) {
	w, e := writeBackoff{}, edit{entry: labelEntry("a"), value: "=1"}
	w.recordDenial(start, e)
	assert.True(t, w.denied(e.entry, "=1"))
	assert.False(t, w.denied(e.entry, "=2"))
	w.recordWrite(start.Add(deniedRetry), e)
	assert.False(t, w.denied(e.entry, "=1"))
}

func TestRepeatsAreCountedAgainAfterAQuietTime(t *testing.T) {
	w, e := writeBackoff{}, edit{entry: labelEntry("a"), value: "=1"}
	for range contestedAfter - 1 {
		w.recordWrite(start, e)
	}
	assert.False(t, w.recordWrite(start.Add(time.Minute), e))
}

func TestADenialIsRememberedUntilItsRetryEvenIfThatIsLate(t *testing.T) {
	w, e := writeBackoff{}, edit{entry: labelEntry("a"), value: "=1"}
	w.recordDenial(start, e)
	w.startSync(start.Add(time.Hour))
	assert.True(t, w.denied(e.entry, e.value))
}
