// Package bounded reads a file that a user has named, which may be of any size.
package bounded

import (
	"io"
	"os"
)

// ReadFile returns at most one byte more than limit, so that the caller can tell a file that is too large.
func ReadFile(path string, limit int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, limit+1))
}
