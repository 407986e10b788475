package compat

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"

	"nodefit.io/nodefit/test/lab"
)

// breakingChanges returns a line for each change between two copies of a module that could break an importer.
func breakingChanges(t *testing.T, oldDir, newDir string) string {
	t.Helper()
	return string(runIn(t, filepath.Join(checkout(t), "test", "tools", "apidiff"), "go", "run", ".", oldDir, newDir))
}

func TestExportedGoNamesStillWork(t *testing.T) {
	first := lab.FirstRelease(t)
	today(t, "./cmd/nodefit") // a build also tells "go test" not to repeat a cached pass after any file changes
	changes := breakingChanges(t, first.Source, checkout(t))
	assert.Zero(t, len(changes), "programs that import the first release would no longer compile:\n%s", changes)
}

func TestOnlyBreakingChangesToPublicPackagesCount(t *testing.T) {
	module := func(files map[string]string) string {
		dir := t.TempDir()
		files["go.mod"] = "module example.com/m\n\ngo 1.26\n"
		for name, text := range files {
			write(t, filepath.Join(dir, name), []byte(text))
		}
		return dir
	}
	old := module(map[string]string{
		"a/a.go":            "package a\nfunc Kept() {}\nfunc Removed() {}\nfunc Changed(int) {}\ntype Probe interface{ Check() }",
		"cmd/x/app/app.go":  "package app\nfunc Main() {}",
		"a/internal/b/b.go": "package b\nfunc Private() {}",
		"test/lab/lab.go":   "package lab\nfunc Private() {}",
		"cmd/x/main.go":     "package main\nfunc Private() {}\nfunc main() {}",
	})
	changes := breakingChanges(t, old, module(map[string]string{
		"a/a.go": "package a\nfunc Kept() {}\nfunc Added() {}\nfunc Changed(string) {}\ntype Probe interface{ Check(); Close() }",
	}))
	for _, breaking := range []string{"Removed", "Changed", "Probe.Close", "cmd/x/app"} {
		assert.Contains(t, changes, breaking)
	}
	assert.NotRegexp(t, "Kept|Added|Private|internal|lab|cmd/x:", changes)
}
