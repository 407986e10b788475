package retire

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation"
)

// readArchive returns nil if there is no file. Any other file than an archive is an error, so that it is never overwritten.
func readArchive(path string) (*Archive, error) {
	switch info, err := os.Stat(path); {
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("%s is not a plain file; name one with --save", path)
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var a Archive
	err = json.Unmarshal(text, &a)
	if a.Version > archiveVersion && a.UID != "" {
		return nil, fmt.Errorf("%s has version %d, which needs a later release of the plugin", path, a.Version)
	}
	if err != nil || !a.isComplete() {
		return nil, fmt.Errorf("%s was not saved by retire, or is damaged; move it, or name another file with --save", path)
	}
	return &a, nil
}

// isComplete also checks the form of the UID, which goes into a label query for what to delete.
func (a *Archive) isComplete() bool {
	return a.Version == archiveVersion && a.Node != "" && a.UID != "" && len(validation.IsValidLabelValue(string(a.UID))) == 0 &&
		a.Ticket != nil && slices.Contains([]Stage{Draining, Running, Deleting, Done}, a.Stage)
}

func otherMachineError(path string, a *Archive) error {
	return fmt.Errorf("%s is the file of another machine (%q, UID %s); name another with --save", path, a.Node, a.UID)
}

func createBeside(path string) (*os.File, error) {
	return os.CreateTemp(filepath.Dir(path), ".nodefit-retire-*")
}

// checkWritable leaves nothing behind.
func checkWritable(path string) error {
	file, err := createBeside(path)
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return fmt.Errorf("cannot save %s: %w; name another file with --save", path, pathErr.Err)
	} else if err != nil {
		return err
	}
	return errors.Join(file.Close(), os.Remove(file.Name()))
}

// writeArchive replaces the file in one step, and returns once it is on the disk.
func writeArchive(path string, a *Archive) (err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("save %s: %w", path, err)
		}
	}()
	file, err := createBeside(path)
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	encoder := json.NewEncoder(file)
	encoder.SetIndent("", "  ")
	if err := errors.Join(encoder.Encode(a), file.Sync(), file.Close()); err != nil {
		return err
	}
	if err := moveIntoPlace(file.Name(), path, a); err != nil {
		return err
	}
	return syncFolder(filepath.Dir(path))
}

// moveIntoPlace first tries a link, which fails if the file exists. So of two runs that
// were given the same file for different nodes, only one gets it.
func moveIntoPlace(temporary, path string, a *Archive) error {
	if os.Link(temporary, path) == nil {
		return nil
	}
	present, err := readArchive(path)
	if err != nil {
		return err
	}
	if present != nil && present.UID != a.UID {
		return otherMachineError(path, present)
	}
	return os.Rename(temporary, path)
}

func syncFolder(path string) error {
	if runtime.GOOS == "windows" { // it cannot sync a folder
		return nil
	}
	folder, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}
