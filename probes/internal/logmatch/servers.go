package logmatch

// A Server is a file server of which the kernel's client has something to say.
type Server struct {
	// Protocol is "nfs", "cifs" or "ceph". Name is empty for Ceph, whose records name no cluster.
	Protocol, Name string
}

// A ServerState is what the client says.
type ServerState int

const (
	// ServerBack says that it answers again.
	ServerBack ServerState = iota
	// ServerAwaited says that the client waits for it, and will log when it is back.
	ServerAwaited
	// ServerTimedOut says that the client gave up on one request or connection, and will say no more.
	ServerTimedOut
)

const cephMDS = `ceph: (?:\[[\w -]+\]: )?mds\d+ `

var serverRecords = []struct {
	protocol string
	state    ServerState
	Pattern
}{
	{"nfs", ServerAwaited, WithPrefix("nfs: server ", `nfs: server (\S+) not responding, still trying$`)},
	{"nfs", ServerTimedOut, WithPrefix("nfs: server ", `nfs: server (\S+) not responding, timed out$`)},
	{"nfs", ServerBack, WithPrefix("nfs: server ", `nfs: server (\S+) OK$`)},
	{"cifs", ServerTimedOut, WithPrefix("CIFS", `CIFS:? VFS: (?:Server |\\\\)(\S+) has not responded in \d+ seconds`)},
	{"ceph", ServerAwaited, WithPrefix("ceph: ", cephMDS+`(?:hung|caps (?:still )?stale|reconnect denied|rejected session)$`)},
	{"ceph", ServerBack, WithPrefix("ceph: ", cephMDS+`(?:came back|caps renewed|recovery completed|reconnect success)$`)},
}

// FileServer recognises a record that says whether a file server answers.
func FileServer(text string) (server Server, state ServerState, ok bool) {
	for _, r := range serverRecords {
		if name, ok := r.Match(text); ok {
			return Server{r.protocol, name}, r.state, true
		}
	}
	return Server{}, 0, false
}
