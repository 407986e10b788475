package accept

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"nodefit.io/nodefit/internal/acceptance"
	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/internal/testoutput"
	"nodefit.io/nodefit/internal/testreport"
)

// These bound what one test leaves on its Node.
const (
	maxFindings = 8
	maxFigures  = 16
)

const (
	// exitUnknown is how "nodefit check" and other Nagios plugins say that they could not measure.
	exitUnknown = 3
	// From exitNotRun up, the status is the shell's or the runtime's: the program was not found, or was killed.
	exitNotRun = 126
	// No signal gives a status above exitLastSignal. dcgmi exits with 205 or 226 when it has found something.
	exitLastSignal = 128 + 64
)

// outcome judges a test whose container has ended. log is what it printed, or with no Output only the end of that.
func (c TestConfig) outcome(name string, ended corev1.ContainerStateTerminated, log []byte) acceptance.Test {
	how := fmt.Sprintf("it exited with status %d", ended.ExitCode)
	if ended.Reason != "Error" && ended.Reason != "Completed" {
		how = strings.TrimSuffix(how+" ("+ended.Reason+")", " ()")
	}
	killed := ended.ExitCode >= exitNotRun && ended.ExitCode <= exitLastSignal
	test := acceptance.Test{Name: name, Status: nodeapi.OK}
	if c.Output != "" {
		parts := testoutput.Read(c.Output, log)
		mergeParts(&test, parts)
		// A pass in the log does not count if the program went on to crash.
		if ended.ExitCode != 0 && testreport.Worst(parts) == nodeapi.OK || killed {
			addFindings(&test, testreport.CouldNotTest.On("", "%s", how))
		}
		return test
	}
	if last := nodeapi.Clean(string(log)); last != "" {
		how += ", after printing: " + last
	}
	switch {
	case ended.ExitCode == 0:
	case ended.ExitCode == exitUnknown, killed, ended.ExitCode < 0, ended.Reason == "OOMKilled":
		addFindings(&test, testreport.CouldNotTest.On("", "%s", how))
	default:
		addFindings(&test, testreport.TestFailed.On(name, "%s", how))
	}
	return test
}

func couldNotTest(name, format string, args ...any) acceptance.Test {
	test := acceptance.Test{Name: name}
	addFindings(&test, testreport.CouldNotTest.On("", format, args...))
	return test
}

// mergeParts makes one test of those that a Job has run, such as the cpu and memory tests of "nodefit burn".
func mergeParts(test *acceptance.Test, parts []testreport.Test) {
	for _, part := range parts {
		for _, f := range part.Findings {
			if len(parts) > 1 && f.Reason == testreport.CouldNotTest.Name {
				f.Message = nodeapi.Clean(part.Name + ": " + f.Message)
			}
			// A fault from before the test is the agent's to judge: it knows what has been acknowledged.
			if f.Reason != testreport.FaultBeforeTests.Name && f.Status() != nodeapi.OK {
				addFindings(test, f)
			}
		}
		for _, f := range part.Figures {
			keepLowest(test, f)
		}
	}
}

func keepLowest(test *acceptance.Test, f testreport.Figure) {
	i := slices.IndexFunc(test.Figures, func(kept acceptance.Figure) bool { return kept.Name == f.Name && kept.Model == f.Model })
	switch {
	case i < 0 && len(test.Figures) < maxFigures:
		test.Figures = append(test.Figures, acceptance.Figure{Figure: f})
	case i >= 0 && f.Value < test.Figures[i].Value:
		test.Figures[i].Figure = f
	}
}

// addFindings keeps the worst findings, and the status that they call for.
func addFindings(test *acceptance.Test, findings ...testreport.Finding) {
	all := testreport.Test{Status: nodeapi.OK}
	all.Add(slices.Concat(test.Findings, findings)...)
	slices.SortStableFunc(all.Findings, func(a, b testreport.Finding) int { return testreport.CompareStatus(b.Status(), a.Status()) })
	test.Status, test.Findings = all.Status, all.Findings[:min(len(all.Findings), maxFindings)]
}

func turnFailuresIntoWarnings(test *acceptance.Test) {
	for i, f := range test.Findings {
		if f.Severity == testreport.Fail {
			test.Findings[i].Severity = testreport.Warn
		}
	}
	addFindings(test)
}

// troubleOf says why a pod has not run its test, or returns "" if nothing is known to be wrong.
func troubleOf(pod *corev1.Pod) string {
	if pod == nil {
		return ""
	}
	if pod.Status.Reason != "" { // the kubelet has refused or evicted it
		return nodeapi.Clean(pod.Status.Reason + ": " + pod.Status.Message)
	}
	for _, c := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		switch waiting := c.State.Waiting; {
		case waiting == nil, waiting.Message == "":
		case waiting.Reason == "ErrImagePull", waiting.Reason == "ImagePullBackOff": // these take turns, and each change would be a write
			return nodeapi.Clean("the image " + c.Image + " cannot be pulled")
		default:
			return nodeapi.Clean(waiting.Reason + ": " + waiting.Message)
		}
	}
	return ""
}

// endOf returns how the first container ended, or nil if it has not run to an end of its own.
func endOf(pod *corev1.Pod) *corev1.ContainerStateTerminated {
	if pod == nil || pod.Status.Reason != "" || pod.DeletionTimestamp != nil {
		return nil
	}
	for _, c := range pod.Status.ContainerStatuses {
		if c.Name == pod.Spec.Containers[0].Name {
			return c.State.Terminated
		}
	}
	return nil
}
