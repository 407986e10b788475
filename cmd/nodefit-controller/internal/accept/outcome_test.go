package accept

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/internal/testoutput"
	"nodefit.io/nodefit/internal/testreport"
)

func testWith(name string, findings ...testreport.Finding) testreport.Test {
	test := testreport.Test{Name: name, Status: nodeapi.OK}
	test.Add(findings...)
	return test
}

func logOf(t *testing.T, tests ...testreport.Test) string {
	text, err := json.MarshalIndent(testreport.New(tests...), "", "  ")
	require.NoError(t, err)
	return string(text) + "\n"
}

func TestHowAContainersEndIsJudged(t *testing.T) {
	const burn = testoutput.Nodefit
	warning := testreport.TestWarned.On("cpu3", "is warm")
	for name, c := range map[string]struct {
		output testoutput.Format
		exit   int32
		reason string
		log    string
		want   nodeapi.Status
	}{
		"success":                     {want: nodeapi.OK},
		"a failure":                   {exit: 1, want: nodeapi.Fail},
		"dcgmi's failure":             {exit: 226, want: nodeapi.Fail},
		"a plugin's unknown":          {exit: 3, want: nodeapi.Unknown},
		"no such program":             {exit: 127, want: nodeapi.Unknown},
		"it never started":            {exit: 128, reason: "StartError", want: nodeapi.Unknown},
		"a child ran out of memory":   {exit: 1, reason: "OOMKilled", want: nodeapi.Unknown},
		"a pass":                      {output: burn, log: logOf(t, testWith("cpu")), want: nodeapi.OK},
		"a pass, and then a crash":    {output: burn, exit: 1, log: logOf(t, testWith("cpu")), want: nodeapi.Unknown},
		"success, with no report":     {output: burn, log: "done\n", want: nodeapi.Unknown},
		"a warning":                   {output: burn, exit: 1, log: logOf(t, testWith("cpu", warning)), want: nodeapi.Warn},
		"a warning, and dcgmi's 226":  {output: burn, exit: 226, log: logOf(t, testWith("cpu", warning)), want: nodeapi.Warn},
		"a warning, and then death":   {output: burn, exit: 137, log: logOf(t, testWith("cpu", warning)), want: nodeapi.Unknown},
		"nothing to test":             {output: burn, log: logOf(t, testreport.Test{Name: "gpu", Status: nodeapi.Absent}), want: nodeapi.Unknown},
		"a fault from before":         {output: burn, exit: 1, log: logOf(t, testWith("probes", testreport.FaultBeforeTests.On("gpu", "Xid 79"))), want: nodeapi.OK},
		"a warning and an untested":   {output: burn, exit: 1, log: logOf(t, testWith("cpu", warning), testWith("gpu", testreport.CouldNotTest.On("", "busy"))), want: nodeapi.Unknown},
		"a wrong bit, and then death": {output: burn, exit: 137, log: logOf(t, testWith("cpu", testreport.WrongResult.On("cpu3", "wrong"))), want: nodeapi.Fail},
	} {
		test := TestConfig{Output: c.output}.outcome("t", corev1.ContainerStateTerminated{ExitCode: c.exit, Reason: c.reason}, []byte(c.log))
		assert.Equal(t, c.want, test.Status, name)
		assert.Equal(t, c.want == nodeapi.OK, len(test.Findings) == 0, name)
	}
}

func TestAnOutcomeKeepsTheWorstAndStaysSmall(t *testing.T) {
	gpu := testWith("gpu")
	for i := range 12 {
		gpu.Add(testreport.TestWarned.On(fmt.Sprint("GPU ", i), "is warm"))
		gpu.Figures = append(gpu.Figures, testreport.Figure{Name: "copy", Subject: fmt.Sprint("GPU ", i), Model: "H100", Value: float64(50 + (i+5)%12), Unit: "GB/s"})
	}
	log := logOf(t, gpu, testWith("memory", testreport.DataCorrupted.On("node0", "bit 3")))
	test := TestConfig{Output: testoutput.Nodefit}.outcome("burn", corev1.ContainerStateTerminated{ExitCode: 2}, []byte(log))
	require.Len(t, test.Findings, maxFindings)
	assert.Equal(t, "DataCorrupted", test.Findings[0].Reason)
	require.Len(t, test.Figures, 1)
	assert.Equal(t, "GPU 7", test.Figures[0].Subject)

	turnFailuresIntoWarnings(&test)
	assert.Equal(t, nodeapi.Warn, test.Status)
}
