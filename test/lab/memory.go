package lab

import (
	"testing"

	"github.com/prometheus/procfs"
	"github.com/stretchr/testify/require"
)

// PeakMiB returns the most memory that the process has had resident.
func (p *Process) PeakMiB(t testing.TB) float64 {
	t.Helper()
	process, err := procfs.NewProc(p.PID())
	require.NoError(t, err)
	status, err := process.NewStatus()
	require.NoError(t, err)
	return float64(status.VmHWM) / (1 << 20)
}
