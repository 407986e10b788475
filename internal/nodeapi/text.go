package nodeapi

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// MaxMessage is the most bytes that a message may have.
const MaxMessage = 512

// Clean makes text from a host or a user safe for a condition, a log or a
// terminal: one line of printable UTF-8, of at most MaxMessage bytes.
func Clean(text string) string {
	if isOneWord(text) { // as subjects are, 100,000 times a second in a flood
		return Cut(text, MaxMessage)
	}
	words := strings.FieldsFunc(strings.ToValidUTF8(text, "?"), func(r rune) bool {
		return r == ' ' || !unicode.IsPrint(r)
	})
	return Cut(strings.Join(words, " "), MaxMessage)
}

// MaxName is the most bytes that a subject, or a field of a part, may have.
const MaxName = 128

// CleanName is Clean for those.
func CleanName(text string) string { return Cut(Clean(text), MaxName) }

func isOneWord(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r > '~' })
}

// Cut shortens valid UTF-8 to at most limit bytes, ending in "..." if it had to.
func Cut(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	end := limit - len("...")
	for !utf8.RuneStart(text[end]) {
		end--
	}
	return text[:end] + "..."
}
