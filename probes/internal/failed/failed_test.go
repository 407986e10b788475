package failed

import (
	"errors"
	"io/fs"
	"os"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"

	"nodefit.io/nodefit/probes/host"
)

func TestRead(t *testing.T) {
	for _, cause := range []error{syscall.EIO, syscall.ESTALE, syscall.ENOTCONN, syscall.EMFILE, syscall.EISDIR, os.ErrDeadlineExceeded} {
		assert.ErrorIs(t, Read(&fs.PathError{Op: "open", Path: "/etc/cni", Err: cause}), cause)
	}
	for _, cause := range []error{syscall.ENOENT, syscall.ENOTDIR, syscall.EACCES, syscall.EPERM, host.ErrNotRecorded, errors.New("not JSON")} {
		assert.NoError(t, Read(&fs.PathError{Op: "open", Path: "/etc/cni", Err: cause}))
	}
	assert.NoError(t, Read(nil))
}
