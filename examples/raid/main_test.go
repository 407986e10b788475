package main

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"nodefit.io/nodefit/probes/probetest"
)

func TestAnArrayFailsWhileItLacksTooManyMembers(t *testing.T) {
	agent := probetest.Start(t, raid, "tolerate: 1", nil)
	assert.Equal(t, probetest.Absent, agent.Check().Status)

	agent.Write(probetest.Files{"sys/block/md0/md/degraded": "2\n"})
	assert.Equal(t, []string{"ArrayDegraded md0"}, agent.Check().Problems())

	agent.Write(probetest.Files{"sys/block/md0/md/degraded": "1\n"})
	assert.Equal(t, probetest.OK, agent.Check().Status)
}
