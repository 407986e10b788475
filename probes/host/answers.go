package host

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"syscall"

	"nodefit.io/nodefit/internal/jsonerr"
)

const answersDir = "/answers"

// ErrNotRecorded says that a replayed host holds no answer from some source. A
// probe then judges without that source.
var ErrNotRecorded = errors.New("not recorded in the capture")

// answer is the content of a file under answers/.
type answer[T any] struct {
	Value T `json:"value,omitzero"`
	failure
}

// A failure is an error as a capture holds it.
type failure struct {
	Text    string        `json:"error,omitempty"`
	Errno   syscall.Errno `json:"errno,omitempty"`
	Expired bool          `json:"timeout,omitempty"`
}

// unanswered is recorded before each call and replaced after it, so a capture
// that is saved while the call hangs replays it as a timeout.
var unanswered = failure{Text: "no answer when the capture ended", Expired: true}

func failureOf(err error) (f failure) {
	if err != nil {
		f.Text = err.Error()
		f.Errno, _ = errors.AsType[syscall.Errno](err)
		f.Expired = errors.Is(err, context.DeadlineExceeded) || errors.Is(err, os.ErrDeadlineExceeded)
	}
	return f
}

func (f failure) Error() string { return f.Text }

func (f failure) Unwrap() (causes []error) {
	if f.Errno != 0 {
		causes = append(causes, f.Errno)
	}
	if f.Expired {
		causes = append(causes, context.DeadlineExceeded, os.ErrDeadlineExceeded)
	}
	return causes
}

// Ask gets a fact from a source that is not a file: a socket, an ioctl or a
// child process. On a live host it calls ask, and a capture records the outcome
// as answers/NAME.json. On a replayed host it returns what that file holds:
// {"value": ...} or {"error": "text", "errno": 111}. The name may hold slashes.
//
// T must be unchanged by a JSON round trip, and hold no secret. Its JSON form is a
// stored format: every later release must read it.
func Ask[T any](h *Host, name string, ask func() (T, error)) (T, error) {
	if h.Replayed() {
		return recordedAnswer[T](h, name)
	}
	var none T
	recordAnswer(h.capture, name, none, unanswered)
	value, err := ask()
	recordAnswer(h.capture, name, value, err)
	return value, err
}

// AskDevice is Ask for raw bytes from a device, which a capture stores as a
// regular file in the device's place. A failure is stored as for Ask.
func (h *Host) AskDevice(device string, ask func() ([]byte, error)) ([]byte, error) {
	data, err := Ask(h, device, ask)
	switch {
	case h.Replayed() && errors.Is(err, ErrNotRecorded):
		return h.recorded(device)
	case !h.Replayed() && err == nil:
		h.capture.recordDevice(device, data)
	}
	return data, err
}

func answerPath(name string) string { return path.Join(answersDir, path.Clean("/"+name+".json")) }

func recordedAnswer[T any](h *Host, name string) (T, error) {
	var a answer[T]
	file := answerPath(name)
	data, err := h.recorded(file)
	if err != nil {
		return a.Value, err
	}
	if err := json.Unmarshal(data, &a); err != nil {
		return a.Value, fmt.Errorf("%s: %w", file, jsonerr.Reword(err))
	}
	if a.Text != "" {
		return a.Value, a.failure
	}
	return a.Value, nil
}

func (h *Host) recorded(name string) ([]byte, error) {
	data, err := h.ReadFile(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s: %w", name, ErrNotRecorded)
	}
	return data, err
}
