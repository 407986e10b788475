package gpu

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestATranscriptKeepsOnlyTheLatestRates(t *testing.T) {
	out := newTranscript(loadTasks([]string{gpu0}), func() {}, func(err error) { t.Error(err) })
	fmt.Fprintln(out, `{"started": {}}`)
	for rate := range 1000 {
		fmt.Fprint(out, `{"measured": `) // a pipe may split a line anywhere
		fmt.Fprintf(out, "{\"rate\": %d}}\n", rate)
	}
	rates := out.results(stop{})[0].rates
	require.Len(t, rates, maxRates)
	assert.Equal(t, 999.0, rates[maxRates-1])
}

func TestATranscriptEndsAtWhatMakesNoSense(t *testing.T) {
	for name, output := range map[string]string{
		"not JSON":                "hello\n",
		"a line with no end":      strings.Repeat(" ", maxLine+1),
		"a task out of order":     `{"task": 2, "done": true}` + "\n",
		"a sample before a start": `{"task": 1, "measured": {"rate": 1}}` + "\n",
		"another GPU's failure":   `{"task": 1, "failed": {"gpu": "other"}}` + "\n",
	} {
		var errs []error
		out := newTranscript(loadTasks([]string{gpu0}), func() {}, func(err error) { errs = append(errs, err) })
		fmt.Fprintln(out, `{"done": true}`)
		fmt.Fprint(out, output)
		assert.Len(t, errs, 1, name)
		fmt.Fprintln(out, `{"task": 1, "done": true}`)
		results := out.results(stop{})
		require.Len(t, results, 2, name)
		assert.True(t, results[0].passed(), name)
		assert.False(t, results[1].passed(), name)
	}
}
