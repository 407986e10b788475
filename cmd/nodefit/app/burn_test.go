package app

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/internal/testreport"
	"nodefit.io/nodefit/probes/probetest"
)

func TestBurnRefusesBadUsage(t *testing.T) {
	for args, complaint := range map[string]string{
		"--duration 0":                "--duration 0s: use from 1s to 168h",
		"--duration 9999h":            "use from 1s to 168h",
		"--duration soon":             "--duration",
		"--test cpu,ram":              `--test "ram": the tests are `,
		"--test disk":                 "needs --disk-dir",
		"--test cpu --disk-dir /a":    "leaves out disk",
		"--disk-dir=":                 "--disk-dir is empty",
		"--disk-dir /a --disk-dir /a": "twice",
		"--memory-size 4":             "such as 512Mi",
		"--memory-size 1Mi":           "use 4 MiB or more",
		"--disk-size 1Ki":             "use 4 MiB or more",
		"-o xml":                      "use one of table, json, yaml",
		"--replay /a":                 "unknown flag",
		"--host-root /no/such/folder": "/no/such/folder",
		"cpu":                         `"cpu"`,
	} {
		t.Run(args, func(t *testing.T) {
			var stdout, stderr strings.Builder
			assert.Equal(t, 64, execute(t.Context(), NewCommand(), strings.Fields("burn "+args), &stdout, &stderr))
			assert.Contains(t, stderr.String(), complaint)
			assert.Empty(t, stdout.String())
		})
	}
}

// A podLog gets stdout and stderr together, and calls onWrite before each write.
type podLog struct {
	text    bytes.Buffer
	onWrite func()
}

func (l *podLog) Write(p []byte) (int, error) {
	l.onWrite()
	return l.text.Write(p)
}

// burnInPod runs real tests under a made-up host, whose log and devices no other work can touch.
func burnInPod(ctx context.Context, t *testing.T, args string, onWrite func(*probetest.Node)) (code int, report testreport.Report) {
	n := probetest.New(t, probetest.Files{
		"proc/meminfo": "MemTotal: 1048576 kB\nMemFree: 1048576 kB\nMemAvailable: 1048576 kB\n",
		"sys/devices/system/edac/mc/mc0/dimm0/dimm_ce_count": "0",
	})
	log := &podLog{onWrite: func() { onWrite(n) }}
	code = execute(ctx, NewCommand(), strings.Fields("burn -o json --memory-size 16Mi --host-root "+n.Dir+" "+args), log, log)
	const start = "{\n  \"apiVersion\": \"nodefit.io/v1\",\n  \"kind\": \"TestReport\","
	progress, rest, found := strings.Cut(log.text.String(), "\n"+start)
	require.True(t, found, log.text.String())
	assert.Contains(t, progress, "Testing ")
	require.NoError(t, json.Unmarshal([]byte(start+rest), &report), "nothing follows the report")
	return code, report
}

func TestBurnFailsForAnErrorUnderLoad(t *testing.T) {
	code, report := burnInPod(t.Context(), t, "--duration 1s --test memory", func(n *probetest.Node) {
		n.Write(probetest.Files{"sys/devices/system/edac/mc/mc0/dimm0/dimm_ce_count": "1"})
	})
	assert.Equal(t, 2, code)
	require.Len(t, report.Tests, 2)
	assert.Equal(t, nodeapi.OK, report.Tests[0].Status, report.Tests[0].Findings)
	assert.Equal(t, "CorrectedMemoryErrors", report.Tests[1].Findings[0].Reason)
}

func TestBurnFindsNoWrongResultOnThisMachine(t *testing.T) {
	_, report := burnInPod(t.Context(), t, "--duration 1s --test cpu,memory,disk --disk-size 8Mi --disk-dir "+t.TempDir(), func(*probetest.Node) {})
	require.Len(t, report.Tests, 4)
	for _, test := range report.Tests {
		for _, f := range test.Findings {
			// Speeds depend on other work, and the temporary folder may be in memory.
			mayHappen := f.Reason == testreport.SlowPart.Name || test.Name == "disk" && f.Reason == testreport.CouldNotTest.Name
			assert.True(t, mayHappen || f.Severity == testreport.Info && f.Reason != testreport.CouldNotTest.Name, f)
		}
	}
}

func TestBurnReportsWhenInterrupted(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	code, report := burnInPod(ctx, t, "--duration 1h --test cpu,memory", func(*probetest.Node) { interrupt() })
	assert.Equal(t, 3, code)
	require.Len(t, report.Tests, 3)
	assert.Equal(t, nodeapi.Unknown, report.Tests[0].Status)
	assert.Equal(t, nodeapi.Unknown, report.Tests[1].Status)
}

// BenchmarkBurnOnASoundMachine runs the real program on this machine, counts its statuses, and
// fails if one is "fail". Run it with -benchtime 50x, best while the machine is busy.
func BenchmarkBurnOnASoundMachine(b *testing.B) {
	program, dir := filepath.Join(b.TempDir(), "nodefit"), b.TempDir()
	out, err := exec.Command("go", "build", "-o", program, "..").CombinedOutput()
	require.NoError(b, err, "%s", out)
	counts := map[nodeapi.Status]float64{nodeapi.OK: 0, nodeapi.Warn: 0, nodeapi.Fail: 0, nodeapi.Unknown: 0}
	figures := map[string][]float64{}
	for b.Loop() {
		out, err := exec.CommandContext(b.Context(), program, "burn", "-o", "json", "--duration", "3s",
			"--memory-size", "512Mi", "--disk-dir", dir, "--disk-size", "64Mi").Output()
		if _, exited := errors.AsType[*exec.ExitError](err); !exited {
			require.NoError(b, err)
		}
		var report testreport.Report
		require.NoError(b, json.Unmarshal(out, &report))
		counts[report.Status]++
		for _, test := range report.Tests {
			if test.Status != nodeapi.OK && test.Status != nodeapi.Absent {
				b.Log(test.Findings)
			}
			for _, f := range test.Figures {
				figures[f.Name] = append(figures[f.Name], f.Value)
			}
		}
	}
	for name, values := range figures {
		slices.Sort(values)
		b.Logf("%s: %d figures from %v to %v, median %v", name, len(values), values[0], values[len(values)-1], values[len(values)/2])
	}
	for status, n := range counts {
		b.ReportMetric(n, string(status))
	}
	assert.Zero(b, counts[nodeapi.Fail])
	left, err := os.ReadDir(dir)
	require.NoError(b, err)
	assert.Empty(b, left)
}
