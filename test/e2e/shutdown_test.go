package e2e

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/godbus/dbus/v5"
	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"nodefit.io/nodefit/test/lab"
	"nodefit.io/nodefit/test/need"
	"nodefit.io/nodefit/test/systemdlab"
)

var gatedForShutdown = all(hasTaint(pendingTaint("site")), gate("site", "pending"), stateHas("shutdownUntil"))

// The message is from ShutdownStatus in the kubelet's nodeshutdown package, as it reads beside another error.
func (n *node) kubeletShutsDown(down bool) {
	n.t.Helper()
	bootID, err := n.host.BootID()
	n.must(err)
	ready, message := corev1.ConditionTrue, "kubelet is posting ready status"
	if down {
		ready, message = corev1.ConditionFalse, "[container runtime is down, node is shutting down]"
	}
	n.must(cluster.KubeletReports(n.t.Context(), n.name, bootID, ready, message))
}

func (n *node) announceShutdown(down bool) {
	n.updateStatus(func(node *corev1.Node) {
		const kind = corev1.NodeGracefulNodeShutdownInProgress
		node.Status.Conditions = slices.DeleteFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool { return c.Type == kind })
		if down {
			node.Status.Conditions = append(node.Status.Conditions, corev1.NodeCondition{Type: kind, Status: corev1.ConditionTrue})
		}
	})
}

func TestNodeThatIsShuttingDownComesBackGated(t *testing.T) {
	t.Parallel()
	for name, tell := range map[string]func(*node, bool){
		"the kubelet says so": (*node).kubeletShutsDown,
		"a condition says so": (*node).announceShutdown,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			n := healthyNode(t, enforcing)
			tell(n, true)
			n.await(gatedForShutdown)
			tell(n, false)
			n.await(fit)

			tell(n, true)
			down := n.await(gatedForShutdown)
			n.restart()
			n.letRun()
			n.always(down, gatedForShutdown)

			// The Node still tells of the shutdown, which is over.
			n.Kill()
			n.breakSensor()
			n.reboot()
			n.await(tainted(pendingTaint("site")))
			n.always(down, hasTaint(pendingTaint("site")))
			n.mendSensor()
			n.await(fit)
		})
	}
}

// A logindLab is a real systemd, bus and logind, in namespaces of their own and
// without the capability to reboot. Their reboot.target only ever waits.
type logindLab struct {
	*systemdlab.Lab
	*node
}

func startLogind(t *testing.T) *logindLab {
	t.Helper()
	logind := need.Program(t, "/lib/systemd/systemd-logind", "systemd")
	n := newNode(t, lab.JoinTaint)
	// So long that only the agent can end the delay.
	n.must(n.host.Write("run/systemd/logind.conf.d/lab.conf", "[Login]\nInhibitDelayMaxSec=1h\nNAutoVTs=0\nReserveVT=0\n"))
	n.must(n.host.WriteAll(map[string]string{
		"run/units/reboot.target":      "[Unit]\nDefaultDependencies=no\nRequires=going-down.service\nAfter=going-down.service\n",
		"run/units/going-down.service": "[Unit]\nDefaultDependencies=no\n[Service]\nType=oneshot\nExecStart=/bin/sleep infinity\n",
		"run/units/systemd-logind.service": "[Service]\nBusName=org.freedesktop.login1\n" +
			"ExecStartPre=/bin/sh -c 'setpriv --dump >/tmp/caps && ! grep sys_boot /tmp/caps'\nExecStart=" + logind + "\n",
	}))
	l := &logindLab{systemdlab.Start(t, n.host.Dir), n}
	l.Systemctl("start", "systemd-logind.service")
	return l
}

// liveConfig is for a host that is taken as live, so every probe that would reach this machine is off.
var liveConfig = enforcing + "probes:\n" + lab.ProbesOff()

func (l *logindLab) startAgent(flags ...string) {
	l.t.Helper()
	l.Agent = cluster.NewAgent(l.t, lab.AgentOptions{Node: l.name, Host: l.host, Config: liveConfig, Live: true, Under: l.Visibly(), Flags: flags})
}

// call reaches the lab's own logind, by the socket in the test's folder.
func (l *logindLab) call(method string, args ...any) *dbus.Call {
	l.t.Helper()
	// The folder's own path may be too long for a socket address.
	dir, err := os.Open(filepath.Join(l.Root, "run/dbus"))
	l.must(err)
	defer dir.Close()
	conn, err := dbus.Connect(fmt.Sprintf("unix:path=/proc/self/fd/%d/system_bus_socket", dir.Fd()))
	l.must(err)
	defer conn.Close()
	return conn.Object("org.freedesktop.login1", "/org/freedesktop/login1").Call("org.freedesktop.login1.Manager."+method, 0, args...)
}

func (l *logindLab) awaitInhibitors(wanted ...string) {
	l.t.Helper()
	l.eventually(func() error {
		var inhibitors []struct {
			What, Who, Why, Mode string
			UID, PID             uint32
		}
		err := l.call("ListInhibitors").Store(&inhibitors)
		var got []string
		for _, i := range inhibitors {
			got = append(got, strings.Join([]string{i.Who, i.Mode, i.What}, " "))
		}
		return cmp.Or(err, expect("inhibitors", fmt.Sprint(wanted), fmt.Sprint(got)))
	})
}

// shutDown asks the lab's logind for a reboot, and returns once that has stopped waiting.
func (l *logindLab) shutDown() {
	l.t.Helper()
	l.must(l.call("Reboot", false).Err)
	l.eventually(func() error {
		return expect("the shutdown", "activating", l.Systemctl("show", "--value", "--property=ActiveState", "going-down.service"))
	})
}

func (l *logindLab) cancelShutdown() { l.Systemctl("kill", "going-down.service") }

const ourInhibitor = "nodefit delay shutdown"

func TestLogindWaitsUntilTheNodeIsGated(t *testing.T) {
	t.Parallel()
	l := startLogind(t)
	l.startAgent()
	for _, restarted := range [][]string{nil, {"systemd-logind.service"}, {"dbus.service", "systemd-logind.service"}} {
		for _, unit := range restarted {
			l.Systemctl("restart", unit)
			l.AwaitBus()
		}
		l.await(fit)
		l.awaitInhibitors(ourInhibitor)
		began := time.Now()
		l.shutDown()
		// Only a machine so loaded that the agent gave up waiting may still lack the taints.
		if released := l.get(); time.Since(began) < 4*time.Second {
			assert.NoError(t, gatedForShutdown(released))
		}
		l.await(gatedForShutdown)
		l.awaitInhibitors()
		l.cancelShutdown()
		l.await(fit)
	}
	l.awaitEvent("ShuttingDown", "comes back gated")
}

func TestShutdownIsNotHeldUpForLongWhenTheNodeCannotBeWritten(t *testing.T) {
	t.Parallel()
	l := startLogind(t)
	powerless, err := cluster.User("powerless")
	l.must(err)
	l.startAgent("--kubeconfig", powerless.Kubeconfig)
	l.awaitInhibitors(ourInhibitor)
	l.shutDown()
	assert.NoError(t, tainted(lab.JoinTaint.ToString())(l.get()))
}

func TestOnlyEnforceModeDelaysAShutdown(t *testing.T) {
	t.Parallel()
	l := startLogind(t)
	l.startAgent()
	l.await(fit)
	l.awaitInhibitors(ourInhibitor)
	l.annotate("nodefit.io/mode", "observe")
	l.awaitInhibitors()

	observed := l.get()
	l.shutDown()
	l.letRun()
	l.always(observed, fit)

	// An agent that starts to follow logind late still learns of the shutdown.
	l.update(func(node *corev1.Node) { delete(node.Annotations, "nodefit.io/mode") })
	l.await(gatedForShutdown)
}

func TestReplayIgnoresLogind(t *testing.T) {
	t.Parallel()
	l := startLogind(t)
	l.Agent = cluster.NewAgent(t, lab.AgentOptions{Node: l.name, Host: l.host, Config: enforcing, Under: l.Visibly()})
	healthy := l.await(fit)
	l.letRun()
	l.awaitInhibitors()
	l.shutDown()
	l.letRun()
	l.always(healthy, fit)
}
