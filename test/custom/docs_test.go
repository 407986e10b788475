package custom

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodefit.io/nodefit/test/lab"
)

// blocks returns the code blocks in one language from a page of the manual.
func blocks(t *testing.T, page, language string) (code []string) {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("../../docs", page))
	require.NoError(t, err)
	for _, rest := range strings.Split(string(text), "```"+language+"\n")[1:] {
		block, _, _ := strings.Cut(rest, "```")
		code = append(code, block)
	}
	require.NotEmpty(t, code)
	return code
}

func TestTheGuidesConfigWorksAsItSays(t *testing.T) {
	config := tempFile(t, "nodefit.yaml", blocks(t, "write-a-probe.md", "yaml")[0])
	args := strings.Fields(blocks(t, "write-a-probe.md", "sh")[0])[1:]
	host := lab.NewHost(t, nil)
	exitCode := func() int {
		cmd := nodefit(t, append(args, "--replay", host.Dir)...)
		cmd.Dir = filepath.Dir(config)
		out, _ := cmd.CombinedOutput()
		t.Logf("%s", out)
		return cmd.ProcessState.ExitCode()
	}
	assert.Equal(t, 2, exitCode())
	require.NoError(t, host.Write("scratch/file", ""))
	assert.Equal(t, 1, exitCode())
	require.NoError(t, host.Write("var/lib/backup/done", ""))
	assert.Equal(t, 0, exitCode())
}

func TestTheGuidesGoIsThePackageThatIsTested(t *testing.T) {
	var files []string
	for _, name := range []string{"../../examples/raid/main.go", "../../examples/raid/main_test.go"} {
		text, err := os.ReadFile(name)
		require.NoError(t, err)
		files = append(files, string(text))
	}
	assert.Equal(t, files, blocks(t, "write-a-probe.md", "go"))
}

func TestTheManualsExamplesAreAccepted(t *testing.T) {
	out, err := nodefit(t, "config", "validate", tempFile(t, "config.yaml", blocks(t, "probes/custom.md", "yaml")[0])).CombinedOutput()
	assert.NoError(t, err, "%s", out)

	report := tempFile(t, "report.json", blocks(t, "probes/custom.md", "json")[0])
	assert.Equal(t, "warn: fan1 is below its least speed", check(t, "fans",
		"custom: {fans: {timeout: 1m, exec: {command: [cat, "+report+"], output: json}}}", "--allow-exec", "--replay", lab.NewHost(t, nil).Dir))
}

func TestTheImportIsAsTheManualShows(t *testing.T) {
	cmd := nodefit(t, "config", "import-npd", tempFile(t, "monitor.json", blocks(t, "moving-from-npd.md", "json")[0]))
	var notes strings.Builder
	cmd.Stderr = &notes
	out, err := cmd.Output()
	require.NoError(t, err)
	assert.Contains(t, string(out), blocks(t, "moving-from-npd.md", "yaml")[0])
	assert.Contains(t, notes.String(), "problem_counter")
}
