package host

import (
	"archive/tar"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// An archive is a gzipped tar of the folder that Replay also takes.
const (
	maxArchive        = 256 << 20 // bytes, once expanded
	maxArchiveEntries = 200_000
	maxArchiveDepth   = 64
)

var errTooLarge = fmt.Errorf("the capture expands past the limit of %d MiB or %d files", maxArchive>>20, maxArchiveEntries)

// pack writes the manifest first, so that a reader learns the version before anything else.
func pack(w io.Writer, manifest []byte, entries map[string]entry) error {
	zipped := gzip.NewWriter(w)
	archive := tar.NewWriter(zipped)
	now, size := time.Now(), 0
	add := func(name string, e entry) error {
		const overhead = 2 << 10 // of headers and padding, at most
		if size += len(e.content) + overhead; size >= maxArchive {
			return errTooLarge // better now than when someone tries to replay it
		}
		header := tar.Header{Name: name[1:], Typeflag: tar.TypeReg, Mode: 0o644, Size: int64(len(e.content)), ModTime: now}
		switch {
		case e.folder:
			header.Typeflag, header.Mode = tar.TypeDir, 0o755
		case e.target != "":
			header.Typeflag, header.Linkname = tar.TypeSymlink, e.target
		}
		if err := archive.WriteHeader(&header); err != nil {
			return err
		}
		_, err := archive.Write(e.content)
		return err
	}
	if err := add(manifestPath, entry{content: manifest}); err != nil {
		return err
	}
	parents := map[string]bool{}
	for name := range entries {
		for dir := path.Dir(name); dir != "/" && !parents[dir]; dir = path.Dir(dir) {
			parents[dir] = true
		}
	}
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		e := entries[name]
		if parents[name] { // it has entries under it, so it must be a folder
			e = entry{folder: true}
		}
		if err := add(name, e); err != nil {
			return err
		}
	}
	return errors.Join(archive.Close(), zipped.Close())
}

// unpack expands an archive into a new private folder.
func unpack(file string) (dir string, err error) {
	f, err := os.Open(file)
	if err != nil {
		return "", err
	}
	defer f.Close()
	if dir, err = os.MkdirTemp("", "nodefit-replay-"); err != nil {
		return "", fmt.Errorf("no place to unpack it (set TMPDIR): %w", err)
	}
	if err := extract(f, dir, maxArchive); err != nil {
		return "", errors.Join(err, os.RemoveAll(dir))
	}
	return dir, nil
}

func extract(r io.Reader, dir string, limit int64) error {
	unzipped, err := gzip.NewReader(r)
	if err != nil {
		return errors.New("it is neither a folder nor an archive from nodefit capture")
	}
	root, err := os.OpenRoot(dir) // no name or symlink can lead a write out of it
	if err != nil {
		return err
	}
	defer root.Close()
	// Headers count toward the limit by being read, and sparse files by their stated size.
	expanded := &io.LimitedReader{R: unzipped, N: limit}
	archive := tar.NewReader(expanded)
	var last string
	for entries := 0; ; entries++ {
		header, err := archive.Next()
		done := errors.Is(err, io.EOF)
		if done {
			_, err = io.Copy(io.Discard, expanded) // the checksum comes last
		} else if err == nil {
			// Parent folders that the archive does not list are made too, and count.
			entries += impliedFolders(last, header.Name)
			if limit -= header.Size; limit < 0 || entries >= maxArchiveEntries {
				return errTooLarge
			}
			last, err = header.Name, extractEntry(root, header, archive)
		}
		switch {
		case expanded.N == 0:
			return errTooLarge
		case errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, gzip.ErrChecksum), errors.Is(err, tar.ErrHeader):
			return fmt.Errorf("the archive is cut short or damaged: %w", err)
		case err != nil || done:
			return err
		}
	}
}

// impliedFolders counts the parent folders that name may need to have made: those
// that are not on the path of the entry before it.
func impliedFolders(before, name string) (n int) {
	before = path.Join("/", before) + "/"
	for dir := path.Dir(path.Join("/", name)); dir != "/" && n <= maxArchiveDepth && !strings.HasPrefix(before, dir+"/"); dir = path.Dir(dir) {
		n++
	}
	return n
}

func extractEntry(root *os.Root, header *tar.Header, content io.Reader) error {
	name := path.Clean(header.Name)
	if !filepath.IsLocal(name) || strings.Count(name, "/") >= maxArchiveDepth {
		return fmt.Errorf("the archive names %.100q, which is outside it or too deep", header.Name)
	}
	if "/"+name == manifestPath && header.Typeflag == tar.TypeReg {
		data, err := io.ReadAll(io.LimitReader(content, maxFile+1))
		if err != nil {
			return err
		}
		if _, err := parseManifest(data); err != nil {
			return err
		}
		return root.WriteFile(name, data, 0o600)
	}
	err := root.MkdirAll(path.Dir(name), 0o700)
	if err == nil {
		switch header.Typeflag {
		case tar.TypeDir:
			err = root.MkdirAll(name, 0o700)
		case tar.TypeSymlink:
			err = root.Symlink(header.Linkname, name)
		case tar.TypeReg:
			err = extractFile(root, name, header.FileInfo().Mode(), content)
		default:
			err = errors.New("a capture holds only files, folders and symlinks")
		}
	}
	for cause := err; cause != nil; cause = errors.Unwrap(cause) {
		err = cause // drop the wrappers, which print the untrusted name unquoted
	}
	if err != nil {
		return fmt.Errorf("unpack %.100q: %w", name, err)
	}
	return nil
}

// extractFile keeps only the executable bits of the mode, because probes check them.
func extractFile(root *os.Root, name string, mode fs.FileMode, content io.Reader) error {
	f, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600|mode&0o111)
	if err != nil {
		return err
	}
	_, err = io.Copy(f, content)
	return errors.Join(err, f.Close())
}
