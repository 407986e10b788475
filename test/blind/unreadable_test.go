package blind

import (
	"path"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodefit.io/nodefit/config"
	"nodefit.io/nodefit/probes/kernel"
	"nodefit.io/nodefit/probes/nvme"
	"nodefit.io/nodefit/probes/probetest"
)

func TestAFileThatFailsToReadMakesItsProbeUnknown(t *testing.T) {
	for _, d := range config.Builtins() {
		files, readsFiles := healthy[d.Name]
		if !readsFiles {
			continue
		}
		require.Equal(t, probetest.OK, probetest.Start(t, d, "", files).Check().Status, d.Name)
		for name, content := range files {
			if strings.HasPrefix(content, "-> ") {
				continue
			}
			agent := probetest.Start(t, d, "", files)
			agent.Remove(name)
			if folder, ok := strings.CutSuffix(name, "/"); ok {
				agent.Write(probetest.Files{folder: "-> " + path.Base(folder)}) // a loop
			} else {
				agent.Write(probetest.Files{name + "/": ""}) // even root cannot read a folder
			}
			assert.Equal(t, probetest.Unknown, agent.Check().Status, "%s: %s", d.Name, name)
		}
	}
}

func TestAMountTableWithNoMountsIsUnknown(t *testing.T) {
	for _, content := range []string{"", "junk\n"} {
		agent := probetest.Start(t, kernel.Definition, "", probetest.Files{"proc/1/mountinfo": content})
		assert.Equal(t, probetest.Unknown, agent.Check().Status)
	}
}

func TestOnlyAFailedRequestForSMARTIsUnknown(t *testing.T) {
	for answer, want := range map[string]probetest.Status{
		`{"error": "input/output error", "errno": 5}`:         probetest.Unknown,
		`{"error": "interrupted system call", "errno": 4}`:    probetest.Unknown,
		`{"error": "operation not permitted", "errno": 1}`:    probetest.OK,
		`{"error": "refused to give its SMART page: 0x4002"}`: probetest.OK,
	} {
		agent := probetest.Start(t, nvme.Definition, "", healthy["nvme"].With(probetest.Files{"answers/dev/nvme0.json": answer}))
		assert.Equal(t, want, agent.Check().Status, answer)
	}
}
