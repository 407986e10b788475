package host

import (
	"context"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/fsnotify/fsnotify"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// watching returns a function that waits until a wake-up has found the file with the given content.
func watching(t *testing.T, h *Host, file string, names ...string) (sees func(content string)) {
	var mu sync.Mutex
	seen := "no wake-up yet"
	ctx, cancel := context.WithCancel(t.Context())
	var watcher sync.WaitGroup
	t.Cleanup(func() { cancel(); watcher.Wait() })
	watcher.Go(func() {
		h.WatchFiles(ctx, func() {
			mu.Lock()
			defer mu.Unlock()
			seen, _ = h.Text(file)
		}, names...)
	})
	return func(content string) {
		t.Helper()
		require.EventuallyWithT(t, func(t *assert.CollectT) {
			mu.Lock()
			defer mu.Unlock()
			assert.Equal(t, content, seen)
		}, patience, time.Millisecond)
	}
}

func TestAFolderIsWatchedBeforeItExistsAndAfterItIsRemade(t *testing.T) {
	h := mounted(t, nil)
	const file = "/etc/cni/net.d/10.conf"
	sees := watching(t, h, file, "/etc/cni/net.d")
	sees("")
	for _, content := range []string{"made", "made again"} {
		lay(t, h.Root(), map[string]string{file: content})
		sees(content)
		lay(t, h.Root(), map[string]string{file: "edited"})
		sees("edited")
		require.NoError(t, os.RemoveAll(filepath.Join(h.Root(), "etc")))
		sees("")
	}
}

func TestASymlinkIsWatchedWithWhatItLeadsTo(t *testing.T) {
	h := mounted(t, map[string]string{"pki/current.pem": "-> /store/1.pem", "store/1.pem": "one", "store/2.pem": "two"})
	sees := watching(t, h, "/pki/current.pem", "/pki/current.pem")
	sees("one")
	lay(t, h.Root(), map[string]string{"store/1.pem": "edited"})
	sees("edited")
	lay(t, h.Root(), map[string]string{"pki/next": "-> /store/2.pem"})
	require.NoError(t, os.Rename(filepath.Join(h.Root(), "pki/next"), filepath.Join(h.Root(), "pki/current.pem")))
	sees("two")
}

func TestAParentIsWatchedOnlyUntilTheFolderAppears(t *testing.T) {
	h := mounted(t, map[string]string{"run/": ""})
	watcher, err := fsnotify.NewWatcher()
	require.NoError(t, err)
	defer watcher.Close()
	h.updateWatches(watcher, []string{"/run/chrony"})
	assert.Equal(t, []string{filepath.Join(h.Root(), "run")}, watcher.WatchList())
	lay(t, h.Root(), map[string]string{"run/chrony/": ""})
	h.updateWatches(watcher, []string{"/run/chrony"})
	assert.Equal(t, []string{filepath.Join(h.Root(), "run/chrony")}, watcher.WatchList())
}
