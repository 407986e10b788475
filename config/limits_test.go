package config

import (
	"fmt"
	"math/rand/v2"
	"regexp/syntax"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodefit.io/nodefit/internal/yamlconf"
	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/test/configs"
)

func TestAFilePastALimitIsRefusedWithThatLimit(t *testing.T) {
	for _, c := range configs.Costly() {
		t.Run(c.Name, func(t *testing.T) {
			t.Parallel()
			if _, err := Parse([]byte(c.Text)); c.Refusal == "" {
				assert.NoError(t, err)
			} else {
				assert.ErrorContains(t, err, c.Refusal)
			}
		})
	}
}

func TestOverridesCannotPassALimitTogether(t *testing.T) {
	for _, tc := range []struct {
		overrides         int
		settings, refusal string
	}{
		{257, "custom: {c%d: {file: {path: /a}}}", "has 257 probes"},
		{70, "custom: {c%d: {file: {path: /a, matches: '.{1000}'}}}", "limit of 8 MiB once compiled"},
		{65, "gates: {g%d: {probes: [gpu]}}", "has 65 gates"},
		{1001, "heartbeat: 1%ds", "1001 overrides match one node"},
	} {
		text := "overrides:\n"
		for i := range tc.overrides {
			text += "- {nodeSelector: {a: b}, " + fmt.Sprintf(tc.settings, i) + "}\n"
		}
		file, err := Parse([]byte(text))
		require.NoError(t, err)
		_, err = file.For(map[string]string{"a": "b"})
		assert.ErrorContains(t, err, tc.refusal)
	}
}

func pick(r *rand.Rand, choices ...string) string { return choices[r.IntN(len(choices))] }

func randomSettings(r *rand.Rand) string {
	flap := func() string { return pick(r, "{flap: {holdAt: 2}}", "{flap: {releaseAt: 3}}", "{failAfter: 1s}", "") }
	return fmt.Sprintf("damping: %s, probes: {clock: {damping: %s}, numa: %s}, custom: {%s}%s", flap(), flap(),
		pick(r, "", "", "{enabled: false}", "{interval: 1s}", "{interval: 0s}"),
		pick(r, "", "a: {file: {path: /a}}", "a: {file: {path: /a}, damping: "+flap()+"}", "a: {interval: 1s}", "b: {file: {path: /b}, condition: {type: nodefit.io/AReady}}"),
		pick(r, "", "", "", "", "", ", gates: {site: {probes: [a]}}", ", taints: {failedPrefix: "+strings.Repeat("x", 58)+"}"))
}

// Parse skips overrides that it has seen, and the probes and gates that an override leaves alone.
func TestShortcutsNeverChangeWhatIsValid(t *testing.T) {
	r := rand.New(rand.NewPCG(14, 1))
	c, err := newCatalog(Builtins(), nil)
	require.NoError(t, err)
	outcomes := map[bool]int{}
	for range 1000 {
		text := fmt.Sprintf("{%s, overrides: [{nodeSelector: {a: b}, %s}, {nodeSelector: {a: c}, %s}]}", randomSettings(r), randomSettings(r), randomSettings(r))
		tree, err := yamlconf.Parse([]byte(text))
		require.NoError(t, err)
		plain := &File{catalog: c, ruleset: probes.FirstRuleset}
		var want error
		for _, o := range append([]*yamlconf.Tree{nil}, tree.Get("overrides").Items()...) {
			if _, want = plain.resolve(yamlconf.Merge(tree.Without("overrides"), o.Without("nodeSelector"))); want != nil {
				break
			}
		}
		_, got := Parse([]byte(text))
		require.Equal(t, fmt.Sprint(want), fmt.Sprint(got), text)
		outcomes[got == nil]++
	}
	assert.Greater(t, min(outcomes[true], outcomes[false]), 20, "both valid and invalid files were tried")
}

func randomPattern(r *rand.Rand, depth int) string {
	if depth == 0 {
		return pick(r, "a", "word", ".", `\d`, `\pL`, "^", `\b`, "(?i)k", "")
	}
	form := pick(r, "XY", "X|Y", "(X)Y", "(?:X)*", "(?:X)+?", "(?:X)?", "(?:X){3}", "(?:X){2,5}", "(?:X){4,}")
	return strings.NewReplacer("X", randomPattern(r, depth-1), "Y", randomPattern(r, depth-1)).Replace(form)
}

func TestAPatternIsNeverLargerThanItsMeasure(t *testing.T) {
	r := rand.New(rand.NewPCG(14, 2))
	for range 2000 {
		pattern := randomPattern(r, 1+r.IntN(4))
		re, err := syntax.Parse(pattern, syntax.Perl)
		require.NoError(t, err)
		compiled, err := syntax.Compile(re.Simplify())
		require.NoError(t, err)
		const failAndMatch = 2 // every program has these instructions
		require.GreaterOrEqual(t, measureProgram(re).instructions+failAndMatch, len(compiled.Inst), pattern)
	}
}

func BenchmarkParse(b *testing.B) {
	for _, c := range append(configs.Slow(), configs.Costly()...) {
		b.Run(c.Name, func(b *testing.B) {
			data := []byte(c.Text)
			b.ReportAllocs()
			for b.Loop() {
				_, err := Parse(data)
				require.Equal(b, c.Refusal == "", err == nil)
			}
		})
	}
}
