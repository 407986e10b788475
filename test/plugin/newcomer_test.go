package plugin

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/test/lab"
)

func TestEachMistakeIsToldWhatToDoNext(t *testing.T) {
	stranger, err := cluster.User("stranger")
	require.NoError(t, err)
	add(t, withoutAgent("gpu-07.example.com"), healthy("worker-1").with(func(f fixture) { f.Labels["agent"] = "yes" }))

	var transcript strings.Builder
	for _, c := range []struct {
		who  user
		line string
		exit int
	}{
		{operator, "explain wroker-1", 1},
		{operator, "maintain worker-1 gpu-07 --reason=x", 1},
		{operator, "release something-else", 1},
		{operator, "status -l pool=none", 1},
		{operator, "ack worker-1 ram", 1},
		{operator, "ack worker-1", 1},
		{operator, "silence worker-1 memory", 1},
		{operator, "maintain worker-1", 1},
		{operator, "maintain --reason=x", 1},
		{operator, "maintain worker-1 --reason=x --timeout=0", 1},
		{operator, "status -o xml", 1},
		{operator, "status --context=other", 1},

		{operator, "status -l !agent", 0},
		{operator, "explain gpu-07.example.com", 0},
		{operator, "features -l !agent", 1},
		{operator, "doctor -l !agent", 1},
		{operator, "ack gpu-07.example.com memory", 1},
		{operator, "release gpu-07.example.com", 1},

		{user(stranger.Kubeconfig), "status", 1},
		{viewer, "maintain worker-1 --reason=x", 1},
		{user(filepath.Join(t.TempDir(), "none")), "status", 1},
	} {
		fmt.Fprintf(&transcript, "$ kubectl nodefit %s\n%s\n", c.line, c.who.start(t, strings.Fields(c.line)...).exits(t, c.exit))
	}
	golden(t, "mistakes", transcript.String())
	assert.False(t, getNode(t, "worker-1").Spec.Unschedulable)
}

func TestClusterThatHangsUpIsReportedAsOutOfReach(t *testing.T) {
	t.Parallel()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			conn.Close()
		}
	}()
	assert.Contains(t, viewer.fails(t, "status", "--request-timeout=2s", "--server=https://"+listener.Addr().String()), "The cluster cannot be reached")
}

func TestRightsToNodesAloneGiveAnAnswerWithCaveats(t *testing.T) {
	t.Parallel()
	apply(t, `
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: node-reader}
rules: [{apiGroups: [""], resources: [nodes], verbs: [get, list]}]`+binding("node-reader"))
	access, err := cluster.User("nina", "node-reader")
	require.NoError(t, err)
	require.NoError(t, awaitRight(t.Context(), access, "list"))
	add(t, healthy("glimpsed").with(inPod))
	nina, only := user(access.Kubeconfig), "--selector=kubernetes.io/hostname=glimpsed"

	golden(t, "status-few-rights", nina.succeeds(t, "status", only))
	assert.Contains(t, nina.succeeds(t, "explain", "glimpsed"), "You may not list Events")
	assert.Regexp(t, "unchecked +DaemonSets", nina.fails(t, "doctor", only))
}

func TestNoTextFromANodeReachesTheTerminalRaw(t *testing.T) {
	t.Parallel()
	const text = "x\x1b[2J\u009b31m\a\r\u202e\x7f\nforged"
	f := closed("garbled", nodeapi.Observe, "").withProbe("nvme", nodeapi.Unknown).
		withProbe("memory", nodeapi.Fail, nodeapi.Finding{Reason: text, Severity: "fail", Subject: text, Message: text, Remedy: text, Action: text, Part: nodeapi.Part{Serial: text}})
	f.summary.Agent, f.summary.ConfigError, f.summary.Gates[2].Name, f.probe("nvme").Name = text, text, text, text
	f.probe("cni").Features, f.Status.NodeInfo.KernelVersion = map[string]string{"platform.model": text}, text
	f.summary.Ruleset, f.summary.Displaced, f.probe("memory").MissingFrom = 1, []string{text}, text
	f.summary.NewerRuleset = &nodeapi.RulesetPreview{Ruleset: 2, WouldClose: []nodeapi.GatePreview{{Gate: text, Causes: []string{text, "memory"}}}}
	add(t, f)
	addEvent(t, "garbled", "Garbled", text)

	const only = " -l kubernetes.io/hostname=garbled"
	lines := []string{"ack garbled none", "__complete ack garbled x"}
	for _, command := range []string{"status" + only, "explain garbled", "features" + only, "doctor" + only} {
		lines = append(lines, command, command+" -o wide", command+" -o json", command+" -o yaml")
	}
	for _, line := range lines {
		output, _ := operator.command(t.Context(), strings.Fields(line)...).CombinedOutput()
		if !strings.HasPrefix(line, "__") {
			assert.Contains(t, string(output), "forged", line)
		}
		assert.NotContains(t, string(output), "\nforged", line)
		assert.False(t, strings.ContainsFunc(string(output), func(r rune) bool { return r != '\n' && !unicode.IsPrint(r) }), "%s printed %q", line, output)
	}
}

func TestKubectlFindsAndCompletesThePlugin(t *testing.T) {
	t.Parallel()
	add(t, healthy("tabbed"))
	kubectl, err := lab.Tool(t.Context(), "kubectl")
	require.NoError(t, err)
	dir := t.TempDir()
	require.NoError(t, os.Symlink(binary, filepath.Join(dir, "kubectl-nodefit")))
	require.NoError(t, os.Symlink(binary, filepath.Join(dir, "kubectl_complete-nodefit")))
	for line, want := range map[string]string{
		"nodefit explain tabbed":          "Gate hardware is open",
		"__complete nodefit rel":          "release\t",
		"__complete nodefit explain tab":  "tabbed\n",
		"__complete nodefit ack tabbed m": "memory\n",
	} {
		cmd := viewer.command(t.Context(), strings.Fields(line)...)
		cmd.Path, cmd.Args[0], cmd.Env = kubectl, "kubectl", append(cmd.Env, "PATH="+dir)
		assert.Contains(t, startCommand(t, cmd).exits(t, 0), want, line)
	}
}
