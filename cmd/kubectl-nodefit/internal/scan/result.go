package scan

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"

	"nodefit.io/nodefit/internal/apierr"
	"nodefit.io/nodefit/internal/nodeapi"
)

// maxLog is the most that is read from a pod. A report is a few kilobytes.
const maxLog = 1 << 20

// A result is the part of check's JSON that a scan keeps.
type result struct {
	Ruleset int     `json:"ruleset,omitempty"`
	Probes  []Probe `json:"probes,omitempty"`
	Gates   []Gate  `json:"gates,omitempty"`
}

// A Probe is one probe's verdict.
type Probe struct {
	Name     string         `json:"name"`
	Status   nodeapi.Status `json:"status"`
	Findings []Finding      `json:"findings,omitempty"`
}

// A Finding has the fields of [nodeapi.Finding] that matter for a single look.
type Finding struct {
	Reason   string         `json:"reason"`
	Severity nodeapi.Status `json:"severity"`
	Subject  string         `json:"subject"`
	Part     nodeapi.Part   `json:"part,omitzero"`
	Message  string         `json:"message"`
	Remedy   string         `json:"remedy,omitempty"`
	Action   string         `json:"action,omitempty"`
}

// A Gate is the state that a gate would reach if the agent ran there.
type Gate struct {
	Name  string            `json:"name"`
	State nodeapi.GateState `json:"state"`
}

// readResult reads what check printed before it exited.
func (s *Scan) readResult(ctx context.Context, pod string, exitCode int) (result, *Unscanned) {
	var log []byte
	err := retry.OnError(wait.Backoff{Steps: 3, Duration: time.Second}, func(err error) bool { return ctx.Err() == nil && apierr.IsTransient(err) }, func() (err error) {
		log, err = s.readLog(ctx, pod)
		return err
	})
	switch {
	case err != nil:
		return result{}, unscanned(LogUnreadable, "check exited with code %d, but its report cannot be read: %v", exitCode, err)
	case len(log) > maxLog:
		return result{}, unscanned(NoReport, "check exited with code %d, and printed more than %d MiB", exitCode, maxLog>>20)
	}
	return parseResult(log, exitCode)
}

// readLog returns at most one byte more than maxLog. It does not trust the kubelet to keep to that.
func (s *Scan) readLog(ctx context.Context, pod string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	stream, err := s.pods().GetLogs(pod, &corev1.PodLogOptions{Container: containerName, LimitBytes: new(int64(maxLog + 1))}).Stream(ctx)
	if err != nil {
		return nil, err
	}
	defer stream.Close()
	return io.ReadAll(io.LimitReader(stream, maxLog+1))
}

// parseResult takes a report only if it is whole, and agrees with the exit code.
func parseResult(log []byte, exitCode int) (result, *Unscanned) {
	// The log has standard error too, which may come before the report or after it.
	start := bytes.Index(append([]byte("\n"), log...), []byte("\n{"))
	var r result
	if start < 0 || json.NewDecoder(bytes.NewReader(log[start:])).Decode(&r) != nil || len(r.Probes) == 0 {
		if len(bytes.TrimSpace(log)) == 0 {
			return result{}, unscanned(NoReport, "check exited with code %d, and printed nothing", exitCode)
		}
		return result{}, unscanned(NoReport, "check exited with code %d: %s", exitCode, log)
	}
	if exitCode != r.exitCode() {
		return result{}, unscanned(NoReport, "check exited with code %d, which does not agree with its report", exitCode)
	}
	return r, nil
}

func (r result) has(status nodeapi.Status) bool {
	return slices.ContainsFunc(r.Probes, func(p Probe) bool { return p.verdict() == status })
}

// verdict takes a status that this release does not know for unknown, and so never for healthy.
func (p Probe) verdict() nodeapi.Status {
	if slices.Contains([]nodeapi.Status{nodeapi.OK, nodeapi.Absent, nodeapi.Warn, nodeapi.Fail}, p.Status) {
		return p.Status
	}
	return nodeapi.Unknown
}

// exitCode is the one that check gives with this report.
func (r result) exitCode() int {
	switch {
	case r.has(nodeapi.Fail):
		return 2
	case r.has(nodeapi.Warn):
		return 1
	case r.has(nodeapi.Unknown):
		return 3
	}
	return 0
}
