package kernel

import (
	"context"
	"strings"
	"time"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/host"
	"nodefit.io/nodefit/probes/internal/logmatch"
	"nodefit.io/nodefit/probes/internal/lookup"
	"nodefit.io/nodefit/probes/internal/storage"
)

const (
	// slowBlame is how long after a sign of a slow server or volume hung tasks are put down to it.
	slowBlame = 30 * time.Minute
	// awaitedBlame is the same for a server whose return the kernel will log, unless it is unmounted first.
	awaitedBlame = 24 * time.Hour
	// maxBlamed bounds what records about many servers can leave in memory.
	maxBlamed = 256
)

var (
	// serverFrame is a line of a stack trace that shows a task waiting for a file server, a FUSE daemon or a network block device.
	serverFrame = logmatch.Containing("+0x",
		`\s*(?:\[<[0-9a-f]+>\] )?(?:\? )?(?:_*(?:nfs4?|rpc|fuse|ceph|cifs|smb2|ptlrpc|ldlm|rbd|nbd)_\w+|request_wait_answer)(?:\.\w+)*\+0x[0-9a-f]+/0x`)
	// hungJournal is a filesystem's own thread, which is named for its device.
	hungJournal = logmatch.WithPrefix("INFO: task ", `INFO: task (?:jbd2/([\w-]+)-\d*|xfsaild/([\w-]+)):\d+ blocked `)
)

// unnamedServer stands for the signs that do not say which server or volume is slow.
var unnamedServer logmatch.Server

// An escalator decides which stalls may count toward failing the node. Only ReadLog uses it.
type escalator struct {
	host    *host.Host
	table   *storage.Reader
	volumes lookup.Set[bool]
	// blamed holds the time until which hung tasks are put down to each server.
	blamed map[logmatch.Server]time.Duration
	// lastStuck is the time of the last record about a stuck interface, or zero.
	lastStuck time.Duration
}

// note looks in a record for what hung tasks may be waiting for.
func (e *escalator) note(rec host.Record) {
	server, state, ok := logmatch.FileServer(rec.Text)
	switch {
	case ok && state == logmatch.ServerBack:
		delete(e.blamed, server)
		delete(e.blamed, unnamedServer)
	case ok && state == logmatch.ServerAwaited:
		e.blame(server, rec.At+awaitedBlame)
	case ok:
		e.blame(server, rec.At+slowBlame)
	case serverFrame.Matches(rec.Text) || e.isHungVolume(rec.Text):
		e.blame(unnamedServer, rec.At+slowBlame)
	}
}

func (e *escalator) blame(server logmatch.Server, until time.Duration) {
	if e.blamed == nil || len(e.blamed) >= maxBlamed {
		e.blamed = map[logmatch.Server]time.Duration{}
	}
	e.blamed[server] = max(e.blamed[server], until)
}

// isHungVolume reports whether a record is about the journal of a pod's volume or of a network block device.
func (e *escalator) isHungVolume(text string) bool {
	device, ok := hungJournal.Match(text)
	if !ok {
		return false
	}
	table, _ := e.table.Get(context.Background(), storage.FaultMaxAge, lookup.Limit)
	if _, needed := table.FilesystemOn(device); needed {
		return false
	}
	isVolume, _ := e.volumes.Do(device, func() bool { return table.IsVolume(e.host, device) })
	return isVolume || strings.HasPrefix(device, "rbd") || strings.HasPrefix(device, "nbd")
}

// excuses reports whether the node may be sound although the finding goes on.
func (e *escalator) excuses(f probes.Finding, at time.Duration) bool {
	switch f.Reason {
	case taskHung:
		// One pod's dead volume hangs that pod's tasks for ever. The filesystem probe judges the node's own mounts.
		for _, until := range e.blamed {
			if at < until {
				return true
			}
		}
	case netdevStuck:
		// A record that does not repeat is a wait of ten seconds, which does no harm however often it comes.
		repeated := e.lastStuck != 0 && at-e.lastStuck <= netdevStuck.Escalation.Gap
		e.lastStuck = at
		return !repeated
	}
	return false
}
