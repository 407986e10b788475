package controller

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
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

func TestTheLeaseIsReleasedOnSIGTERM(t *testing.T) {
	c := cluster.NewController(t, lab.ControllerOptions{Namespace: newNamespace(t)})
	require.NoError(t, c.AwaitLeading(t.Context()))
	_, err := c.Get(t.Context(), "/healthz")
	require.NoError(t, err)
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

func TestAControllerWithNoRightsIsNotReadyAndStillStops(t *testing.T) {
	nobody, err := cluster.User("nobody")
	require.NoError(t, err)
	port, err := lab.FreePort()
	require.NoError(t, err)
	address := fmt.Sprint("127.0.0.1:", port)
	process, err := lab.StartProcess(exec.Command(binary, "--kubeconfig", nobody.Kubeconfig, "--namespace", "default", "--listen", address), filepath.Join(t.TempDir(), "log"))
	require.NoError(t, err)
	t.Cleanup(process.Kill)
	require.NoError(t, process.Await(t.Context(), func(context.Context) error {
		if !strings.Contains(process.Log(), "nodes is forbidden") {
			return errors.New("the log does not name the missing right")
		}
		return nil
	}))
	response, err := http.Get("http://" + address + "/readyz")
	require.NoError(t, err)
	defer response.Body.Close()
	assert.Equal(t, http.StatusServiceUnavailable, response.StatusCode)
	assert.NoError(t, process.Stop())
}

func leaseHolder(t *testing.T, c *lab.Controller) string {
	t.Helper()
	lease, err := cluster.Client.CoordinationV1().Leases(c.Namespace).Get(t.Context(), nodeapi.ControllerName, metav1.GetOptions{})
	require.NoError(t, err)
	return *lease.Spec.HolderIdentity
}
