package config

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// checkAfter returns what the agent says of a file that replaces previous, which may be "".
func checkAfter(t *testing.T, previous, text string) error {
	t.Helper()
	var before *File
	if previous != "" {
		var err error
		before, err = Parse([]byte(previous))
		require.NoError(t, err)
	}
	file, err := Parse([]byte(text))
	if err != nil {
		return err
	}
	return file.CheckComplete(before)
}

func TestAnEmptyFileIsIncomplete(t *testing.T) {
	for _, text := range []string{"", " \n\r\n", "# mode: enforce\n", "\ufeff", "\xff\xfe", "null", "~\n", "---\n", "---\n...\n", beginMark + "\n" + endMark + "\n"} {
		assert.ErrorIs(t, checkAfter(t, "", text), ErrEmpty, "%q", text)
		assert.ErrorIs(t, checkAfter(t, text, text), ErrEmpty, "%q", text)
	}
}

func TestWhichFilesLookCutOff(t *testing.T) {
	const good = "mode: enforce\nprobes:\n  memory:\n    expect:\n      gib: 512\nheartbeat: 1h\n"
	upTo := func(end string) string { return good[:strings.Index(good, end)+len(end)] }
	crlf := strings.NewReplacer("\n", "\r\n").Replace
	for name, tc := range map[string]struct{ previous, text, refusal string }{
		"within a number":             {good, upTo("gib: 51"), "line 5: the file looks cut off: it is the start of the last valid config"},
		"within an indent":            {good, upTo("enforce\n") + "probes:\n  memory:\n    expect:\n      gib: 512", "stops within a line"},
		"with CRLF and a BOM":         {"\ufeff" + crlf(good), "\ufeff" + crlf(upTo("gib: 51")), "stops within a line"},
		"at a key, with no history":   {"", upTo("expect:"), "line 4: probes.memory.expect: the file looks cut off"},
		"at a key that had a value":   {good, "mode: observe\nprobes:\n", "line 2: probes: the file looks cut off"},
		"without its end mark":        {"", crlf(beginMark + "\n" + good), `and not the line "# nodefit: end"`},
		"braces alone":                {good, "{}", ""},
		"JSON with no line break":     {`{"mode": "enforce"}` + "\n", `{"mode": "enforce"}`, ""},
		"YAML with no line break":     {"", "mode: enforce", ""},
		"its last line break removed": {good, strings.TrimSpace(good), ""},
		"its last line deleted":       {good, upTo("512\n"), ""},
		"the same, with no break":     {strings.TrimSpace(good), upTo("512"), ""},
		"a number made shorter":       {upTo("512\n"), upTo("gib: 51") + "\n", ""},
		"a section not yet filled in": {good, good + "overrides:\n", ""},
		"a section commented out":     {good, "mode: enforce\nprobes:\n#  memory:\n", ""},
		"an explicit null":            {good, "mode: enforce\nprobes: null", ""},
		"text after the end mark":     {"", beginMark + "\n" + endMark + "\n" + good, ""},
	} {
		t.Run(name, func(t *testing.T) {
			if err := checkAfter(t, tc.previous, tc.text); tc.refusal == "" {
				assert.NoError(t, err)
			} else {
				assert.ErrorContains(t, err, tc.refusal)
			}
		})
	}
}

func TestNoCutOfThePrintedDefaultsIsAccepted(t *testing.T) {
	text, err := Default()
	require.NoError(t, err)
	require.NoError(t, checkAfter(t, "", text))
	for end := len(text) - 2; end >= 0; end -= 7 {
		require.Error(t, checkAfter(t, "", text[:end]), "cut after %d bytes", end)
	}
}
