package kernel

import (
	"time"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/host"
	"nodefit.io/nodefit/probes/internal/logmatch"
	"nodefit.io/nodefit/probes/internal/netdev"
)

// serverBlame is how long after a sign of a slow file server hung tasks are put down to it.
const serverBlame = 30 * time.Minute

// serverFrame is a line of a stack trace that shows a task waiting for a file server, a FUSE daemon or a network block device.
var serverFrame = logmatch.Containing("+0x",
	`\s*(?:\[<[0-9a-f]+>\] )?(?:\? )?(?:_*(?:nfs4?|rpc|fuse|ceph|cifs|smb2|rbd|nbd)_\w+|request_wait_answer)(?:\.\w+)*\+0x[0-9a-f]+/0x`)

// An escalator decides which stalls may count toward failing the node. Only ReadLog uses it.
type escalator struct {
	ports netdev.Roles
	// serverWaitAt is the time of the last sign of a slow server, if sawServerWait.
	serverWaitAt  time.Duration
	sawServerWait bool
}

// note takes a record that is no finding by itself.
func (e *escalator) note(rec host.Record) {
	if _, state, ok := logmatch.FileServer(rec.Text); ok && state != logmatch.ServerBack || serverFrame.Matches(rec.Text) {
		e.serverWaitAt, e.sawServerWait = rec.At, true
	}
}

// excuses reports whether the node may be sound although the finding goes on.
func (e *escalator) excuses(f probes.Finding, at time.Duration) bool {
	switch f.Reason {
	case taskHung:
		// One pod's dead volume hangs that pod's tasks for ever. The filesystem probe judges the node's own mounts.
		return e.sawServerWait && at-e.serverWaitAt < serverBlame
	case transmitTimeout:
		return e.ports.Of(f.Subject).Role != netdev.Vital
	}
	return false
}
