package gpu

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/gpu/nvreport"
	"nodefit.io/nodefit/probes/host"
)

const (
	helperName = "nodefit-nvml"
	maxReport  = 1 << 20
	maxStderr  = 4 << 10
)

// An answer is the outcome of asking NVML, and the content of answers/gpu/nvml.json.
type answer struct {
	nvreport.Report
	// Uptime is when the session began, in seconds. An answer without it is never
	// taken to be newer than a line of the log.
	Uptime float64 `json:"uptime,omitempty"`
	// Hangs counts the sessions in a row, this one included, that did not end in time.
	Hangs int `json:"hangs,omitempty"`
	// Skipped says why there was no session.
	Skipped string `json:"skipped,omitempty"`
}

func (a answer) began() time.Duration { return time.Duration(a.Uptime * float64(time.Second)) }

// A sessionTarget names the installation of the driver to query, and how many GPUs it should list.
// Paths are the host's.
type sessionTarget struct {
	library, control string
	gpus             int
}

// A helper asks NVML through the program nodefit-nvml. Each run of it is a
// session. Sessions never overlap, and are spaced out so as not to load the driver.
type helper struct {
	host      *host.Host
	config    Config
	allowExec bool
	// flags go before the program's other arguments.
	flags []string

	child host.Child

	// Until the backoff allows another session, a request for the same target gets the last
	// session's answer and error.
	lastTarget sessionTarget
	answer     answer
	err        error
	backoff    nvmlBackoff
}

// hungSessions counts the sessions in a row, up to the latest, that did not end in time.
var hungSessions = probes.Memory[int]{Key: "hungSessions", Lifetime: probes.ThisBoot}

// ask returns NVML's answer. hangs is how many sessions in a row have hung so far.
func (h *helper) ask(ctx context.Context, target sessionTarget, hangs int) (answer, error) {
	if settings := h.config.NVML; !h.allowExec && settings.Helper+settings.Library != "" {
		return answer{}, errors.New("nvml.helper and nvml.library choose code to run as root, so they need --allow-exec")
	}
	began := h.host.Uptime()
	if target != h.lastTarget {
		h.lastTarget, h.backoff = target, nvmlBackoff{}
	} else if began < h.backoff.notBefore {
		return h.answer, h.err
	}
	program, err := h.find()
	if err != nil {
		return answer{Skipped: err.Error()}, nil
	}
	if target.library == "" {
		return answer{}, errors.New(libraryName + "1 is not installed in any known place: see the nvml.library setting")
	}

	report, err := h.run(ctx, program, target)
	switch {
	case errors.Is(ctx.Err(), context.Canceled):
		return answer{}, ctx.Err()
	case errors.Is(err, host.ErrKilled), errors.Is(err, host.ErrHung):
		// The last answer knows of a hang that a discarded check could not store.
		h.answer, h.err = answer{Hangs: max(hangs, h.answer.Hangs) + 1}, nil
	case err != nil:
		h.answer, h.err = answer{}, fmt.Errorf("%s: %w", helperName, err)
	default:
		h.answer, h.err = answer{Report: report, Uptime: began.Seconds()}, nil
	}
	h.backoff.recordSession(began, h.host.Uptime(), driverStateOf(h.answer, h.err, target.gpus))
	return h.answer, h.err
}

func (h *helper) find() (string, error) {
	if configured := h.config.NVML.Helper; configured != "" {
		return exec.LookPath(configured)
	}
	return FindProgram(helperName)
}

// FindProgram returns the path of one of nodefit's own children, such as nodefit-nvml.
func FindProgram(name string) (string, error) {
	if agent, err := os.Executable(); err == nil {
		if program, err := exec.LookPath(filepath.Join(filepath.Dir(agent), name)); err == nil {
			return program, nil
		}
	}
	program, err := exec.LookPath(name)
	if err != nil {
		return "", errors.New(name + " is neither beside the agent nor on PATH")
	}
	return program, nil
}

// run runs one session.
func (h *helper) run(ctx context.Context, program string, target sessionTarget) (report nvreport.Report, err error) {
	// A stuck session counts as a hang even if the driver's files have gone since.
	if _, stuck := h.child.Stuck(); stuck {
		return report, host.ErrHung
	}
	library, err := h.host.Local(target.library)
	if err != nil {
		return report, err
	}
	control, err := h.host.Local(target.control)
	if err != nil {
		return report, err
	}
	timeout := h.config.NVML.Timeout
	if deadline, ok := ctx.Deadline(); ok {
		// End before the check does, so that a hang is counted and not just timed out.
		left := time.Until(deadline)
		timeout = min(timeout, max(left-2*host.KillWait, left/2))
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()

	exit, err := h.child.Run(ctx, host.Command{
		Path:      program,
		Args:      slices.Concat([]string{program}, h.flags, []string{library, control}),
		Env:       os.Environ(),
		MaxStdout: maxReport,
		MaxStderr: maxStderr,
	})
	if err != nil {
		return report, err
	}
	if exit.Code != 0 {
		if line, _, _ := strings.Cut(string(exit.Stderr), "\n"); line != "" {
			return report, fmt.Errorf("%s: %s", exit.Status, line)
		}
		return report, errors.New(exit.Status)
	}
	if err := json.Unmarshal(exit.Stdout, &report); err != nil {
		return report, fmt.Errorf("read its report: %w", err)
	}
	return report, nil
}
