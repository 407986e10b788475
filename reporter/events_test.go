package reporter

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/util/validation"

	"nodefit.io/nodefit/internal/verdict"
)

var gateClosed = verdict.Event{Type: verdict.Warning, Reason: "GateClosed", Message: "gate gpu is closed"}

func TestWhenAnEventCountsAsARepeat(t *testing.T) {
	for name, c := range map[string]struct {
		second    verdict.Event
		after     time.Duration
		wantCount int
	}{
		"the same, within the hour":              {gateClosed, 59 * time.Minute, 2},
		"not once the API server has dropped it": {gateClosed, 61 * time.Minute, 1},
		"not with another message":               {verdict.Event{Type: verdict.Warning, Reason: "GateClosed", Message: "gate clock is closed"}, 0, 1},
	} {
		t.Run(name, func(t *testing.T) {
			history := eventHistory{}
			first := history.next(start, "node-1", gateClosed)
			history.recordWrite(gateClosed, first)
			second := history.next(start.Add(c.after), "node-1", c.second)
			assert.Equal(t, c.wantCount, second.count)
			assert.Equal(t, c.wantCount > 1, second.name == first.name)
		})
	}
}

func TestEachRepeatKeepsAnEventAlive(t *testing.T) {
	history := eventHistory{}
	for i := range 5 {
		s := history.next(start.Add(time.Duration(i)*50*time.Minute), "node-1", gateClosed)
		assert.Equal(t, i+1, s.count)
		history.recordWrite(gateClosed, s)
	}
}

func TestAnEventThatWasNotWrittenIsNotCounted(t *testing.T) {
	history := eventHistory{}
	history.next(start, "node-1", gateClosed)
	assert.Equal(t, 1, history.next(start, "node-1", gateClosed).count)
}

func TestNodesWithLongNamesGetValidAndDistinctEventNames(t *testing.T) {
	long := strings.Repeat("n", 252)
	a, b := eventHistory{}.next(start, long+"a", gateClosed), eventHistory{}.next(start, long+"b", gateClosed)
	assert.Empty(t, validation.IsDNS1123Subdomain(a.name))
	assert.NotEqual(t, a.name, b.name)
}

func TestEventsThatDoNotFitTheQueueAreCountedAsDropped(t *testing.T) {
	r := idleReporter(t)
	r.RecordEvents(slices.Repeat([]verdict.Event{gateClosed}, eventQueueSize+1)...)
	r.Tell(gateClosed)
	assert.Len(t, r.events, eventQueueSize)
	assert.Equal(t, uint64(2), r.Status().EventsDropped)
}
