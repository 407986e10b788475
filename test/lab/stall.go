package lab

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"nodefit.io/nodefit/test/need"
)

// ownMountsVariable is set in a test process that has a mount namespace of its own.
const ownMountsVariable = "NODEFIT_LAB_OWN_MOUNTS"

// OwnMounts runs the calling test again in a process with a mount namespace of its own, so that
// no other program meets its mounts and none outlives it. It returns true in that process. In
// the first one it returns false once the other has ended, and the test must return:
//
//	if !lab.OwnMounts(t) {
//		return
//	}
func OwnMounts(t *testing.T) bool {
	t.Helper()
	if os.Getenv(ownMountsVariable) != "" {
		return true
	}
	need.Root(t)
	levels := strings.Split(t.Name(), "/")
	for i, name := range levels {
		levels[i] = "^" + regexp.QuoteMeta(name) + "$"
	}
	// The later flags win. The files that "go test" reads afterwards are this process's to write.
	cmd := exec.Command(os.Args[0], append(slices.Clone(os.Args[1:]),
		"-test.v", "-test.count=1", "-test.testlogfile=", "-test.coverprofile=", "-test.run="+strings.Join(levels, "/"))...)
	cmd.Env = append(os.Environ(), ownMountsVariable+"=1")
	cmd.SysProcAttr = &syscall.SysProcAttr{Unshareflags: unix.CLONE_NEWNS}
	p, err := StartProcess(cmd, filepath.Join(t.TempDir(), "test.log"))
	if err != nil {
		need.Missing(t, "a mount namespace: "+err.Error())
	}
	<-p.Done()
	output, err := os.ReadFile(p.logPath)
	require.NoError(t, err)
	require.NoError(t, p.err, "in its own mount namespace:\n%s", output)
	if !strings.Contains(string(output), "--- PASS: "+t.Name()+" (") {
		need.Missing(t, "what it lacked in its own mount namespace:\n"+string(output))
	}
	t.Logf("in its own mount namespace:\n%s", output)
	return false
}

// Stall makes every access under a folder hang in the kernel, as on a dead device or file
// server: it mounts a FUSE filesystem that never answers. Only a test in [OwnMounts] may call it.
//
// The hang lasts until resume is called or the test ends. The calls that were waiting then fail,
// and the folder is as it was before.
func Stall(t testing.TB, dir string) (resume func()) {
	t.Helper()
	require.NotEmpty(t, os.Getenv(ownMountsVariable), "call lab.OwnMounts before lab.Stall")
	server, err := unix.Open("/dev/fuse", unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err != nil {
		need.Missing(t, "/dev/fuse: "+err.Error())
	}
	options := fmt.Sprintf("fd=%d,rootmode=40000,user_id=0,group_id=0,allow_other", server)
	if err := unix.Mount("stall", dir, "fuse", 0, options); err != nil {
		unix.Close(server)
		need.Missing(t, "a FUSE mount on "+dir+": "+err.Error())
	}
	resume = sync.OnceFunc(func() {
		// Unmount first, so that a caller that tries again at once finds the real folder.
		assert.NoError(t, unix.Unmount(dir, unix.MNT_DETACH))
		assert.NoError(t, unix.Close(server))
	})
	t.Cleanup(resume)
	return resume
}
