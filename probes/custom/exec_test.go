package custom

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/probetest"
)

func execNode(t *testing.T) *probetest.Node {
	n := probetest.New(t, nil)
	n.AllowExec = true
	return n
}

func TestExec(t *testing.T) {
	t.Setenv("API_TOKEN", "hunter2")
	t.Setenv("NODE_NAME", "node-1")
	nagios := func(script string) Exec { return Exec{Shell: script, Codes: "nagios"} }
	prints := func(json, then string) Exec { return Exec{Shell: "echo '" + json + "'; " + then, Output: "json"} }
	for name, c := range map[string]struct {
		exec          Exec
		want, unknown string
	}{
		"0 passes":                {exec: Exec{Command: []string{"true"}}},
		"1 fails with the output": {exec: Exec{Shell: "echo '  disk is full'; echo noise >&2; exit 1"}, want: "fail CommandFailed sh: disk is full"},
		"1 fails in silence":      {exec: Exec{Command: []string{"false"}}, want: "fail CommandFailed false: exit status 1"},
		"2 is unknown":            {exec: Exec{Shell: "echo no such disk >&2; exit 2"}, unknown: "sh: exit status 2: no such disk"},
		"a signal is unknown":     {exec: Exec{Shell: "kill -9 $$"}, unknown: "signal: killed"},
		"no such file":            {exec: Exec{Command: []string{"/no/such"}}, unknown: "/no/such: no such file"},
		"no such program":         {exec: Exec{Command: []string{"no-such"}}, unknown: "no-such was not run: it is not in the PATH"},
		"no host to run in":       {exec: Exec{Command: []string{"true"}, HostRoot: true}, unknown: "needs a live host"},
		"no shell sees arguments": {exec: Exec{Command: []string{"sh", "-c", `echo "$1"; exit 1`, "sh", "$(id); %s *"}}, want: "fail CommandFailed sh: $(id); %s *"},
		"nothing is inherited":    {exec: Exec{Shell: `echo "$API_TOKEN/$NODE_NAME/$DISK"; exit 1`, Env: map[string]string{"DISK": "sda"}}, want: "fail CommandFailed sh: /node-1/sda"},
		"input is empty":          {exec: Exec{Command: []string{"cat"}}},
		"a flood is cut":          {exec: Exec{Shell: "head -c 5000000 /dev/zero | tr '\\0' x && head -c 5000000 /dev/zero >&2 && exit 1"}, want: "fail CommandFailed sh: " + strings.Repeat("x", maxOutput)},

		"Nagios warning":  {exec: nagios("echo 'DISK WARNING | used=91%'; exit 1"), want: "warn CommandWarning sh: DISK WARNING"},
		"Nagios critical": {exec: nagios("echo DISK CRITICAL; echo detail; exit 2"), want: "fail CommandFailed sh: DISK CRITICAL"},
		"Nagios unknown":  {exec: nagios("echo bad option; exit 3"), unknown: "bad option"},

		"JSON with nothing to say":   {exec: prints(`{}`, "")},
		"JSON findings":              {exec: prints(`{"findings":[{"reason":"FanSlow","severity":"warn","subject":"fan1","message":"slow"}]}`, ""), want: "warn FanSlow fan1: slow"},
		"JSON explains the code":     {exec: prints(`{"findings":[{"reason":"FanDead"}]}`, "exit 1"), want: "fail FanDead sh: reported by sh"},
		"JSON cannot excuse it":      {exec: prints(`{}`, "exit 1"), want: "fail CommandFailed sh: exit status 1"},
		"no JSON is not health":      {exec: prints(``, ""), unknown: "not a JSON report"},
		"nor is a misspelt key":      {exec: prints(`{"finding":[]}`, ""), unknown: `unknown field "finding"`},
		"nor a second report":        {exec: prints(`{} {}`, ""), unknown: "goes on after"},
		"bad JSON keeps the failure": {exec: prints(`oops`, "exit 1"), want: "fail CommandFailed sh: oops", unknown: "not a JSON report"},
		"a bad reason":               {exec: prints(`{"findings":[{"reason":"fan dead"}]}`, ""), unknown: "CamelCase"},
		"a bad severity":             {exec: prints(`{"findings":[{"reason":"X","severity":"high"}]}`, ""), unknown: "not a severity"},
		"a bad feature":              {exec: prints(`{"features":{"*":""}}`, ""), unknown: "feature's key"},
	} {
		t.Run(name, func(t *testing.T) {
			n := execNode(t)
			o := n.Check(build(t, n, Check{Exec: &c.exec}))
			var got string
			for _, f := range o.Result.Findings {
				got += string(f.Reason.Severity) + " " + f.Reason.Name + " " + f.Subject + ": " + f.Message
			}
			assert.Equal(t, c.want, got)
			assertUnknown(t, c.unknown, o.Err)
		})
	}
}

func TestNothingRunsWithoutAllowExec(t *testing.T) {
	n := probetest.New(t, nil)
	o := n.Check(build(t, n, Check{Exec: &Exec{Command: []string{"touch", n.Dir + "/ran"}}}))
	assert.Equal(t, probetest.Unknown, o.Status)
	assert.ErrorContains(t, o.Err, "--allow-exec")
	assert.NoFileExists(t, n.Dir+"/ran")
}

func TestFeaturesGoOnlyWhenASoundReportLeavesThemOut(t *testing.T) {
	n := execNode(t)
	p := build(t, n, Check{Exec: &Exec{Shell: `cat "$HOST_ROOT/report"; exit $(cat "$HOST_ROOT/code")`, Output: "json"}})
	after := func(report, code string) map[string]string {
		n.Write(probetest.Files{"report": report, "code": code})
		return n.Check(p).Features
	}
	all := map[string]string{"custom.mine.fans": "6", "custom.mine.model": "x1", "custom.mine.liquid": "true"}
	assert.Equal(t, all, after(`{"features":{"fans":6,"model":"x1","liquid":true,"air":false}}`, "0"))
	assert.Equal(t, all, after(`garbage`, "0"))
	assert.Equal(t, all, after(`{}`, "3"))
	assert.Equal(t, map[string]string{"custom.mine.fans": "5"}, after(`{"features":{"fans":5}}`, "0"))
}

func TestACommandThatOverrunsIsUnknown(t *testing.T) {
	script := Exec{Command: []string{"sleep", "600"}}
	check := script.build(execNode(t).Env(), []*probes.Reason{commandFailed})
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	res, err := check.Check(ctx, probes.Request{})
	assert.EqualError(t, err, "sleep: timed out and was killed")
	assert.Empty(t, res.Findings)
}

func FuzzReport(f *testing.F) {
	f.Add([]byte(`{"findings":[{"reason":"A","severity":"warn","subject":"s"}],"features":{"a":1,"b":null,"c":"x"}}`))
	f.Fuzz(func(t *testing.T, output []byte) {
		result, _ := parseReport(output, "script")
		require.LessOrEqual(t, len(result.Findings), maxReported)
		for _, finding := range result.Findings {
			require.Regexp(t, `^[A-Z][A-Za-z0-9]*$`, finding.Reason.Name)
			require.Contains(t, []probes.Severity{probes.Info, probes.Warn, probes.Fail}, finding.Reason.Severity)
		}
	})
}
