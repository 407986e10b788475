package custom

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"

	"nodefit.io/nodefit/internal/jsonerr"
	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/internal/lazy"
)

// maxReported bounds a command's findings, and its features: each ends up on the Node.
const maxReported = 32

var featureKey = lazy.Regexp(`^[a-z0-9]([a-z0-9._-]{0,61}[a-z0-9])?$`)

// report is what a command with "output: json" prints.
type report struct {
	Findings []struct {
		Reason   string          `json:"reason"`
		Severity probes.Severity `json:"severity"`
		Action   probes.Action   `json:"action"`
		Subject  string          `json:"subject"`
		Message  string          `json:"message"`
	} `json:"findings"`
	Features map[string]featureValue `json:"features"`
}

// A featureValue is a string, a number or a boolean. False and null confirm absence.
type featureValue string

func (v *featureValue) UnmarshalJSON(data []byte) error {
	switch data[0] {
	case '"':
		return json.Unmarshal(data, (*string)(v))
	case '{', '[':
		return errors.New("a feature must be a string, a number or a boolean")
	case 'f', 'n':
		*v = ""
	default:
		*v = featureValue(data)
	}
	return nil
}

// parseReport reads a command's JSON. The result's Features are never nil.
func parseReport(output []byte, program string) (probes.Result, error) {
	if len(output) >= maxOutput {
		return probes.Result{}, errors.New("its JSON output is over 16 KiB")
	}
	var r report
	decoder := json.NewDecoder(bytes.NewReader(output))
	// A misspelt "findings" must not read as none.
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&r); err != nil {
		return probes.Result{}, fmt.Errorf("its output is not a JSON report: %w", jsonerr.Reword(err))
	}
	if len(bytes.TrimSpace(output[decoder.InputOffset():])) > 0 {
		return probes.Result{}, errors.New("its output goes on after the JSON report")
	}
	if max(len(r.Findings), len(r.Features)) > maxReported {
		return probes.Result{}, fmt.Errorf("it reports more than %d findings or features", maxReported)
	}
	result := probes.Result{Features: probes.Features{}}
	for _, f := range r.Findings {
		if !isReason(f.Reason) {
			return probes.Result{}, fmt.Errorf("its reason %.80q is not one CamelCase word", f.Reason)
		}
		reason := &probes.Reason{
			Name:     f.Reason,
			Severity: cmp.Or(f.Severity, probes.Fail),
			Action:   f.Action,
			Meaning:  "A custom probe's command reports this.",
			Remedy:   commandFailed.Remedy,
		}
		result.Add(reason.On(cmp.Or(f.Subject, program), "%s", cmp.Or(f.Message, "reported by "+program)))
	}
	for key, value := range r.Features {
		if !featureKey().MatchString(key) {
			return probes.Result{}, errors.New("a feature's key may hold only a-z and 0-9, with \".\", \"_\" or \"-\" between them")
		}
		result.Declare(key, string(value))
	}
	return result, nil
}
