// Package statefile keeps state.json and history.json. If their folder is full, read-only or hung,
// the agent loses its state at a restart, but otherwise works as usual.
package statefile

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"nodefit.io/nodefit/internal/jsonerr"
	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/internal/verdict"
)

const (
	// version changes only with a migration from every earlier one.
	version  = 1
	fileName = "state.json"
	maxSize  = 32 << 20
	// Up to maxAside unreadable files are kept, with asideMark and the time after their name.
	maxAside  = 5
	asideMark = ".unreadable-"
)

// Content is what the file holds.
type Content struct {
	Version int `json:"version"`
	// Node is the name of the node that it was written on.
	Node string `json:"node,omitempty"`
	// Config is the last config file that was valid; nil if there was none.
	Config *[]byte `json:"config,omitempty"`
	// NodeLabels choose its overrides while the API server is away.
	NodeLabels map[string]string `json:"nodeLabels,omitempty"`
	// Held are labels of nodefit's own that keep choosing overrides, whatever the Node has now.
	Held     nodeapi.HeldLabels `json:"held,omitzero"`
	Verdicts verdict.State      `json:"verdicts"`
}

// Encode returns the file's bytes.
func (c Content) Encode() ([]byte, error) {
	c.Version = version
	c.Verdicts = c.Verdicts.Rewrite(forFirstRelease)
	return json.Marshal(c)
}

// For returns the content that applies to the named node. A file that was written on another
// node, and came with a disk image, describes that machine's parts and faults. Only its config
// is kept.
func (c Content) For(node string) Content {
	if c.Node != "" && c.Node != node {
		return Content{Config: c.Config}
	}
	return c
}

// A File is one of the two files.
type File struct{ path string }

// Open reads the file. If that fails the Content is empty and the error says why. The file is
// then moved aside. If that fails too the File is nil, since the file must not be overwritten.
func Open(dir string) (*File, Content, error) { return open(filepath.Join(dir, fileName), read) }

func open[T any](path string, read func(path string) (T, error)) (*File, T, error) {
	var none T
	f := &File{path: path}
	content, err := read(f.path)
	if err != nil {
		// A read that hung often fails at the moment when its folder comes back.
		content, err = read(f.path)
	}
	if err == nil || errors.Is(err, fs.ErrNotExist) {
		return f, content, nil
	}
	aside, asideErr := f.setAside()
	if asideErr != nil {
		return nil, none, fmt.Errorf("%s: %w; it is left in place: %w", f.path, err, asideErr)
	}
	return f, none, fmt.Errorf("%s: %w; it is kept as %s", f.path, err, filepath.Base(aside))
}

func readBytes(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, maxSize))
}

func read(path string) (Content, error) {
	data, err := readBytes(path)
	if err != nil {
		return Content{}, err
	}
	var content Content
	err = jsonerr.Reword(json.Unmarshal(data, &content))
	switch {
	case content.Version > version:
		return Content{}, fmt.Errorf("a newer release wrote it, in version %d", content.Version)
	case err != nil:
		return Content{}, fmt.Errorf("it is corrupt: %w", err)
	case content.Version != version:
		return Content{}, errors.New("it has no version")
	}
	content.Verdicts = content.Verdicts.Rewrite(fromFirstRelease)
	return content, nil
}

func (f *File) setAside() (string, error) {
	aside := f.path + asideMark + time.Now().UTC().Format("20060102T150405.000000Z")
	if err := os.Rename(f.path, aside); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	dir, newest := filepath.Split(aside)
	older, _ := fs.Glob(os.DirFS(filepath.Clean(dir)), filepath.Base(f.path)+asideMark+"*") // sorted, so the oldest come first
	older = slices.DeleteFunc(older, func(name string) bool { return name == newest })
	for _, name := range older[:max(0, len(older)-maxAside+1)] {
		_ = os.Remove(filepath.Join(dir, name)) // if this fails, one more file is kept
	}
	return aside, nil
}

// Write replaces the file, so that a crash leaves either the old one or the new.
func (f *File) Write(data []byte) error {
	if err := os.MkdirAll(filepath.Dir(f.path), 0o700); err != nil {
		return err
	}
	next := f.path + ".next"
	// The config in it may hold a header with a token.
	file, err := os.OpenFile(next, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	err = errors.Join(err, file.Sync(), file.Close())
	if err != nil {
		_ = os.Remove(next) // the write's error is the one that matters
		return err
	}
	return os.Rename(next, f.path)
}
