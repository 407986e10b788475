package lab

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodefit.io/nodefit/test/need"
)

// New starts a cluster that lasts as long as the test. A start costs several
// CPU-seconds, so let subtests share one, each with Nodes of its own.
func New(t testing.TB, options Options) *Cluster {
	t.Helper()
	c, err := Start(t.Context(), options)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, c.Stop()) })
	return c
}

// FirstRelease returns the first release, built. Without git history to take it
// from, it stops the test as package need does.
func FirstRelease(t testing.TB) Release {
	t.Helper()
	first, err := BuildFirstRelease(t.Context())
	if errors.Is(err, ErrNoHistory) {
		need.Missing(t, err.Error())
	}
	require.NoError(t, err)
	return first
}

// NewHost makes a host with the given files that lasts as long as the test.
func NewHost(t testing.TB, files map[string]string) *Host {
	t.Helper()
	h, err := CreateHost(t.TempDir())
	require.NoError(t, err)
	require.NoError(t, h.WriteAll(files))
	return h
}

// NewAgent starts an agent that lasts as long as the test, and shows the end of
// its log if the test fails.
func (c *Cluster) NewAgent(t testing.TB, options AgentOptions) *Agent {
	t.Helper()
	a, err := c.StartAgent(t.Context(), options)
	require.NoError(t, err)
	t.Cleanup(func() {
		a.Kill()
		if t.Failed() {
			t.Logf("the log of the agent on %s ends:\n%s", a.Node, tail(a.Log()))
		}
	})
	return a
}

// NewController starts a controller that lasts as long as the test, and shows
// the end of its log if the test fails. It is then stopped gracefully, so that
// the next one need not wait for its Lease.
func (c *Cluster) NewController(t testing.TB, options ControllerOptions) *Controller {
	t.Helper()
	ctl, err := c.StartController(t.Context(), options)
	require.NoError(t, err)
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("the log of the controller at %s ends:\n%s", ctl.URL, tail(ctl.Log()))
		}
		_ = ctl.Stop() // The test may have killed it.
	})
	return ctl
}
