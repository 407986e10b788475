package statefile

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"nodefit.io/nodefit/internal/nodeapi"
)

const historyName = "history.json"

// ReadHistory reads the journal in a state folder, and changes nothing. An agent may be running.
func ReadHistory(dir string) (nodeapi.History, error) {
	path := filepath.Join(dir, historyName)
	h, err := readHistory(path)
	if _, namesPath := errors.AsType[*fs.PathError](err); err != nil && !namesPath {
		return h, fmt.Errorf("%s: %w", path, err)
	}
	return h, err
}

func readHistory(path string) (nodeapi.History, error) {
	data, err := readBytes(path)
	if err != nil {
		return nodeapi.History{}, err
	}
	return nodeapi.ParseHistory(data)
}

// openHistory is [Open] for the journal. One that came with a disk image from another node is left out.
func openHistory(dir, node string) (*File, nodeapi.History, error) {
	file, h, err := open(filepath.Join(dir, historyName), readHistory)
	if h.Node != node {
		h = nodeapi.History{}
	}
	return file, h, err
}
