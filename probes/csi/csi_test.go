package csi

import (
	"context"
	"encoding/json"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/probetest"
)

const disk = "disk.csi.example.com"

var (
	kubeletRoot = probetest.Files{"var/lib/kubelet/": ""}
	denied      = probetest.Files{"answers/csi.json": `{"error": "permission denied", "errno": 13}`}
	ioError     = probetest.Files{"answers/csi.json": `{"error": "input/output error", "errno": 5}`}
	staleDisk   = plugin{Socket: "/registry/" + disk + "-reg.sock", State: stale}
)

func driver(s state) plugin { return plugin{Driver: disk, State: s} }

func registryWith(plugins ...plugin) probetest.Files {
	data, _ := json.Marshal(map[string][]plugin{"value": plugins})
	return probetest.Files{"answers/csi.json": string(data)}
}

type cluster struct {
	probes.Cluster
	drivers []string
	err     error
}

func (c cluster) CSIDrivers(context.Context) ([]string, error) { return c.drivers, c.err }

func expecting(drivers ...string) (c Config) {
	c.SetDefaults()
	c.Expect.Drivers = drivers
	return c
}

func TestVerdicts(t *testing.T) {
	registered, down := cluster{drivers: []string{disk}}, cluster{err: errors.New("no API server")}
	for name, tt := range map[string]struct {
		files         probetest.Files
		cluster       probes.Cluster
		expected      bool
		status        string
		problem, note string
	}{
		"no drivers":                   {files: registryWith(), cluster: cluster{}, status: "absent"},
		"nothing recorded":             {status: "absent"},
		"expected and well":            {files: registryWith(driver(ready)), cluster: registered, expected: true, status: "ok"},
		"well, with no cluster to ask": {files: registryWith(driver(ready)), expected: true, status: "ok"},
		"not expected":                 {files: registryWith(driver(ready)), cluster: registered, status: "ok", note: "DriverNotExpected " + disk},
		"expected and not there":       {files: registryWith(), cluster: registered, expected: true, status: "fail", problem: "DriverMissing"},
		"expected, with a dead socket": {files: registryWith(staleDisk), expected: true, status: "fail", problem: "DriverMissing"},
		"a socket from long ago":       {files: registryWith(staleDisk), cluster: cluster{}, status: "ok", note: "StaleSocket " + disk + "-reg.sock"},
		"starting":                     {files: registryWith(driver(starting)), cluster: registered, status: "fail", problem: "DriverNotReady"},
		"unhealthy":                    {files: registryWith(driver(unhealthy)), cluster: registered, status: "fail", problem: "DriverUnhealthy"},
		"old and new in an upgrade":    {files: registryWith(driver(ready), driver(unhealthy)), cluster: registered, status: "ok"},
		"not yet in the CSINode":       {files: registryWith(driver(ready)), cluster: cluster{}, status: "fail", problem: "DriverNotRegistered"},
		"the API server is down":       {files: registryWith(driver(ready)), cluster: down, status: "ok", note: "SourceUnreadable CSINode"},
		"its socket is not mounted":    {files: registryWith(driver(inaccessible)), cluster: registered, status: "ok", note: "SourceUnreadable " + disk},
		"unprivileged":                 {files: denied, cluster: registered, expected: true, status: "ok", note: "SourceUnreadable plugin registry"},
		"unprivileged, not registered": {files: denied, cluster: cluster{}, expected: true, status: "fail", problem: "DriverMissing"},
		"a registry that fails":        {files: ioError, cluster: registered, expected: true, status: "unknown"},
		"the same, with no driver":     {files: ioError, cluster: cluster{}, status: "unknown"},
		"the same, not registered":     {files: ioError, cluster: cluster{}, expected: true, status: "fail", problem: "DriverMissing"},
		"an unknown distribution":      {files: registryWith().With(probetest.Files{"var/snap": "-> snap"}), cluster: cluster{}, status: "unknown"},
		"unprivileged, no cluster":     {files: denied, expected: true, status: "unknown"},
		"unprivileged, API down":       {files: denied, cluster: down, expected: true, status: "unknown"},
	} {
		t.Run(name, func(t *testing.T) {
			n := probetest.New(t, kubeletRoot.With(tt.files))
			n.Cluster = tt.cluster
			config := expecting()
			if tt.expected {
				config = expecting(disk)
			}
			got := n.Check(New(n.Env(), config))
			assert.EqualValues(t, tt.status, got.Status)
			if tt.problem != "" {
				assert.Equal(t, []string{tt.problem + " " + disk}, got.Problems())
			}
			if tt.note != "" {
				assert.Contains(t, got.Notes(), tt.note)
			}
			if tt.expected {
				assert.NotContains(t, got.Notes(), "DriverNotExpected "+disk)
			}
		})
	}
}

func TestAMachineWithoutAKubeletHasNoCSI(t *testing.T) {
	n := probetest.New(t, nil)
	assert.Equal(t, probetest.Absent, n.Check(New(n.Env(), expecting(disk))).Status)
}

func TestAnExpectedDriverIsAwaitedWhereTheKubeletsRootIsNotFound(t *testing.T) {
	n := probetest.New(t, nil)
	n.Cluster = cluster{}
	assert.Equal(t, probetest.Absent, n.Check(New(n.Env(), expecting())).Status)
	assert.Equal(t, []string{"DriverMissing " + disk}, n.Check(New(n.Env(), expecting(disk))).Problems())
	n.Cluster = cluster{drivers: []string{disk}}
	assert.Equal(t, probetest.OK, n.Check(New(n.Env(), expecting(disk))).Status)
}

func TestADriverThatHasGoneIsAwaitedAndThenForgotten(t *testing.T) {
	for name, tt := range map[string]struct {
		left   probetest.Files
		reboot bool
	}{
		"uninstalled":    {left: registryWith()},
		"killed":         {left: registryWith(staleDisk)},
		"after a reboot": {left: registryWith(staleDisk), reboot: true},
	} {
		t.Run(name, func(t *testing.T) {
			n := probetest.New(t, kubeletRoot.With(registryWith(driver(ready))))
			p := New(n.Env(), expecting())
			assert.Equal(t, probetest.OK, n.Check(p).Status)
			if tt.reboot {
				n.Reboot()
				n.Advance(time.Hour) // a slow start
				p = New(n.Env(), expecting())
			}
			n.Write(tt.left)
			n.Check(p)
			n.Advance(5 * time.Minute)
			got := n.Check(p)
			assert.Equal(t, []string{"DriverMissing " + disk}, got.Problems())
			assert.Equal(t, map[string]string{"storage.csi." + disk: "true"}, got.Features)

			n.Advance(5 * time.Minute)
			for range 2 {
				got = n.Check(p)
				assert.Empty(t, got.Problems())
				assert.Empty(t, got.Features)
			}
		})
	}
}

func TestARestartDoesNotExtendTheWaitForADriver(t *testing.T) {
	agent := probetest.Start(t, Definition, "forgetAfter: 10m", kubeletRoot.With(registryWith(driver(ready))))
	agent.Check()
	agent.Write(registryWith())
	agent.Check()

	agent.Advance(6 * time.Minute)
	agent.Restart()
	assert.Equal(t, []string{"DriverMissing " + disk}, agent.Check().Problems())
	agent.Advance(6 * time.Minute)
	assert.Empty(t, agent.Check().Problems())
}

func TestAnAcknowledgementForgetsOnlyDriversThatAreNotExpected(t *testing.T) {
	n := probetest.New(t, kubeletRoot.With(registryWith(driver(ready), plugin{Driver: "files", State: ready})))
	p := New(n.Env(), expecting(disk))
	n.Check(p)
	n.Write(registryWith())
	assert.Len(t, n.Check(p).Problems(), 2)
	n.Ack()
	n.Advance(24 * time.Hour)
	assert.Equal(t, []string{"DriverMissing " + disk}, n.Check(p).Problems())
}

func TestValidate(t *testing.T) {
	valid := expecting("ebs.csi.aws.com", "A", "csi-hostpath")
	assert.NoError(t, valid.Validate())
	for _, name := range []string{"", "a/b", "-a", "a.", "a b", "a*"} {
		c := expecting(name)
		assert.ErrorContains(t, c.Validate(), "expect.drivers", name)
	}
}
