package systemdlab

import (
	"strconv"
	"strings"

	"github.com/stretchr/testify/require"
)

const (
	journalSockets = "[Unit]\nDefaultDependencies=no\n[Socket]\nPassCredentials=yes\nSocketMode=0666\n" +
		"ListenDatagram=/run/systemd/journal/socket\nListenStream=/run/systemd/journal/stdout\n"
	journalService = "[Unit]\nDefaultDependencies=no\nRequires=systemd-journald.socket\nAfter=systemd-journald.socket\n" +
		"[Service]\nType=notify\nExecStart=/lib/systemd/systemd-journald\n"
	// The kernel's log and its auditing are the machine's, so journald leaves them alone.
	journalConfig = "[Journal]\nStorage=volatile\nReadKMsg=no\nAudit=\nRateLimitBurst=0\nRuntimeMaxUse=256M\nForwardToWall=no\n"
)

// WholeRoot is a host root that has all that systemd sees, programs included, where Root has only its /run.
func (l *Lab) WholeRoot() string { return "/proc/" + l.pid + "/root" }

// StartJournal starts a real journald, which keeps its files in the lab's /run.
func (l *Lab) StartJournal() {
	l.t.Helper()
	l.write("run/systemd/journald.conf.d/lab.conf", journalConfig)
	l.Install("systemd-journald.socket", journalSockets)
	l.Install("systemd-journald.service", journalService)
	l.Systemctl("start", "systemd-journald.service")
}

// Journalctl runs journalctl in the lab and returns what it printed.
func (l *Lab) Journalctl(args ...string) string {
	l.t.Helper()
	out, err := l.run("journalctl", args...)
	require.NoError(l.t, err, "journalctl %s: %s", strings.Join(args, " "), out)
	return out
}

// Log has a process of that user write lines of plain text to the journal, and waits until the
// last is stored. That one must differ from the last of the call before.
func (l *Lab) Log(uid int, identifier string, lines ...string) {
	l.t.Helper()
	l.write("run/lines", strings.Join(lines, "\n")+"\n")
	user := strconv.Itoa(uid)
	out, err := l.run("sh", "-c", `exec setpriv --reuid="$0" systemd-cat --identifier="$1" </run/lines`, user, identifier)
	require.NoError(l.t, err, out)
	l.awaitEntry(lines[len(lines)-1], "SYSLOG_IDENTIFIER="+identifier, "_UID="+user)
}

// LogEntry has root send one entry, whose message may be of any size and hold newlines, and waits until it is stored.
// Each field is "NAME=value".
func (l *Lab) LogEntry(message string, fields ...string) {
	l.t.Helper()
	// logger joins several MESSAGE lines into one field.
	l.write("run/entry", strings.Join(fields, "\n")+"\nMESSAGE="+strings.ReplaceAll(message, "\n", "\nMESSAGE=")+"\n")
	out, err := l.run("logger", "--journald=/run/entry")
	require.NoError(l.t, err, out)
	l.awaitEntry(message, append(fields, "_UID=0")...)
}

func (l *Lab) awaitEntry(message string, matches ...string) {
	l.t.Helper()
	require.Eventually(l.t, func() bool {
		out, err := l.run("journalctl", append([]string{"--all", "--output=cat", "--lines=1"}, matches...)...)
		return err == nil && out == message
	}, patience, tick, "journald did not store %.80q", message)
}
