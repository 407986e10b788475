package custom

import (
	"context"
	"errors"
	"os"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/probetest"
)

func build(t *testing.T, n *probetest.Node, checks ...Check) probes.Probe {
	t.Helper()
	cfg := Config{All: checks}
	require.NoError(t, cfg.Validate())
	return New(n.Env(), "mine", cfg)
}

func messages(o probetest.Outcome) (list []string) {
	for _, f := range o.Result.Findings {
		list = append(list, f.Message)
	}
	return list
}

func TestTheWorstCheckWinsEveryTime(t *testing.T) {
	n := probetest.New(t, nil)
	n.AllowExec = true
	p := build(t, n,
		Check{Reason: "Slow", Severity: probes.Warn, Exec: &Exec{Shell: "exit 1"}},
		Check{Reason: "Broken", Remedy: "Mend it.", Exec: &Exec{Shell: "exit 1"}},
		Check{Reason: "Unsure", Exec: &Exec{Shell: "exit 7"}},
		Check{Reason: "Fine", Exec: &Exec{Shell: "exit 0"}},
	)
	for range 3 {
		o := n.Check(p)
		assert.Equal(t, probetest.Fail, o.Status)
		assert.Equal(t, []string{"Broken sh", "Slow sh"}, o.Problems())
		assert.Equal(t, "Mend it.", o.Result.Findings[1].Reason.Remedy)
	}
	assert.Equal(t, "CommandFailed", commandFailed.Name, "the declaration is shared")
}

func TestAHungEndpointFailsBeforeTheAgentGivesUp(t *testing.T) {
	hung := &probe{checks: []*runningCheck{{Probe: &endpointCheck{endpointFailed, "server", func(ctx context.Context) error {
		<-ctx.Done()
		return errors.New("no answer")
	}}}}}
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
		defer cancel()
		result, err := hung.Check(ctx, probes.Request{})
		require.NoError(t, err)
		assert.Len(t, result.Findings, 1)
		assert.NoError(t, ctx.Err())

		cancel()
		result, err = hung.Check(ctx, probes.Request{})
		assert.ErrorIs(t, err, context.Canceled)
		assert.Empty(t, result.Findings, "stopping the agent is no fault of the server's")
	})
}

type podList struct {
	probes.Cluster
	pods []probes.Pod
	err  error
}

func (l podList) Pods(context.Context) ([]probes.Pod, error) { return l.pods, l.err }

func TestPod(t *testing.T) {
	pod := func(namespace string, ready bool) probes.Pod {
		return probes.Pod{Namespace: namespace, DaemonSet: "sensor", Labels: map[string]string{"app": "sensor", "tier": "node"}, Ready: ready}
	}
	byOwner := podSettings{Namespace: "security", DaemonSet: "sensor"}
	for name, c := range map[string]struct {
		check podSettings
		pods  []probes.Pod
		want  []string
	}{
		"ready":                   {byOwner, []probes.Pod{pod("security", true)}, nil},
		"one of two in a rollout": {byOwner, []probes.Pod{pod("security", false), pod("security", true)}, nil},
		"not ready":               {byOwner, []probes.Pod{pod("security", false)}, []string{"no pod of DaemonSet sensor in namespace security on this node is Ready"}},
		"no pod":                  {byOwner, nil, []string{"no pod of DaemonSet sensor in namespace security is on this node"}},
		"a tenant's lookalike":    {byOwner, []probes.Pod{pod("tenant", true)}, []string{"no pod of DaemonSet sensor in namespace security is on this node"}},
		"another DaemonSet":       {podSettings{Namespace: "security", DaemonSet: "audit"}, []probes.Pod{pod("security", true)}, []string{"no pod of DaemonSet audit in namespace security is on this node"}},
		"by label":                {podSettings{Namespace: "security", Selector: map[string]string{"app": "sensor"}}, []probes.Pod{pod("security", true)}, nil},
		"every label must match":  {podSettings{Namespace: "security", Selector: map[string]string{"app": "sensor", "x": ""}}, []probes.Pod{pod("security", true)}, []string{"no pod with app=sensor,x= in namespace security is on this node"}},
	} {
		t.Run(name, func(t *testing.T) {
			n := probetest.New(t, nil)
			n.Cluster = podList{pods: c.pods}
			o := n.Check(build(t, n, Check{Pod: &c.check}))
			assert.NoError(t, o.Err)
			assert.Equal(t, c.want, messages(o))
		})
	}
	for why, cluster := range map[string]probes.Cluster{"nodefit run": nil, "forbidden": podList{err: errors.New("forbidden")}} {
		n := probetest.New(t, nil)
		n.Cluster = cluster
		o := n.Check(build(t, n, Check{Pod: &byOwner}))
		assert.Equal(t, probetest.Unknown, o.Status)
		assert.ErrorContains(t, o.Err, why)
	}
}

func TestFile(t *testing.T) {
	n := probetest.New(t, probetest.Files{"run/state": "ok\n", "run/old": "", "run/link": "-> /run/state", "run/big": strings.Repeat("x", maxContent+1)})
	require.NoError(t, os.Chtimes(n.Dir+"/run/old", time.Time{}, time.Now().Add(-2*time.Hour)))
	require.NoError(t, syscall.Mkfifo(n.Dir+"/run/fifo", 0o600))
	for name, c := range map[string]struct {
		file             fileSettings
		problem, unknown string
	}{
		"exists":                 {file: fileSettings{Path: "/run/state"}},
		"missing":                {file: fileSettings{Path: "/run/none"}, problem: "does not exist"},
		"below a file":           {file: fileSettings{Path: "/run/state/x"}, problem: "does not exist"},
		"only on the agent's":    {file: fileSettings{Path: "/bin/sh"}, problem: "does not exist"},
		"matches through a link": {file: fileSettings{Path: "/run/link", Matches: "^ok$"}},
		"does not match":         {file: fileSettings{Path: "/run/state", Matches: "ready"}, problem: "does not match `ready`"},
		"fresh":                  {file: fileSettings{Path: "/run/state", MaxAge: time.Hour}},
		"stale":                  {file: fileSettings{Path: "/run/old", MaxAge: time.Hour}, problem: "has not been modified for more than 1h0m0s"},
		"absent":                 {file: fileSettings{Path: "/run/none", Absent: true}},
		"not absent":             {file: fileSettings{Path: "/run/state", Absent: true}, problem: "exists"},
		"a pipe":                 {file: fileSettings{Path: "/run/fifo", Matches: "x"}, unknown: "not a regular file"},
		"too large":              {file: fileSettings{Path: "/run/big", Matches: "y"}, unknown: "over 1 MiB"},
	} {
		t.Run(name, func(t *testing.T) {
			o := n.Check(build(t, n, Check{File: &c.file}))
			assert.Equal(t, c.problem, strings.Join(messages(o), "\n"))
			assertUnknown(t, c.unknown, o.Err)
		})
	}
}

func assertUnknown(t *testing.T, why string, err error) {
	t.Helper()
	if why == "" {
		assert.NoError(t, err)
	} else {
		assert.ErrorContains(t, err, why)
	}
}

func TestAUnitThatWasNotCapturedIsAbsent(t *testing.T) {
	n := probetest.New(t, nil)
	p := build(t, n, Check{Systemd: &systemdSettings{Unit: "auditd"}})
	assert.Equal(t, probetest.Absent, n.Check(p).Status)
	n.Write(probetest.Files{"answers/systemd/auditd.service.json": `{"value":{"load":"loaded","active":"failed","sub":"failed"}}`})
	assert.Equal(t, []string{"the unit is failed"}, messages(n.Check(p)))
}
