package probetest

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"
)

// Files are a host's files by path. A content of "-> target" makes a symlink,
// one that starts with "#!" an executable, and a path that ends in "/" a folder.
type Files map[string]string

// With returns a copy of f with more files laid over it.
func (f Files) With(more ...Files) Files {
	all := Files{}
	for _, files := range append([]Files{f}, more...) {
		maps.Copy(all, files)
	}
	return all
}

// Write adds or replaces files.
func (n *Node) Write(files Files) {
	n.t.Helper()
	for _, name := range slices.Sorted(maps.Keys(files)) {
		path, content := filepath.Join(n.Dir, name), files[name]
		require.NoError(n.t, os.MkdirAll(filepath.Dir(path), 0o755))
		target, link := strings.CutPrefix(content, "-> ")
		switch {
		case strings.HasSuffix(name, "/"):
			require.NoError(n.t, os.MkdirAll(path, 0o755))
		case link:
			require.NoError(n.t, os.RemoveAll(path))
			require.NoError(n.t, os.Symlink(target, path))
		case strings.HasPrefix(content, "#!"):
			require.NoError(n.t, os.WriteFile(path, []byte(content), 0o755))
		default:
			require.NoError(n.t, os.WriteFile(path, []byte(content), 0o644))
		}
	}
}

// Remove deletes files or whole folders.
func (n *Node) Remove(names ...string) {
	n.t.Helper()
	for _, name := range names {
		require.NoError(n.t, os.RemoveAll(filepath.Join(n.Dir, name)))
	}
}

// Log has the kernel log one record for each text, now.
func (n *Node) Log(texts ...string) {
	n.t.Helper()
	f, err := os.OpenFile(filepath.Join(n.Dir, "dev/kmsg"), os.O_APPEND|os.O_WRONLY, 0)
	require.NoError(n.t, err)
	defer f.Close()
	for _, text := range texts {
		n.seq++
		text = strings.NewReplacer(`\`, `\x5c`, "\n", `\x0a`).Replace(text)
		_, err := fmt.Fprintf(f, "3,%d,%d,-;%s\n", 1_000_000+n.seq, n.host.Uptime().Microseconds(), text)
		require.NoError(n.t, err)
	}
}
