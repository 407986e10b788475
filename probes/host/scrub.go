package host

import (
	"regexp"
	"sync"
)

// A secret is one way in which credentials are written, and the text that replaces them.
type secret struct {
	pattern     *regexp.Regexp
	replacement string
}

// secrets lists the patterns. Their replacements keep JSON and YAML well formed,
// and REDACTED is also valid base64.
var secrets = sync.OnceValue(func() []secret {
	const name = `(?i)((?:token|secret|passw(?:or)?d|passphrase|credentials?|key-data|(?:api|access|auth|private|secret|etcd)[_-]?key)`
	return []secret{
		{regexp.MustCompile(`(?s)-----BEGIN [A-Z0-9 ]*PRIVATE KEY-----.*?(-----END [A-Z0-9 ]*PRIVATE KEY-----|\z)`), "REDACTED"},
		{regexp.MustCompile(name + `"?[ \t]*[:=][ \t]*)"(?:[^"\\\n]|\\.)*"`), `${1}"REDACTED"`},
		{regexp.MustCompile(name + `(?:\\")?[ \t]*[:=][ \t]*)\\"[^"\n]*\\"`), `${1}\"REDACTED\"`}, // the same within a JSON string
		{regexp.MustCompile(name + `[ \t]*[:=][ \t]*)'[^'\n]*'`), `${1}'REDACTED'`},
		{regexp.MustCompile(name + `(?:=|:[ \t]+))[^\s"'\\,{}\[\]|>][^\s"\\,{}\[\]]*`), "${1}REDACTED"},
		{regexp.MustCompile(`eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*`), "REDACTED"}, // a JSON Web Token
		{regexp.MustCompile(`(://)[^\s/@":]*:[^\s/@"]+@`), "${1}REDACTED@"},
	}
})

// scrub returns a copy of data without anything that looks like a key or a
// token. Probes redact what they know to be secret; this catches what they
// cannot foresee, such as a password on the kernel's command line.
func scrub(data []byte) []byte {
	for _, s := range secrets() {
		data = s.pattern.ReplaceAll(data, []byte(s.replacement))
	}
	return data
}
