// Package need lets a lab test say what it cannot run without. On a laptop the
// test is skipped, naming what is missing; in CI a skip would hide a broken
// set-up, so there it fails.
package need

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// Program returns the path of a program that the given Debian package installs.
func Program(t testing.TB, name, debianPackage string) string {
	t.Helper()
	path, found := Find(name)
	if !found {
		Missing(t, name+" (package "+debianPackage+")")
	}
	return path
}

// Find looks for a program as Program does, and stops nothing.
func Find(name string) (path string, found bool) {
	// An ordinary user's PATH lacks the daemons' folder.
	for _, candidate := range []string{name, filepath.Join("/usr/sbin", name)} {
		if path, err := exec.LookPath(candidate); err == nil {
			return path, true
		}
	}
	return "", false
}

// Root stops a test that is not run by root.
func Root(t testing.TB) {
	t.Helper()
	if os.Geteuid() != 0 {
		Missing(t, "root")
	}
}

// Missing stops the test for want of what is named.
func Missing(t testing.TB, what string) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatal("this test needs " + what)
	}
	t.Skip("this test needs " + what)
}
