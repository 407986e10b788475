// Package configs makes the costliest config files that we know of, for tests and benchmarks.
package configs

import (
	"fmt"
	"strings"
)

// A Case is a file at, or past, one of the config's limits.
type Case struct {
	Name string
	Text string
	// Refusal is part of the error that the file must get. It is empty for a valid file.
	Refusal string
}

// each joins n copies of format, in which "%d" is the number of the copy.
func each(n int, format string) string {
	var b strings.Builder
	for i := range n {
		b.WriteString(strings.ReplaceAll(format, "%d", fmt.Sprint(i)))
	}
	return b.String()
}

// fill repeats unit until the file is almost 1 MiB.
func fill(unit string) string { return strings.Repeat(unit, (1<<20-16)/len(unit)) }

func logProbes(n int, pattern string) string {
	return "custom:\n" + each(n, "  c%d: {log: {pattern: '"+pattern+"', clears: reboot}}\n")
}

func hostOverrides(n int, settings string) string {
	return "overrides:\n" + each(n, "- nodeSelector: {kubernetes.io/hostname: host-%d}\n  "+settings+"\n")
}

const (
	usualPattern = `^foo%d: server \S+ not responding`
	tooManyNodes = "limit of 120000 keys, values and comments"
	tooManyRegex = "limit of 8 MiB once compiled"
)

// Slow returns the valid files that take longest to check.
func Slow() []Case {
	usual := logProbes(20, usualPattern)
	fullGates := "gates:\n" + each(64, "  g%d: {probes: ["+each(40, "c%d,")+"]}\n")
	return []Case{
		{"5000 different overrides", usual + hostOverrides(5000, "probes: {memory: {expect: {gib: %d}}}"), ""},
		{"10000 different dampings", usual + hostOverrides(10_000, "damping: {failAfter: %ds}"), ""},
		{"most probes and gates", logProbes(256, usualPattern) + fullGates + hostOverrides(700, "heartbeat: 1%ds"), ""},
		{"most work on gates", logProbes(256, usualPattern) + fullGates + hostOverrides(120, "taints: {failedPrefix: p%d.io/}"), ""},
	}
}

// MostValues returns the valid file that takes the most memory to keep.
func MostValues() string {
	return "overrides:\n- {nodeSelector: {a: b}, probes: &p {kernel: {paths: [" + each(990, "/p%d,") + "]}}}\n" +
		each(98, "- {nodeSelector: {a: b%d}, probes: *p}\n")
}

// Costly returns the other cases.
func Costly() []Case {
	usual := logProbes(20, usualPattern)
	tenfold := "a0: &a0 [x,x,x,x,x,x,x,x,x,x]\n"
	for i := 1; i < 4; i++ {
		tenfold += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i, each(10, fmt.Sprintf("*a%d,", i-1)))
	}
	longKeys := strings.Repeat("{"+strings.Repeat("k", 80)+": ", 24) + "[" + each(16, "*a3,") + "]" + strings.Repeat("}", 24)
	return []Case{
		{"5000 like overrides", usual + hostOverrides(5000, "probes: {memory: {expect: {gib: 256}}}"), ""},
		{"most values", MostValues(), ""},
		{"most values, written out", "overrides:\n" + each(58, "- {nodeSelector: {a: b%d}, probes: {kernel: {paths: ["+each(1000, "/p%d,")+"]}}}\n"), ""},
		{"most checks", "custom:\n" + each(256, "  c%d: {all: ["+each(4, "{log: {file: /var/log/l%d, pattern: a%d, clears: reboot}},")+"]}\n"), ""},
		{"largest repeats", logProbes(50, `%d.{1000}`), ""},
		{"largest classes", logProbes(250, `%d\pL\pL`), ""},
		{"largest branch tables", logProbes(4, `^`+strings.Repeat(`(?:\b)`, 150)+`\pL%d`), ""},

		{"over 1 MiB", fill("#") + fill("#"), "larger than 1 MiB"},
		{"tiny items", "a: [" + fill("a,") + "]", tooManyNodes},
		{"tiny keys", "a: {" + fill("a,") + "}", tooManyNodes},
		{"tiny lines", fill("-\n"), tooManyNodes},
		{"tiny comments", fill("#\n\n"), tooManyNodes},
		{"tiny documents", fill("---\n"), tooManyNodes},
		{"most nodes", "a: {" + each(59_000, "k%d,") + "}", "has 59000 keys, and the limit is 1000"},
		{"most items", each(119_000, "- &a%d\n")[:1_000_000], "limit is 100000 values"},
		{"most comments", each(23_000, "k%d: #\n"), "limit is 1000"},
		{"blank lines", fill("\n") + "]", "not valid YAML"},
		{"deep", each(9000, "[") + each(9000, "]"), "limit is 32 levels"},
		{"aliases under long keys", tenfold + "b: " + longKeys, "limit is 100000 values"},
		{"aliases of long text", "a: &a " + strings.Repeat("x", 60_000) + "\nb: [" + each(50_000, "*a,") + "]", "limit is 4 MiB of text"},
		{"long tags", "%TAG ! " + strings.Repeat("x", 500_000) + "\n---\n" + each(50_000, "- !a b\n"), "%TAG"},
		{"long value", "mode: " + fill("x"), "limit of 64 KiB"},
		{"long list", "probes: {kernel: {paths: [" + each(1001, "/p%d,") + "]}}", "has 1001 items, and the limit is 1000"},
		{"large settings", "probes: {kernel: {paths: [" + each(10, "/"+strings.Repeat("p", 60_000)+",") + "]}}", "limit of 512 KiB"},
		{"too many overrides", hostOverrides(10_001, "mode: enforce"), "has 10001 entries, and the limit is 10000"},
		{"too much to check", logProbes(256, usualPattern) + hostOverrides(10_000, "heartbeat: 1%ds"), "limit of 96 MiB"},
		{"too many probes", logProbes(257, "a"), "has 257 probes, and the limit is 256"},
		{"too many checks", "custom:\n" + each(17, "  c%d: {all: ["+each(64, "{file: {path: /a}},")+"]}\n"), "has 1088 checks, and the limit is 1024"},
		{"too many gates", "gates:\n" + each(65, "  g%d: {probes: [gpu]}\n"), "has 65 gates, and the limit is 64"},
		{"large gates", "gates:\n" + each(64, "  g%d: {conditions: ["+each(100, "Condition%d,")+"]}\n"), "limit of 64 KiB for all gates"},
		{"too many classes", "labels:\n  classes:\n" + each(257, "    c%d: gpu.count > 1\n"), "has 257 classes, and the limit is 256"},
		{"too many exclusions", "labels: {exclude: [" + each(257, "a%d*,") + "]}", "has 257 patterns, and the limit is 256"},
		{"long pattern", logProbes(1, strings.Repeat("a", 4097)), "limit of 4 KiB"},
		{"huge repeats", logProbes(1, strings.Repeat(`.{1000}`, 500)), tooManyRegex},
		{"huge repeats in an override", hostOverrides(1, "custom: {c: {file: {path: /a, matches: '"+strings.Repeat(`.{1000}`, 500)+"'}}}"), tooManyRegex},
		{"huge classes", logProbes(1, strings.Repeat(`\pL`, 1365)), tooManyRegex},
		{"huge branch tables", logProbes(20, `^`+strings.Repeat(`()`, 300)+`\pL%d`), tooManyRegex},
		{"slow case folding", logProbes(1, `(?i)`+strings.Repeat(`[B-\x{1E942}]`, 300)), tooManyRegex},
	}
}
