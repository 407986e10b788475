package custom

import (
	"errors"
	"io"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAFileMatchesAsItsWholeTextWould(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{"ok", "\n", "\r\n", "é", "\xff", strings.Repeat("x", 4094)}
	for range 300 {
		var text string
		for range random.IntN(6) {
			text += pieces[random.IntN(len(pieces))]
		}
		for _, source := range []string{`^ok$`, `(?m)^ok$`, `ok\s+ok`, `\n$`, `xé`, `^$`} {
			pattern := regexp.MustCompile(source)
			got, err := matchContent(t.Context(), pattern, "f", strings.NewReader(text))
			require.NoError(t, err)
			require.Equal(t, pattern.MatchString(strings.TrimRight(text, "\r\n")), got, "%s on %q", source, text)
		}
	}
}

func TestAFileThatFailsHalfWayIsNotAMatch(t *testing.T) {
	broken := errors.New("input/output error")
	_, err := matchContent(t.Context(), regexp.MustCompile("^ok$"), "f", io.MultiReader(strings.NewReader("ok"), iotest.ErrReader(broken)))
	assert.ErrorIs(t, err, broken)
}

func TestAFileThatHangsHoldsUpNoOtherMatch(t *testing.T) {
	hung, writer := io.Pipe()
	defer writer.Close()
	pattern := regexp.MustCompile("ok$")
	go func() { _, _ = matchContent(t.Context(), pattern, "hung", hung) }()
	_, err := writer.Write([]byte("more will follow"))
	require.NoError(t, err)
	matches, err := matchContent(t.Context(), pattern, "f", strings.NewReader("ok\n"))
	require.NoError(t, err)
	assert.True(t, matches)
}
