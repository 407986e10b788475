package kernel

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"nodefit.io/nodefit/probes/probetest"
)

func TestAnXFSRecoveryMendsOnlyIfNothingFailedDuringIt(t *testing.T) {
	const (
		mounting = "XFS (vda): Mounting V5 Filesystem 0c1f0a52-7d3e-4b7a-9c55-2f6a8e1d4b90"
		starting = "XFS (vda): Starting recovery (logdev: internal)"
		shutdown = "XFS (vda): Filesystem has been shut down due to log error (0x2)."
		ending   = "XFS (vda): Ending recovery (logdev: internal)"
	)
	failed := []string{"FilesystemFailed vda"}
	for name, tc := range map[string]struct{ log, want []string }{
		"a good recovery":              {log: []string{shutdown, mounting, starting, ending}},
		"in an old kernel's words":     {log: []string{shutdown, "XFS (vda): Mounting Filesystem", ending}},
		"a shutdown during it":         {log: []string{mounting, starting, shutdown, ending}, want: failed},
		"its start has left the log":   {log: []string{shutdown, ending}, want: failed},
		"a good one after a bad one":   {log: []string{mounting, starting, shutdown, ending, starting, ending}},
		"a clean mount after a repair": {log: []string{starting, shutdown, ending, mounting, "XFS (vda): Ending clean mount"}},
		"one that has not ended":       {log: []string{shutdown, mounting, starting}, want: failed},
		"another device starts":        {log: []string{starting, shutdown, "XFS (vdb): Starting recovery (logdev: internal)", ending}, want: failed},
		"another device fails":         {log: []string{shutdown, starting, "XFS (vdb): User initiated shutdown received.", ending}},
	} {
		t.Run(name, func(t *testing.T) {
			agent := probetest.Start(t, Definition, "", simpleHost.With(table("25 1 254:0 / / rw - xfs /dev/vda rw")))
			agent.Log(tc.log...)
			agent.Advance(time.Second)
			assert.Equal(t, tc.want, agent.Check().Problems())
			agent.Restart()
			assert.Equal(t, tc.want, agent.Check().Problems(), "after a restart")
		})
	}
}
