package reporter

import (
	"log/slog"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"nodefit.io/nodefit/internal/nodeapi"
)

// idleReporter returns a Reporter that is never run, and so makes no request.
// It also discards the log until the test ends.
func idleReporter(t *testing.T) *Reporter {
	logger := slog.Default()
	slog.SetDefault(slog.New(slog.DiscardHandler))
	t.Cleanup(func() { slog.SetDefault(logger) })
	r, err := New(&rest.Config{}, "node-1", "nodefit")
	require.NoError(t, err)
	return r
}

func TestStatusShowsTheLastPlanThatWasWritten(t *testing.T) {
	s, written := idleReporter(t).newSyncer(newNode()), openPlan()
	assert.ErrorIs(t, s.Status().Err, errStarting)
	s.recordSync(written, nil)
	assert.NoError(t, s.Status().Err)
	s.recordSync(closedPlan(), errNoResponse)
	assert.ErrorIs(t, s.Status().Err, errNoResponse)
	assert.Same(t, written, s.Status().Plan)
}

func TestStatusNamesWhatIsNotAsPlanned(t *testing.T) {
	s := idleReporter(t).newSyncer(newNode())
	s.editor.writeBackoff.recordDenial(start, edit{entry: taintEntry(failedTaint.Key), value: failedTaint.String()})
	s.editor.labelConflicts = []string{"a"}
	s.recordSync(closedPlan(), nil)
	status := s.Status()
	assert.Equal(t, map[string]nodeapi.Withheld{"gpu": nodeapi.WriteDenied}, status.Withheld)
	assert.Equal(t, []string{"taint nodefit.io/gpu"}, status.Denied)
	assert.Equal(t, []string{"a"}, status.Conflicts)
	assert.Empty(t, status.Contested)
}

func TestStatusIsNotHealthyWithoutAWatchOrANode(t *testing.T) {
	s := idleReporter(t).newSyncer(newNode())
	s.recordSync(openPlan(), nil)
	s.nodes.setError(errNoResponse)
	assert.ErrorIs(t, s.Status().Err, errNoResponse)
	require.NoError(t, s.nodes.Replace(nil, "1"))
	assert.ErrorIs(t, s.Status().Err, errNoNode)
}

func TestOnlyALastingDenialMakesAnEvent(t *testing.T) {
	s := idleReporter(t).newSyncer(newNode())
	fail := func(times int, err error) {
		for range times {
			s.recordSync(openPlan(), err)
		}
	}
	fail(6, errForbidden)
	fail(10, errNoResponse)
	fail(6, errForbidden)
	assert.Empty(t, s.events)
	fail(10, errForbidden)
	require.Len(t, s.events, 1)
	assert.Equal(t, "WriteDenied", (<-s.events).Reason)
}

func TestWritesAreCountedByOutcome(t *testing.T) {
	r, conflict := idleReporter(t), apierrors.NewConflict(schema.GroupResource{}, "x", errNoResponse)
	for _, err := range []error{nil, conflict, conflict, errForbidden, errThrottled, errNoResponse} {
		r.countWrite(err)
	}
	status := r.Status()
	assert.Equal(t, []uint64{1, 2, 3}, []uint64{status.Writes, status.WriteConflicts, status.WriteErrors})
}
