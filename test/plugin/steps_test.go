package plugin

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/clientcmd"

	api "nodefit.io/nodefit/internal/cluster"
	"nodefit.io/nodefit/internal/fleet"
	"nodefit.io/nodefit/internal/maintenance"
	"nodefit.io/nodefit/test/lab"
)

// A job is a maintenance.Command that does not block.
type job struct{ finished bool }

func (job) Prepare(context.Context, *corev1.Node, fleet.Maintenance) (string, error) {
	return "job", nil
}

func (j job) Run(context.Context, string, string) (bool, error) { return j.finished, nil }

// This is how a reconciler calls the steps, if it restarts after every call.
func TestStepsReturnWhileTheyWaitAndANewWorkerTakesOver(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	const node = "stepped"
	add(t, healthy(node))
	runPod(t, podOn(node, "broker", "StatefulSet"))
	setDisruptionBudget(t, "broker", 1, 1)

	config, err := clientcmd.BuildConfigFromFlags("", string(operator))
	require.NoError(t, err)
	client, err := api.New(config)
	require.NoError(t, err)
	worker := func() *maintenance.Worker {
		return maintenance.NewWorker(client, node, fleet.Owner{Kind: fleet.ByCommand, ID: "test"}, nil)
	}
	isDone := func(done bool, err error) bool {
		require.NoError(t, err)
		return done
	}
	phase := func() fleet.Phase {
		record, _ := fleet.MaintenanceOf(getNode(t, node))
		return record.Phase
	}
	options := maintenance.Options{Reason: "test", Timeout: time.Hour}

	_, err = worker().Plan(ctx, maintenance.Plan{Record: fleet.Maintenance{Reason: "test"}})
	require.NoError(t, err)
	require.NoError(t, worker().Cordon(ctx))
	assert.False(t, isDone(worker().Drain(ctx, options)))
	assert.Equal(t, fleet.Draining, phase())
	assert.Equal(t, []string{"broker"}, podsOn(t, node))

	setDisruptionBudget(t, "broker", 0, 1)
	require.NoError(t, lab.Await(ctx, func(ctx context.Context) error {
		if !isDone(worker().Drain(ctx, options)) {
			return errors.New("not drained yet")
		}
		return nil
	}))
	assert.False(t, isDone(worker().Work(ctx, job{finished: false})))
	assert.Equal(t, fleet.Drained, phase())
	assert.True(t, isDone(worker().Work(ctx, job{finished: true})))
	assert.Equal(t, fleet.Worked, phase())

	assert.False(t, isDone(worker().Release(ctx, maintenance.ReleaseOptions{Timeout: time.Hour})), "no agent has answered the recheck")
	assert.Contains(t, operator.succeeds(t, "release", node, "--force"), "released, and uncordoned")
	assert.ErrorIs(t, worker().Cordon(ctx), maintenance.ErrReleased)
}
