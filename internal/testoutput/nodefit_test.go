package testoutput

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/internal/testreport"
)

func report(status, tests string) string {
	return fmt.Sprintf("{\n  \"apiVersion\": \"nodefit.io/v1\",\n  \"kind\": \"TestReport\",\n  \"status\": %q,\n  \"tests\": [\n    %s\n  ]\n}\n", status, tests)
}

// cpuFinding is a report that claims to pass, and has one finding.
func cpuFinding(fields string) string {
	return report("ok", `{"name": "cpu", "status": "ok", "findings": [{"subject": "cpu3", `+fields+`}]}`)
}

const passingCPU = `{"name": "cpu", "status": "ok"}`

var nodefitExamples = []example{
	{"a pass", report("ok", passingCPU), nodeapi.OK, nil, ""},
	{"on one line", `{"kind":"TestReport","apiVersion":"nodefit.io/v1","tests":[{"name":"a","status":"OK","new":[1]}]}` + "\n", nodeapi.OK, nil, ""},
	{"findings outrank the stated status", cpuFinding(`"reason": "WrongResult", "severity": "fail", "action": "replace"`),
		nodeapi.Fail, []string{"WrongResult fail replace cpu3"}, ""},
	{"a test fails with no finding", report("ok", `{"name": "fio", "status": "fail"}`),
		nodeapi.Fail, []string{"TestFailed fail inspect fio"}, "no finding says why"},
	{"a test is unknown with no finding", report("ok", `{"name": "fio", "status": "unknown"}`),
		nodeapi.Unknown, []string{"CouldNotTest info none fio"}, ""},
	{"a test warns with no finding", report("warn", `{"name": "fio", "status": "warn"}`),
		nodeapi.Warn, []string{"TestWarned warn inspect fio"}, ""},
	{"only the report fails", report("fail", passingCPU), nodeapi.Fail, []string{"TestFailed fail inspect nodefit"}, ""},
	{"a test has no status", report("ok", `{"name": "fio"}`), nodeapi.Unknown, []string{"CouldNotTest info none fio"}, "must be ok, warn"},
	{"no tests", report("ok", ""), nodeapi.Unknown, []string{"CouldNotTest info none nodefit"}, "no tests"},
	{"an unknown severity", cpuFinding(`"reason": "Hot", "severity": "critical", "message": "105 C"`),
		nodeapi.Unknown, []string{"CouldNotTest info none cpu3"}, `"critical", and must be info, warn or fail: 105 C`},
	{"a bad reason and action", cpuFinding(`"reason": "too\thot", "severity": "WARN", "action": "pray"`),
		nodeapi.Warn, []string{"TestWarned warn inspect cpu3"}, "too hot"},
	{"could not test is never a fault", cpuFinding(`"reason": "CouldNotTest", "severity": "fail", "action": "replace"`),
		nodeapi.Unknown, []string{"CouldNotTest info none cpu3"}, ""},
	{"a value of the wrong type", report("ok", `{"name": "cpu", "status": "ok", "findings": "none"}`),
		nodeapi.Unknown, []string{"CouldNotTest info none nodefit"}, "tests.findings: expected a list"},
	{"another version", strings.Replace(report("ok", passingCPU), "/v1", "/v2", 1),
		nodeapi.Unknown, []string{"CouldNotTest info none nodefit"}, "no JSON from"},
	{"a later report fails", report("ok", passingCPU) + report("fail", `{"name": "cpu", "status": "fail"}`),
		nodeapi.Fail, []string{"TestFailed fail inspect cpu"}, ""},
	{"a later report is cut short", report("ok", passingCPU) + "{\n  \"apiVer",
		nodeapi.Unknown, []string{"CouldNotTest info none nodefit"}, "cut short"},
	{"a fault before the cut", strings.TrimSuffix(cpuFinding(`"reason": "SlowPart", "severity": "fail"`), "]}\n  ]\n}\n") + "\nKilled\n",
		nodeapi.Fail, []string{"SlowPart fail inspect cpu3", "CouldNotTest info none nodefit"}, ""},
}

func TestNodefit(t *testing.T) { check(t, Nodefit, nodefitExamples) }

func TestOurOwnReportComesBackUnchanged(t *testing.T) {
	dimm := nodeapi.Part{Kind: "dimm", Location: "A1", Serial: "8F21"}
	memory := testreport.Test{Name: "memory", Status: nodeapi.OK, Figures: []testreport.Figure{
		{Name: "memory-bandwidth", Subject: "node0", Model: "EPYC 9654, 96 threads", Value: 310.5, Unit: "GB/s", WarnOnly: true},
	}}
	memory.Add(testreport.DataCorrupted.On("node0", "1 bit differs").About(dimm))
	want := []testreport.Test{memory, {Name: "gpu", Status: nodeapi.Absent}}
	output, err := json.MarshalIndent(testreport.New(want...), "", "  ")
	require.NoError(t, err)
	assert.Equal(t, want, Read(Nodefit, output))
}

func TestOnlyPositiveFiguresAreKept(t *testing.T) {
	tests := Read(Nodefit, []byte(report("ok", `{"name": "disk", "status": "ok", "figures": [
		{"name": "a", "value": 0}, {"name": "b", "value": -3}, {"value": 1}, {"name": "c\n", "value": 2}, {"name": "c", "value": 5}]}`)))
	assert.Equal(t, []testreport.Figure{{Name: "c", Value: 5}}, tests[0].Figures)
}

func TestLimitsNeverHideAFault(t *testing.T) {
	many := func(count int, item string) (list string) {
		for i := range count {
			list += fmt.Sprintf(item, i) + ",\n"
		}
		return list
	}
	last := `{"name": "last", "status": "ok", "figures": [` + many(2*maxFigures, `{"name": "f%d", "value": 1}`) + `{}], "findings": [` +
		many(2*maxFindings, `{"reason": "Note%d", "severity": "warn"}`) + `{"reason": "Broken", "severity": "fail"}]}`
	tests := Read(Nodefit, []byte(report("ok", many(2*maxTests, `{"name": "t%d", "status": "ok"}`)+last)))
	requireValid(t, tests)
	assert.Equal(t, "Broken", tests[len(tests)-1].Findings[0].Reason)
}
