package testoutput

import (
	"regexp"
	"sync"
)

// compileOnUse spares every agent the memory for patterns that only "nodefit read-test" needs.
func compileOnUse(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}
