package controller

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/test/lab"
)

// shortLease gives a killed leader a successor in about three seconds.
const shortLease = "leader: {leaseDuration: 3s}\n"

func TestAStandbyTakesOverFromAKilledLeader(t *testing.T) {
	options := lab.ControllerOptions{Config: shortLease, Namespace: newNamespace(t)}
	first := cluster.NewController(t, options)
	require.NoError(t, first.AwaitLeading(t.Context()))
	second := cluster.NewController(t, options)
	awaitMetric(t, second, "leader 0")
	_, err := second.Get(t.Context(), "/healthz")
	assert.NoError(t, err)

	first.Kill()
	require.NoError(t, second.AwaitLeading(t.Context()))
}

func TestTheLeaseIsReleasedOnSIGTERM(t *testing.T) {
	c := cluster.NewController(t, lab.ControllerOptions{Namespace: newNamespace(t)})
	require.NoError(t, c.AwaitLeading(t.Context()))
	require.NotEmpty(t, leaseHolder(t, c))
	require.NoError(t, c.Stop())
	assert.Empty(t, leaseHolder(t, c))
}

func TestALeaderThatLosesTheLeaseExits(t *testing.T) {
	c := cluster.NewController(t, lab.ControllerOptions{Config: shortLease, Namespace: newNamespace(t)})
	require.NoError(t, c.AwaitLeading(t.Context()))
	taken := `{"spec":{"holderIdentity":"another","leaseDurationSeconds":600,"renewTime":"` + time.Now().UTC().Format(metav1.RFC3339Micro) + `"}}`
	_, err := cluster.Client.CoordinationV1().Leases(c.Namespace).Patch(t.Context(), nodeapi.ControllerName, types.MergePatchType, []byte(taken), metav1.PatchOptions{})
	require.NoError(t, err)

	require.NoError(t, lab.Await(t.Context(), func(context.Context) error {
		select {
		case <-c.Done():
			return nil
		default:
			return errors.New("it still runs")
		}
	}))
	assert.ErrorContains(t, c.Stop(), "nodefit-controller: leader election lost")
	assert.Equal(t, "another", leaseHolder(t, c))
}

func leaseHolder(t *testing.T, c *lab.Controller) string {
	t.Helper()
	lease, err := cluster.Client.CoordinationV1().Leases(c.Namespace).Get(t.Context(), nodeapi.ControllerName, metav1.GetOptions{})
	require.NoError(t, err)
	return *lease.Spec.HolderIdentity
}
