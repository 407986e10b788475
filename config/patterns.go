package config

import (
	"regexp"
	"regexp/syntax"
	"sync"

	"nodefit.io/nodefit/internal/yamlconf"
)

// A short regular expression can compile to a hundred megabytes: ".{1000}" is a thousand
// instructions, and "\pL" a table of 5 KiB. So each is measured before it is compiled.

// maxPatternBytes bounds what it costs to measure one.
const maxPatternBytes = 4 << 10

// patternsSize estimates the memory of the compiled patterns of the named custom probes.
func patternsSize(custom *yamlconf.Tree, names []string) (size int, _ error) {
	for _, name := range names {
		for _, pattern := range patternsOf(custom.Get(name)) {
			if len(pattern.Text()) > maxPatternBytes {
				return 0, pattern.Errorf("is longer than the limit of %d KiB for a regular expression", maxPatternBytes>>10)
			}
			size += compiledSize(pattern.Text())
			if size > maxPatternsSize {
				return 0, tooManyPatterns(pattern)
			}
		}
	}
	return size, nil
}

func tooManyPatterns(at *yamlconf.Tree) error {
	return at.Errorf("the regular expressions of one node pass the limit of %d MiB once compiled; use fewer, or smaller repeats and classes", maxPatternsSize>>20)
}

// patternsOf returns the values of a custom probe that are regular expressions. Some may be nil.
func patternsOf(probe *yamlconf.Tree) (patterns []*yamlconf.Tree) {
	for _, check := range append([]*yamlconf.Tree{probe}, probe.Get("all").Items()...) {
		log := check.Get("log")
		patterns = append(patterns, log.Get("pattern"), log.Get("ignore"), log.Get("extract"), check.Get("file").Get("matches"))
	}
	return patterns
}

// The bytes that each part of a compiled pattern costs, rounded up.
const (
	instructionBytes = 128
	rangeBytes       = 16
	// captureBytes is for each group, in each instruction that a match is trying.
	captureBytes = 32
	// foldedRangeBytes stands for time: to ignore case, the parser visits every character of a range.
	foldedRangeBytes = 256 << 10
)

var (
	ignoresCase = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\(\?[msU-]*i`) })
	wideRange   = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`-(\\x\{|[^[:ascii:]])`) })
)

// compiledSize returns an upper estimate in bytes. A pattern that is not valid is left for its
// probe to explain.
func compiledSize(pattern string) (size int) {
	if pattern == "" {
		return 0
	}
	if ignoresCase().MatchString(pattern) {
		size = len(wideRange().FindAllStringIndex(pattern, -1)) * foldedRangeBytes
	}
	if size > maxPatternsSize {
		return size
	}
	re, err := syntax.Parse(pattern, syntax.Perl)
	if err != nil {
		return size + len(pattern)*instructionBytes
	}
	p := measureProgram(re)
	size += p.instructions*(instructionBytes+re.MaxCap()*captureBytes) + p.ranges*rangeBytes
	if p.anchored {
		// Package regexp may give each branch a table of all the characters that can follow it.
		size += min(p.branches, maxTables) * p.ranges * rangeBytes
	}
	return size
}

// maxTables is the size of the largest program for which package regexp makes such tables.
const maxTables = 1000

// A program counts what a pattern compiles to, with its repeats written out.
type program struct {
	instructions int
	// branches are the instructions that match no character, and ranges what the others match.
	branches, ranges int
	anchored         bool
}

func measureProgram(re *syntax.Regexp) program {
	switch re.Op {
	case syntax.OpLiteral:
		return program{instructions: len(re.Rune), ranges: len(re.Rune)}
	case syntax.OpCharClass, syntax.OpAnyChar, syntax.OpAnyCharNotNL:
		return program{instructions: 1, ranges: max(2, len(re.Rune)/2)}
	}
	p := program{anchored: re.Op == syntax.OpBeginText}
	for _, sub := range re.Sub {
		s := measureProgram(sub)
		p = program{p.instructions + s.instructions, p.branches + s.branches, p.ranges + s.ranges, p.anchored || s.anchored}
	}
	own, copies := max(1, len(re.Sub)), 1
	switch re.Op {
	case syntax.OpConcat:
		own = 0
	case syntax.OpCapture, syntax.OpStar:
		own = 2
	case syntax.OpRepeat:
		copies = max(1, re.Min, re.Max)
		own = 2 + copies - re.Min
	}
	return program{p.instructions*copies + own, p.branches*copies + own, p.ranges * copies, p.anchored}
}
