package plugin

import (
	"context"
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// streams runs the plugin as a script would: it gives it input, and keeps the two outputs apart.
func (u user) streams(t *testing.T, exitCode int, input string, args ...string) (stdout, stderr string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	var out, errOut strings.Builder
	cmd := u.command(ctx, args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(input), &out, &errOut
	err := cmd.Run()
	require.Equal(t, exitCode, cmd.ProcessState.ExitCode(), "%q: %v\n%s%s", args, err, &out, &errOut)
	return out.String(), errOut.String()
}

// document runs the plugin with -o json. It fails unless standard output is exactly one document.
func document[T any](t *testing.T, u user, exitCode int, input string, args ...string) (decoded T, stderr string) {
	t.Helper()
	stdout, stderr := u.streams(t, exitCode, input, append(args, "-o", "json")...)
	require.NoError(t, json.Unmarshal([]byte(stdout), &decoded), stdout)
	return decoded, stderr
}
