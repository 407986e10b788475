package kernel

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"nodefit.io/nodefit/probes/internal/storage"
	"nodefit.io/nodefit/probes/probetest"
)

func TestARecordWaitsForTheMountTable(t *testing.T) {
	const (
		lockup    = "watchdog: Watchdog detected hard LOCKUP on cpu 3"
		remounted = "EXT4-fs (vda): mounted filesystem with ordered data mode"
		corrupt   = "EXT4-fs error (device vda): ext4_lookup:1855: inode #2: comm ls: deleted inode referenced: 12"
	)
	var flood []string
	for i := range 2 * maxUnjudged {
		flood = append(flood, ioError(fmt.Sprint("loop", i)))
	}
	for name, tc := range map[string]struct {
		log           []string
		restart       bool
		wait          time.Duration
		before, after []string
	}{
		"a quiet log":        {},
		"the root fails":     {log: []string{readOnly("vda")}, after: []string{"FilesystemFailed vda"}},
		"a pod's volume":     {log: []string{readOnly("vdz")}},
		"mounted again":      {log: []string{readOnly("vda"), remounted}},
		"and fails again":    {log: []string{readOnly("vda"), remounted, readOnly("vda")}, after: []string{"FilesystemFailed vda"}},
		"an error":           {log: []string{corrupt}, after: []string{"FilesystemError vda"}},
		"an error, long ago": {log: []string{corrupt}, wait: 48 * time.Hour},
		"after a flood":      {log: append(flood, readOnly("vda")), after: []string{"FilesystemFailed vda"}},
		"a later record counts, and the agent restarts": {
			log: []string{readOnly("vda"), lockup}, restart: true,
			before: []string{"HardLockup cpu3"}, after: []string{"FilesystemFailed vda", "HardLockup cpu3"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			agent := probetest.Start(t, Definition, "", probetest.Files{"proc/1/mountinfo/": ""})
			agent.Log(tc.log...)
			out := agent.Check()
			assert.ErrorContains(t, out.Err, "without the mount table")
			assert.Equal(t, tc.before, out.Problems())

			agent.Remove("proc/1/mountinfo")
			agent.Write(table("25 1 254:0 / / rw - ext4 /dev/vda rw"))
			agent.Advance(tc.wait + storage.FaultMaxAge)
			if tc.restart {
				agent.Restart()
			}
			out = agent.Check()
			assert.NoError(t, out.Err)
			assert.Equal(t, tc.after, out.Problems())

			agent.Ack()
			assert.Equal(t, probetest.OK, agent.Check().Status)
		})
	}
}

func TestAReplayNeedsNoMountTableUntilAFilesystemFails(t *testing.T) {
	agent := probetest.Start(t, Definition, "", nil)
	agent.Log("EXT4-fs (vda): mounted filesystem with ordered data mode")
	assert.Equal(t, probetest.OK, agent.Check().Status)
	agent.Log(readOnly("vda"))
	assert.Equal(t, probetest.Unknown, agent.Check().Status)
}
