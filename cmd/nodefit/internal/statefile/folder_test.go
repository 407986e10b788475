package statefile

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

func TestAgentsTakeTurns(t *testing.T) {
	for name, hold := range map[string]func(t *testing.T, dir string) (release func()){
		"with this release": func(t *testing.T, dir string) func() {
			first := NewFolder(dir, "node")
			_, err := first.Open(t.Context())
			require.NoError(t, err)
			return first.Close
		},
		"with the first release": func(t *testing.T, dir string) func() {
			lock, err := lockFolder(dir)
			require.NoError(t, err)
			return func() { lock.Close() }
		},
		"with one whose folder hung": func(t *testing.T, dir string) func() {
			lock, err := lockName(dir, "node")
			require.NoError(t, err)
			return func() { lock.Close() }
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				dir := filepath.Join(t.TempDir(), "state")
				release := hold(t, dir)
				second := NewFolder(dir, "node")
				defer second.Close()

				impatient, cancel := context.WithTimeout(t.Context(), time.Minute)
				defer cancel()
				_, err := second.Open(impatient)
				require.ErrorIs(t, err, context.DeadlineExceeded)

				time.AfterFunc(time.Minute, release)
				opened, err := second.Open(t.Context())
				require.NoError(t, err)
				assert.NotNil(t, opened.File)
			})
		})
	}
}

func TestAnAgentThatFindsTheLockTakenLateMustStop(t *testing.T) {
	dir := t.TempDir()
	lock, err := lockFolder(dir)
	require.NoError(t, err)
	defer lock.Close()
	_, err = NewFolder(dir, "node").OpenLate(t.Context())
	assert.ErrorIs(t, err, ErrInUse)
}

func TestAFileThatCannotBeReachedIsReadOnceItCan(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := filepath.Join(t.TempDir(), "state")
		require.NoError(t, os.Symlink(dir, dir)) // every access fails, as on a mount whose server has gone
		folder := NewFolder(dir, "node")
		defer folder.Close()
		opened, err := folder.Open(t.Context())
		require.NoError(t, err)
		require.ErrorIs(t, opened.Unreadable, unix.ELOOP)
		require.Nil(t, opened.File)

		good := folderWith(t, `{"version":1,"verdicts":{"bootID":"kept"}}`)
		time.AfterFunc(time.Minute+time.Second, func() {
			assert.NoError(t, os.Remove(dir))
			assert.NoError(t, os.Rename(good, dir))
		})
		opened, err = folder.OpenLate(t.Context())
		require.NoError(t, err)
		assert.Equal(t, "kept", opened.Content.Verdicts.BootID)
		_, err = lockFolder(dir)
		assert.ErrorIs(t, err, ErrInUse)
	})
}
