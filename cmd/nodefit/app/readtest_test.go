package app

import (
	"context"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestReadTestExitsAsCheckDoes(t *testing.T) {
	const report = `{"apiVersion": "nodefit.io/v1", "kind": "TestReport", "tests": [{"name": "fabric", "status": "ok", "findings": [%s]}]}` + "\r\n"
	const fault = `{"reason": "SlowLink", "severity": "fail", "subject": "mlx5_3", "message": "carries 12 GB/s", "action": "inspect"}`
	for _, c := range []struct {
		args, input string
		code        int
		prints      string
	}{
		{"--format Nodefit", strings.Replace(report, "%s", "", 1), 0, "OK"},
		{"--format nodefit -", strings.Replace(report, "%s", fault, 1), 2, "SlowLink mlx5_3: carries 12 GB/s"},
		{"--format dcgmi -o json", "dcgmi: command not found\n", 3, "command not found"},
		{"--format nccl /dev/zero", "", 3, "longer than 4 MiB"},
		{"--format xml", "", 64, "use nodefit, dcgmi or nccl"},
		{"--format nccl /no/such/file", "", 64, "/no/such/file"},
		{"", "", 64, `"format" not set`},
	} {
		var out strings.Builder
		root := NewCommand()
		root.SetIn(strings.NewReader(c.input))
		assert.Equal(t, c.code, execute(t.Context(), root, strings.Fields("read-test "+c.args), &out, &out), c.args)
		assert.Contains(t, out.String(), c.prints, c.args)
	}
}

func TestReadTestEndsWhenInterrupted(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	stdin, otherProgram := io.Pipe()
	defer otherProgram.Close()
	go func() {
		_, _ = io.WriteString(otherProgram, "# nThread 1") // returns once it has been read
		interrupt()
	}()
	root := NewCommand()
	root.SetIn(stdin)
	assert.Equal(t, 3, execute(ctx, root, strings.Fields("read-test --format nccl"), t.Output(), t.Output()))
}
