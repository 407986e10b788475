package services

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodefit.io/nodefit/probes/host"
	"nodefit.io/nodefit/probes/internal/dial"
	"nodefit.io/nodefit/probes/probetest"
)

type tree = probetest.Files

func answer(name, value string) tree {
	return tree{"answers/" + name + ".json": `{"value": ` + value + `}`}
}

func kubeletIs(h health) tree {
	return answer("kubelet-healthz", `{"health": "`+string(h)+`", "address": "127.0.0.1:10248", "problem": "why"}`)
}

func runtimeIs(reach string, ready bool) tree {
	return answer("cri", fmt.Sprintf(`{"reach": %q, "socket": "/run/containerd/containerd.sock", "runtime": {"ready": %t}}`, reach, ready))
}

func restarted(name, active string, restarts int) tree {
	return answer("systemd/"+name+".service", fmt.Sprintf(`{"load": "loaded", "active": %q, "restarts": %d}`, active, restarts))
}

func unit(name, active string) tree { return restarted(name, active, 0) }

func withUnits(units ...string) (c Config) {
	c.SetDefaults()
	c.Units = units
	return c
}

var (
	kubeletRoot     = tree{"var/lib/kubelet/": ""}
	well            = kubeletRoot.With(kubeletIs(healthy), runtimeIs("answered", true))
	kubeadm         = well.With(unit("kubelet", "active"), unit("containerd", "active"))
	noSystemd       = tree{"answers/systemd/kubelet.service.json": `{"error": "no such file", "errno": 2}`}
	unreadableSnaps = tree{"var/snap": "-> snap"}
	nothingAnswers  = kubeletIs(silent).With(runtimeIs("hidden", false))
)

func TestVerdicts(t *testing.T) {
	for name, tt := range map[string]struct {
		files           tree
		units           []string
		wasWell         bool
		status          string
		problems, notes []string
	}{
		"no kubelet":       {files: unit("containerd", "failed"), status: "absent"},
		"nothing recorded": {files: kubeletRoot, status: "absent"},
		"kubeadm":          {files: kubeadm, status: "ok"},
		"no systemd":       {files: well.With(noSystemd), status: "ok"},
		"a kubelet in a container, beside an unused unit": {files: kubeadm.With(unit("kubelet", "inactive")), status: "ok"},
		"k3s after kubeadm": {
			files:  kubeadm.With(nothingAnswers, tree{"var/lib/rancher/k3s/agent/": ""}, unit("k3s-agent", "active"), unit("kubelet", "failed"), unit("containerd", "inactive")),
			status: "ok", notes: []string{"SourceUnreadable kubelet", "SourceUnreadable runtime"},
		},
		"RKE2 with both of its units, stopped": {
			files:  well.With(nothingAnswers, tree{"var/lib/rancher/rke2/agent/": ""}, unit("rke2-server", "inactive"), unit("rke2-agent", "failed")),
			status: "fail", problems: []string{"UnitDown rke2-agent.service"}, notes: []string{"SourceUnreadable kubelet", "SourceUnreadable runtime"},
		},
		"a stuck kubelet":             {files: kubeadm.With(kubeletIs(unhealthy)), status: "fail", problems: []string{"KubeletUnhealthy kubelet"}},
		"a kubelet that has gone":     {files: well.With(kubeletIs(silent)), wasWell: true, status: "fail", problems: []string{"KubeletUnhealthy kubelet"}},
		"an endpoint that was moved":  {files: kubeadm.With(kubeletIs(silent)), wasWell: true, status: "ok", notes: []string{"SourceUnreadable kubelet"}},
		"an endpoint out of reach":    {files: well.With(kubeletIs(inaccessible)), wasWell: true, status: "ok", notes: []string{"SourceUnreadable kubelet"}},
		"an endpoint never seen":      {files: well.With(kubeletIs(silent)), status: "ok", notes: []string{"SourceUnreadable kubelet"}},
		"an endpoint switched off":    {files: well.With(kubeletIs(off)), wasWell: true, status: "ok", notes: []string{"SourceUnreadable kubelet"}},
		"a runtime that is not ready": {files: kubeadm.With(runtimeIs("answered", false)), status: "fail", problems: []string{"RuntimeNotReady runtime"}},
		"a dead runtime": {
			files: kubeadm.With(runtimeIs("down", false), unit("containerd", "failed")), units: []string{"containerd"},
			status: "fail", problems: []string{"RuntimeDown runtime", "UnitDown containerd.service"},
		},
		"no socket, and CRI-O in use": {
			files:  kubeadm.With(answer("cri", `{"reach": "hidden"}`), unit("containerd", "failed"), unit("crio", "active")),
			status: "ok", notes: []string{"SourceUnreadable runtime"},
		},
		"the unit behind the kubelet's socket has stopped": {
			files:  kubeadm.With(runtimeIs("hidden", false), unit("containerd", "inactive")),
			status: "fail", problems: []string{"UnitDown containerd.service"}, notes: []string{"SourceUnreadable runtime"},
		},
		"a healthy kubelet with an unknown runtime, beside a stopped containerd": {
			files:  kubeadm.With(answer("cri", `{"reach": "hidden"}`), unit("containerd", "inactive")),
			status: "ok", notes: []string{"SourceUnreadable runtime"},
		},
		"no kubelet, no socket, and a stopped containerd": {
			files:  kubeadm.With(kubeletIs(silent), answer("cri", `{"reach": "hidden"}`), unit("containerd", "inactive")),
			status: "fail", problems: []string{"UnitDown containerd.service"}, notes: []string{"SourceUnreadable kubelet", "SourceUnreadable runtime"},
		},
		"k3s in another folder, beside unused units": {
			files:  kubeadm.With(nothingAnswers, tree{"run/k3s/containerd/": ""}, unit("k3s", "active"), unit("kubelet", "failed"), unit("containerd", "inactive")),
			status: "ok", notes: []string{"SourceUnreadable kubelet", "SourceUnreadable runtime"},
		},
		"Bottlerocket, where a pod may not ask systemd": {
			files:  well.With(tree{"answers/systemd/kubelet.service.json": `{"error": "cannot ask systemd: access denied"}`}),
			status: "ok", notes: []string{"SourceUnreadable systemd"},
		},
		"systemd hangs": {
			files:  well.With(tree{"answers/systemd/kubelet.service.json": `{"error": "systemd does not answer", "timeout": true}`}),
			status: "unknown", notes: []string{"SourceUnreadable systemd"},
		},
		"the distribution cannot be told":       {files: kubeadm.With(unreadableSnaps), status: "unknown"},
		"a stuck kubelet on an unreadable disk": {files: kubeadm.With(unreadableSnaps, kubeletIs(unhealthy)), status: "fail", problems: []string{"KubeletUnhealthy kubelet"}},
		"nothing to ask":                        {files: kubeletRoot.With(nothingAnswers, noSystemd), status: "unknown", notes: []string{"SourceUnreadable kubelet", "SourceUnreadable runtime"}},
		"further units": {
			files: kubeadm.With(unit("sensor", "activating"), unit("iscsid", "reloading")), units: []string{"sensor", "iscsid", "typo", "typo.service"},
			status: "fail", problems: []string{"UnitDown sensor.service", "UnitMissing typo.service"},
		},
		"further units without a kubelet": {files: unit("sensor", "active"), units: []string{"sensor"}, status: "ok"},
		"further units without systemd":   {files: well.With(noSystemd), units: []string{"sensor"}, status: "unknown", notes: []string{"SourceUnreadable systemd"}},
	} {
		t.Run(name, func(t *testing.T) {
			n := probetest.New(t, nil)
			if tt.wasWell {
				n.Write(well)
				n.Check(New(n.Env(), withUnits()))
			}
			n.Write(tt.files)
			got := n.Check(New(n.Env(), withUnits(tt.units...)))
			assert.EqualValues(t, tt.status, got.Status)
			assert.ElementsMatch(t, tt.problems, got.Problems())
			assert.Subset(t, got.Notes(), tt.notes)
			assert.Len(t, got.Result.Findings, len(tt.problems)+len(tt.notes))
		})
	}
}

func TestANamedRootThatIsMissingDoesNotSwitchTheProbeOff(t *testing.T) {
	n := probetest.New(t, kubeletIs(unhealthy))
	assert.Equal(t, []string{"KubeletUnhealthy kubelet"}, n.Check(New(n.Env(), Config{KubeletRoot: "/typo"})).Problems())
}

func TestOnlyRestartsThatWeSeeMakeALoop(t *testing.T) {
	n := probetest.New(t, kubeadm.With(restarted("kubelet", "active", 40)))
	p := New(n.Env(), withUnits())
	for restarts := 40; restarts < 45; restarts++ {
		n.Write(restarted("kubelet", "active", restarts))
		assert.Equal(t, probetest.OK, n.Check(p).Status)
		n.Advance(time.Minute)
	}
	n.Write(restarted("kubelet", "active", 45))
	got := n.Check(p)
	assert.Equal(t, []string{"RestartLoop kubelet.service"}, got.Problems())
	restarts, _ := got.Reading("services_unit_restarts_total", "kubelet.service")
	assert.EqualValues(t, 45, restarts)

	n.Advance(restartLoop.Quiet)
	assert.Equal(t, probetest.OK, n.Check(p).Status)
}

func TestAFailedSearchAtTheStartLosesNoUnit(t *testing.T) {
	n := probetest.New(t, kubeletRoot.With(nothingAnswers, unit("k3s", "failed"), tree{"var/lib/rancher": "-> rancher"}))
	p := New(n.Env(), withUnits())
	assert.Equal(t, probetest.Unknown, n.Check(p).Status)
	n.Remove("var/lib/rancher")
	n.Write(tree{"var/lib/rancher/k3s/agent/": ""})
	assert.Equal(t, []string{"UnitDown k3s.service"}, n.Check(p).Problems())
}

func TestAnUnusedKubeletUnitMayRestartInALoop(t *testing.T) {
	n := probetest.New(t, kubeadm)
	p := New(n.Env(), withUnits())
	for restarts := range 20 {
		n.Write(answer("systemd/kubelet.service", fmt.Sprintf(`{"load": "loaded", "active": "activating", "sub": "auto-restart", "restarts": %d}`, restarts)))
		require.Equal(t, probetest.OK, n.Check(p).Status)
		n.Write(restarted("kubelet", "active", restarts+1))
		require.Equal(t, probetest.OK, n.Check(p).Status)
		n.Advance(10 * time.Second)
	}
}

func TestTheKubeletsEndpointIsFoundInItsConfig(t *testing.T) {
	var sick atomic.Bool
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if sick.Load() {
			http.Error(w, "[+]ping ok\n[-]syncloop failed: reason withheld\nhealthz check failed", http.StatusInternalServerError)
		}
	}))
	defer server.Close()
	address := server.Listener.Addr().String()
	n := probetest.New(t, tree{
		"var/lib/kubelet/config.yaml": "kind: KubeletConfiguration\nhealthzPort: " + strings.TrimPrefix(address, "127.0.0.1:"),
	})
	env := n.Env()
	var err error
	env.Host, err = host.Live(n.Dir)
	require.NoError(t, err)
	p := New(env, withUnits())

	assert.Equal(t, probetest.OK, n.Check(p).Status)
	sick.Store(true)
	assert.Equal(t, "the kubelet is not healthy: "+address+" answers with status 500; failed checks: syncloop", n.Check(p).Findings[0].Message)
}

func TestOnlyTheKubeletsOwnSilenceCountsAgainstIt(t *testing.T) {
	for err, want := range map[error]health{
		syscall.ECONNREFUSED: silent,
		dial.ErrTimeout:      unhealthy,
		syscall.EPERM:        inaccessible,
		syscall.EMFILE:       inaccessible,
	} {
		assert.Equal(t, want, healthzOf("127.0.0.1:10248", dial.Response{}, err).Health, err)
	}
}

func TestValidate(t *testing.T) {
	for key, c := range map[string]Config{
		"kubeletRoot":    {KubeletRoot: "kubelet"},
		"kubeletHealthz": {KubeletHealthz: "127.0.0.1:10248"},
		"runtimeSocket":  {RuntimeSocket: "containerd.sock"},
		"units":          {Units: []string{"two words"}},
	} {
		assert.ErrorContains(t, c.Validate(), key+": ")
	}
}

func FuzzFailedChecks(f *testing.F) {
	f.Add("[+]ping ok\n[-]syncloop failed: reason withheld\n[-]\n")
	f.Fuzz(func(t *testing.T, body string) {
		for _, name := range failedChecks(body) {
			assert.NotContains(t, name, "\n")
			assert.Contains(t, body, name)
		}
	})
}
