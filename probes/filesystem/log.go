package filesystem

import (
	"maps"
	"strings"
	"sync"
	"time"

	"nodefit.io/nodefit/probes/host"
	"nodefit.io/nodefit/probes/internal/logmatch"
	"nodefit.io/nodefit/probes/internal/mounts"
)

const (
	// timeoutStands is how long a timeout counts. A client that is in use logs the next one sooner.
	timeoutStands = 5 * time.Minute
	// maxTroubles bounds what records about many servers or pools can leave in memory.
	maxTroubles = 256
)

var poolRecord = logmatch.WithPrefix("WARNING: Pool ", `WARNING: Pool '([^']+)' has encountered an uncorrectable I/O failure and has been suspended`)

// troubles are what the log has complained of, and not taken back.
type troubles struct {
	// servers holds the time at which each complaint lapses, or zero.
	servers map[logmatch.Server]time.Duration
	pools   map[string]bool
}

// serversOf returns the troubled servers that may be behind a mount.
func (t troubles) serversOf(m mounts.Mount) (servers []logmatch.Server) {
	for s := range t.servers {
		if serves(s, m) {
			servers = append(servers, s)
		}
	}
	return servers
}

func serves(s logmatch.Server, m mounts.Mount) bool {
	switch s.Protocol {
	case "nfs":
		named := strings.HasPrefix(m.Source, s.Name+":") || strings.HasPrefix(m.Source, "["+s.Name+"]:")
		return strings.HasPrefix(m.Type, "nfs") && (named || m.SuperOptions.Has("addr="+s.Name))
	case "cifs":
		return (m.Type == "cifs" || m.Type == "smb3") && strings.HasPrefix(m.Source, "//"+s.Name+"/")
	}
	return m.Type == s.Protocol
}

// A troubleLog is what ReadLog tells Check.
type troubleLog struct {
	mu sync.Mutex
	troubles
}

// note takes a record, and reports whether it is news.
func (l *troubleLog) note(rec host.Record) (news bool) {
	server, state, aboutServer := logmatch.FileServer(rec.Text)
	pool, aboutPool := poolRecord.Match(rec.Text)
	if !aboutServer && !aboutPool {
		return false
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.servers == nil || len(l.servers)+len(l.pools) >= maxTroubles {
		l.troubles = troubles{map[logmatch.Server]time.Duration{}, map[string]bool{}}
	}
	if aboutPool {
		l.pools[pool] = true
		return true
	}
	_, known := l.servers[server]
	switch state {
	case logmatch.ServerBack:
		delete(l.servers, server)
		return known
	case logmatch.ServerTimedOut:
		l.servers[server] = rec.At + timeoutStands
	case logmatch.ServerAwaited:
		l.servers[server] = 0
	}
	return !known
}

func (l *troubleLog) current(now time.Duration) troubles {
	l.mu.Lock()
	defer l.mu.Unlock()
	maps.DeleteFunc(l.servers, func(_ logmatch.Server, lapses time.Duration) bool { return lapses != 0 && now >= lapses })
	return troubles{maps.Clone(l.servers), maps.Clone(l.pools)}
}

// forget drops the complaints about servers that have since answered.
func (l *troubleLog) forget(servers []logmatch.Server) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, s := range servers {
		delete(l.servers, s)
	}
}
