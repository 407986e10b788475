package custom

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"nodefit.io/nodefit/test/lab"
	"nodefit.io/nodefit/test/systemdlab"
)

const (
	root   = 0
	tenant = 1000
)

func startJournal(t *testing.T) *systemdlab.Lab {
	systemd := systemdlab.Start(t, t.TempDir())
	systemd.StartJournal()
	return systemd
}

// withoutBuiltIns is a config under which nothing asks this machine's own daemons.
var withoutBuiltIns = "probes:\n" + lab.ProbesOff()

// poolConfig has one probe, "pool", on the journal. The settings are added to its log check.
func poolConfig(journal string, settings ...string) string {
	return fmt.Sprintf("custom: {pool: {timeout: 1m, log: {journal: {%s}, pattern: '^pool \\w+ is gone$', clears: reboot, %s}}}\n", journal, strings.Join(settings, ", "))
}

func TestEntriesOfARealJournal(t *testing.T) {
	systemd := startJournal(t)
	pool := func(journal string, settings ...string) string {
		return check(t, "pool", poolConfig(journal, settings...), "--host-root", systemd.WholeRoot())
	}
	t.Run("count only under their identifier, and within the lookback", func(t *testing.T) {
		systemd.Log(root, "storaged", "pool a is gone", "carrying on")
		assert.Equal(t, "fail: pool a is gone", pool("identifier: storaged"))
		assert.Equal(t, "ok", pool("identifier: storage"))
		assert.Equal(t, "ok", pool("identifier: storaged", "lookback: 1ms"))
	})
	t.Run("count only from the users named", func(t *testing.T) {
		systemd.Log(tenant, "shared", "pool b is gone")
		assert.Equal(t, "ok", pool("identifier: shared"))
		assert.Equal(t, "fail: pool b is gone", pool("identifier: shared, uids: [0, 1000]"))
	})
	t.Run("do not count if they are a container's output", func(t *testing.T) {
		systemd.LogEntry("pool c is gone", "SYSLOG_IDENTIFIER=relayed", "CONTAINER_ID=0123456789ab")
		assert.Equal(t, "ok", pool("identifier: relayed"))
	})
	t.Run("stay one entry whatever they hold", func(t *testing.T) {
		systemd.LogEntry("a\xff\n\n__CURSOR=x\n__MONOTONIC_TIMESTAMP=99999999999999\nMESSAGE=pool d is gone\n\nb", "SYSLOG_IDENTIFIER=--odd name")
		assert.Equal(t, "ok", pool("identifier: --odd name"))
		systemd.LogEntry("pool e is gone", "SYSLOG_IDENTIFIER=--odd name")
		assert.Equal(t, "fail: pool e is gone", pool("identifier: --odd name"))
	})
	t.Run("count once each behind a huge entry and over many pages", func(t *testing.T) {
		systemd.LogEntry(strings.Repeat("x", 3<<20), "SYSLOG_IDENTIFIER=busy")
		block := append(slices.Repeat([]string{"all is well"}, 9), "pool f is gone")
		systemd.Log(root, "busy", append(slices.Repeat(block, 900), "done")...)
		assert.Contains(t, pool("identifier: busy", "count: 900, window: 1h"), "fail: pool f is gone")
		assert.Equal(t, "ok", pool("identifier: busy", "count: 901, window: 1h"))
	})
}

func TestAJournalThatCannotBeReadIsUnknown(t *testing.T) {
	pool := func(root string) string {
		return check(t, "pool", poolConfig("identifier: storaged"), "--host-root", root)
	}
	systemd := systemdlab.Start(t, t.TempDir())
	assert.Regexp(t, "^unknown: .*no journalctl", pool(systemd.Root))
	assert.Regexp(t, "^unknown: .*journald stores nothing", pool(systemd.WholeRoot()))
	systemd.StartJournal()
	assert.Equal(t, "ok", pool(systemd.WholeRoot()))
}

func TestACaptureKeepsOnlyTheJournalsMatches(t *testing.T) {
	systemd := startJournal(t)
	systemd.Log(root, "storaged", "login hunter2", "pool a is gone")
	text := poolConfig("identifier: storaged") + withoutBuiltIns
	archive := filepath.Join(t.TempDir(), "capture.tar.gz")
	out, err := nodefit(t, "capture", "--config", tempFile(t, "config.yaml", text), "--host-root", systemd.WholeRoot(), archive).CombinedOutput()
	require.NoError(t, err, "%s", out)
	assert.Equal(t, "fail: pool a is gone", check(t, "pool", text, "--replay", archive))
	assert.Equal(t, "absent", check(t, "pool", poolConfig("identifier: other"), "--replay", archive))

	content, err := exec.Command("gzip", "-dc", archive).Output()
	require.NoError(t, err)
	assert.NotContains(t, string(content), "hunter2")
}

func importedJournalRules(t *testing.T, cluster *lab.Cluster) {
	const events = "nodefit.io/StorageEventsReady"
	imported, err := nodefit(t, "config", "import-npd", tempFile(t, "storage.json", `{
		"plugin": "journald", "pluginConfig": {"source": "storaged"}, "source": "storage", "logPath": "/var/log/journal", "lookback": "5m",
		"conditions": [{"type": "PoolLost", "reason": "PoolIsThere"}],
		"rules": [
			{"type": "permanent", "condition": "PoolLost", "reason": "PoolGone", "pattern": "pool \\w+ is gone"},
			{"type": "permanent", "condition": "PoolLost", "reason": "PoolCorrupt", "pattern": "pool \\w+ is corrupt"},
			{"type": "temporary", "reason": "PoolSlow", "pattern": "pool \\w+ is slow"}
		]}`)).Output()
	require.NoError(t, err)
	text := strings.NewReplacer("  pool-lost:\n", "  pool-lost:\n    interval: 200ms\n", "  storage-events:\n", "  storage-events:\n    interval: 200ms\n").Replace(string(imported))

	systemd := startJournal(t)
	systemd.Log(root, "storaged", "pool a is gone, but came back")
	require.NoError(t, cluster.AddNode(t.Context(), lab.Node("journal", nil)))
	n := node{cluster.NewAgent(t, lab.AgentOptions{
		Node: "journal", Host: lab.NewHost(t, nil), Live: true, Flags: []string{"--host-root", systemd.WholeRoot()},
		Config: text + withoutBuiltIns + "damping: {failAfter: 0s, recoverAfter: 0s}\n",
	}), t, cluster}
	n.awaitCondition("PoolLost", corev1.ConditionFalse, "PoolIsThere", "")

	systemd.Log(root, "storaged", "pool b is slow")
	n.awaitCondition(events, corev1.ConditionTrue, "PoolSlow", "pool b")

	// The entry that the agent read last is deleted, and the next one must still count.
	require.NoError(t, syscall.Kill(n.PID(), syscall.SIGSTOP))
	systemd.Journalctl("--rotate")
	systemd.Journalctl("--vacuum-size=1")
	require.Empty(t, systemd.Journalctl("--quiet", "--identifier=storaged"))
	systemd.Log(root, "storaged", "error: pool c is corrupt")
	require.NoError(t, syscall.Kill(n.PID(), syscall.SIGCONT))
	n.awaitCondition("PoolLost", corev1.ConditionTrue, "PoolCorrupt", "pool c")

	require.NoError(t, cluster.Annotate(t.Context(), n.Node, "nodefit.io/ack.pool-lost", "mended"))
	n.awaitCondition("PoolLost", corev1.ConditionFalse, "PoolIsThere", "")
	require.NoError(t, n.Restart(t.Context()))
	systemd.Log(root, "storaged", "pool d is gone")
	n.awaitCondition("PoolLost", corev1.ConditionTrue, "PoolGone", "pool d")
	status, err := n.Get(t.Context(), "/status")
	require.NoError(t, err)
	assert.NotContains(t, status, "pool c", "it was acknowledged before the restart")
}
