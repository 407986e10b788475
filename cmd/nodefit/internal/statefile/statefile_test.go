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
)

func folderWith(t *testing.T, content string) string {
	t.Helper()
	// A name that a glob would misread.
	dir := filepath.Join(t.TempDir(), "state[1]")
	require.NoError(t, os.Mkdir(dir, 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(dir, fileName), []byte(content), 0o600))
	return dir
}

// contents returns what each file of a folder holds, in the order of their names.
func contents(t *testing.T, dir string) (all []string) {
	t.Helper()
	entries, err := os.ReadDir(dir)
	require.NoError(t, err)
	for _, entry := range entries {
		data, err := os.ReadFile(filepath.Join(dir, entry.Name()))
		require.NoError(t, err)
		all = append(all, string(data))
	}
	return all
}

// Nodes in the field hold files like this one, so it is never edited.
func TestVersion1IsReadWhole(t *testing.T) {
	sample, err := os.ReadFile("testdata/state-v1.json")
	require.NoError(t, err)
	_, content, err := Open(folderWith(t, string(sample)))
	require.NoError(t, err)
	again, err := content.Encode()
	require.NoError(t, err)
	assert.JSONEq(t, string(sample), string(withoutMemories(t, again)))
}

func TestAFileFromAnotherNodeGivesOnlyItsConfig(t *testing.T) {
	content := Content{Node: "golden", Config: &[]byte{}, NodeLabels: map[string]string{"pool": "build"}}
	content.Verdicts.BootID = "boot"
	assert.Equal(t, content, content.For("golden"))
	assert.Equal(t, Content{Config: content.Config}, content.For("clone"))
}

func TestWhatIsWrittenIsReadBackAndPrivate(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "not", "yet")
	file, content, err := Open(dir)
	require.NoError(t, err)
	require.Zero(t, content)

	// An empty config is a good one, and not the same as none.
	content = Content{Version: version, Config: &[]byte{}, NodeLabels: map[string]string{"pool": "canary"}}
	data, err := content.Encode()
	require.NoError(t, err)
	require.NoError(t, file.Write(data))

	_, read, err := Open(dir)
	require.NoError(t, err)
	assert.Equal(t, content, read)
	info, err := os.Stat(filepath.Join(dir, fileName))
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o600), info.Mode())
}

func TestAnUnreadableFileIsKeptAside(t *testing.T) {
	for name, tc := range map[string]struct{ content, complaint string }{
		"empty":                     {"", "corrupt"},
		"torn":                      {`{"version":1,"verdicts":{"bootID":"5d1c`, "corrupt"},
		"zeroed by a power cut":     {"\x00\x00\x00\x00", "corrupt"},
		"with a wrong type":         {`{"version":1,"verdicts":{"probes":[]}}`, "corrupt"},
		"someone else's":            {`{"checkpoint":3}`, "no version"},
		"newer":                     {`{"version":2,"verdicts":{"bootID":"a"}}`, "newer release"},
		"newer, in a changed shape": {`{"verdicts":[],"version":2}`, "newer release"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := folderWith(t, tc.content)
			file, content, err := Open(dir)
			assert.ErrorContains(t, err, tc.complaint)
			assert.ErrorContains(t, err, "kept as state.json.unreadable-")
			assert.Zero(t, content)
			require.NoError(t, file.Write([]byte("new")))
			assert.Equal(t, []string{"new", tc.content}, contents(t, dir))
		})
	}
}

func TestOnlyTheLatestUnreadableFilesAreKept(t *testing.T) {
	dir := folderWith(t, "")
	for _, content := range []string{"a", "b", "c", "d", "e", "f", "g"} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, fileName), []byte(content), 0o600))
		_, _, err := Open(dir)
		require.Error(t, err)
	}
	assert.Equal(t, []string{"c", "d", "e", "f", "g"}, contents(t, dir))
}

func TestAFailedSaveIsToldOnceAndRetried(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := folderWith(t, `{"version":1}`)
		file, _, err := Open(dir)
		require.NoError(t, err)
		obstacle := filepath.Join(dir, fileName+".next")
		require.NoError(t, os.Mkdir(obstacle, 0o700))

		saver, told := NewSaver(), 0
		go saver.Run(t.Context(), file, func(error) { told++ })
		saver.Save([]byte("old"))
		time.Sleep(time.Minute)
		saver.Save([]byte("new"))
		synctest.Wait()
		assert.True(t, saver.Failing())
		assert.Equal(t, 1, told)

		require.NoError(t, os.Remove(obstacle))
		time.Sleep(retryEvery)
		synctest.Wait()
		assert.False(t, saver.Failing())
		assert.Equal(t, []string{"new"}, contents(t, dir))
	})
}

func TestWhatIsWaitingIsSavedOnTheWayOut(t *testing.T) {
	dir := t.TempDir()
	file, _, err := Open(dir)
	require.NoError(t, err)
	saver := NewSaver()
	saver.Save([]byte("last"))
	ended, end := context.WithCancel(t.Context())
	end()
	saver.Run(ended, file, func(err error) { t.Error(err) })
	assert.Equal(t, []string{"last"}, contents(t, dir))
}

func FuzzOpen(f *testing.F) {
	sample, err := os.ReadFile("testdata/state-v1.json")
	require.NoError(f, err)
	f.Add(string(sample))
	f.Add(`{"version":1,"verdicts":{"probes":{"memory":null}}}`)
	f.Add(`{"version":2}`)
	f.Fuzz(func(t *testing.T, content string) {
		dir := folderWith(t, content)
		_, _, _ = Open(dir)
		assert.Equal(t, []string{content}, contents(t, dir), "opening loses nothing")
	})
}
