package compat

import (
	"flag"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

var appendNames = flag.Bool("append-names", false, "append new public names to "+listedNames)

const (
	listedNames   = "names.txt"
	releasedNames = firstReleaseData + "/names.txt"
)

// parseNames returns the lines that are neither empty nor comments.
func parseNames(text []byte) []string {
	return slices.DeleteFunc(strings.Split(string(text), "\n"), func(line string) bool { return line == "" || line[0] == '#' })
}

// without returns the names that are not among the others, a line each.
func without(names, others []string) (lines string) {
	for _, name := range names {
		if !slices.Contains(others, name) {
			lines += name + "\n"
		}
	}
	return lines
}

func TestPublicNamesAreThoseListed(t *testing.T) {
	inCode := parseNames(runIn(t, checkout(t), today(t, "./test/compat/listnames"),
		today(t, "./cmd/nodefit"), today(t, "./cmd/kubectl-nodefit"), today(t, "./cmd/nodefit-controller")))
	list := read(t, listedNames)
	listed := parseNames(list)

	if gone := without(listed, inCode); gone != "" {
		t.Errorf("users rely on these names, and the code no longer has them:\n%s", gone)
	}
	switch added := without(inCode, listed); {
	case added == "":
	case *appendNames:
		write(t, listedNames, []byte(strings.TrimRight(string(list), "\n")+"\n"+added))
	default:
		t.Errorf("these names are new, and must be kept for good once released; if they are right, run \"make names\":\n%s", added)
	}
}

func TestNoReleasedNameHasLeftTheList(t *testing.T) {
	listed := parseNames(read(t, listedNames))
	lists, err := filepath.Glob("testdata/*/names.txt")
	require.NoError(t, err)
	require.Contains(t, lists, releasedNames)
	for _, released := range lists {
		if deleted := without(parseNames(read(t, released)), listed); deleted != "" {
			t.Errorf("%s has these names, so they must stay in %s:\n%s", released, listedNames, deleted)
		}
	}
}
