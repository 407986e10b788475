package fleet

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/test/lab"
	"nodefit.io/nodefit/test/lab/proxy"
)

var mishaps = []struct {
	name   string
	weight int
	cause  func(*chaos, *victim)
}{
	{"fault or repair", 10, (*chaos).flip},
	{"damage", 2, func(_ *chaos, v *victim) { v.damage() }},
	{"acknowledgement", 3, func(_ *chaos, v *victim) { v.acknowledge() }},
	{"kill -9", 2, func(_ *chaos, v *victim) { v.Kill() }},
	{"kill -9 at the next write", 2, func(_ *chaos, v *victim) { v.proxy.Inject(proxy.First(1, proxy.IsWrite), proxy.Crash(v.Process)) }},
	{"kill -9 at the next Lease", 2, func(_ *chaos, v *victim) {
		v.proxy.Inject(proxy.First(1, proxy.Calls(http.MethodPost, "leases")), proxy.Crash(v.Process))
	}},
	{"state lost", 1, func(c *chaos, v *victim) { v.endOutage(); v.Kill(); require.NoError(c.t, os.RemoveAll(v.StateDir)) }},
	{"reboot", 1, (*chaos).reboot},
	{"reboot of a tainted node", 2, func(c *chaos, v *victim) { c.reboot(c.taintedOr(v)) }},
	{"power cut", 1, func(c *chaos, v *victim) { c.cutPower(c.taintedOr(v)) }},
	{"maintenance", 1, func(c *chaos, v *victim) { c.maintain(c.taintedOr(v)) }},
	{"hung read", 2, (*chaos).hang},
	{"scaling", 1, func(c *chaos, _ *victim) { c.scaleTo(c.random.IntN(2) * (1 + c.random.IntN(4))) }},
	{"upgrade or rollback", 2, func(c *chaos, v *victim) { c.switchRelease(v, c.mixed && !v.old) }},
	{"dropped connections", 2, func(_ *chaos, v *victim) {
		v.proxy.Inject(proxy.First(3, proxy.Anything), proxy.Drop)
		v.proxy.CloseClientConnections()
	}},
	{"lost answers", 2, func(_ *chaos, v *victim) { v.proxy.Inject(proxy.First(3, proxy.IsWrite), proxy.LoseAnswer) }},
	{"429", 1, func(_ *chaos, v *victim) { v.proxy.Inject(proxy.First(2, proxy.Anything), proxy.Throttle(1)) }},
	{"another writer", 3, (*chaos).writeForeign},
	{"our entries removed", 2, (*chaos).vandalize},
	{"config reload", 3, (*chaos).reload},
	{"bad config on every node", 1, (*chaos).pushBadConfig},
}

const memoryController = "sys/devices/system/edac/mc/mc0"

var chaosHardware = map[string]string{
	"proc/meminfo":                 "MemTotal: 16400000 kB\n",
	memoryController + "/ce_count": "0\n",
	memoryController + "/ue_count": "0\n",
}

// usualConfig has two gates on one sensor. Its short heartbeat has slots confirmed often.
func (v *victim) usualConfig() string {
	gate, rules := fmt.Sprintf("maxTainted: %s, pendingTimeout: 2s", chaosMaxTainted), ""
	if !v.old {
		gate, rules = fmt.Sprint(gate, ", maxDamaged: ", chaosMaxDamaged), "ruleset: 2\n"
	}
	return rules + "heartbeat: 2s\n" + v.config(gate) + fmt.Sprintf("  cooling: {probes: [sensor], maxTainted: %s, pendingTimeout: 2s}\n", chaosMaxTainted)
}

func (c *chaos) reload(v *victim) {
	v.endOutage()
	usual := v.usualConfig()
	configs := []string{usual, usual, usual, strings.Replace(usual, chaosMaxTainted.String(), "1", 1), strings.Replace(usual, "enforce", "observe", 1)}
	v.reconfigure(configs[c.random.IntN(len(configs))])
}

func (c *chaos) pushBadConfig(*victim) {
	bomb := "a0: &a0 [x,x,x,x,x,x,x,x,x,x]\n"
	for i := 1; i < 9; i++ {
		bomb += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*a%d,", i-1), 10))
	}
	kind := c.random.IntN(4)
	for _, v := range c.victims {
		v.endOutage()
		usual := v.usualConfig()
		cutOff, wrongThreshold := usual[:len(usual)-20], usual+"probes: {memory: {expect: {gib: 512}}}\n"
		configs := []string{"", bomb, cutOff, wrongThreshold}
		if v.old { // the first release obeys an empty file
			configs[0], configs[1] = cutOff, cutOff
		}
		v.reconfigure(configs[kind])
	}
}

// flip gives each fault a status of its own, which the condition quotes.
func (c *chaos) flip(v *victim) {
	if v.brokenAt.IsZero() {
		v.brokenAt = time.Now()
		v.faults++
		v.status.Store(520 + v.faults%480)
	} else {
		v.brokenAt = time.Time{}
		v.heal()
	}
}

// taintedOr returns a victim that has a failed taint, or v if none has.
func (c *chaos) taintedOr(v *victim) *victim {
	c.see(func() {
		i := slices.IndexFunc(c.victims, func(other *victim) bool { return anyFailedTaint(c.nodes[other.Node]) })
		if i >= 0 && !anyFailedTaint(c.nodes[v.Node]) {
			v = c.victims[i]
		}
	})
	return v
}

func (c *chaos) reboot(v *victim) {
	v.Kill()
	require.NoError(c.t, v.Host.Reboot())
}

// startOutage has undo called some steps from now.
func (c *chaos) startOutage(v *victim, undo func()) {
	v.undo, v.undoAt = undo, c.step+3+c.random.IntN(20)
}

func (v *victim) endOutage() {
	if undo := v.undo; undo != nil {
		v.undo = nil
		undo()
	}
}

func (c *chaos) cutPower(v *victim) {
	v.endOutage()
	ago := time.Duration(c.random.IntN(2)) * time.Hour
	if c.mixed {
		ago = 0
	}
	v.off = true
	v.powerOff(ago)
	c.startOutage(v, func() {
		v.off = false
		c.reboot(v)
		v.powerOn()
	})
}

func (c *chaos) maintain(v *victim) {
	if !c.mixed {
		v.endOutage()
		v.takeOver()
		c.startOutage(v, v.release)
	}
}

// hang makes a device, the state folder or the config folder hang. The first release would hang with it.
func (c *chaos) hang(v *victim) {
	folders := []string{filepath.Join(v.Host.Dir, memoryController), v.StateDir, filepath.Dir(v.ConfigPath)}
	if folder := folders[c.random.IntN(len(folders))]; !v.old {
		v.endOutage()
		require.NoError(c.t, os.MkdirAll(folder, 0o755))
		c.startOutage(v, lab.Stall(c.t, folder))
	}
}

// scaleTo adds or removes nodes that have no agent.
func (c *chaos) scaleTo(spares int) {
	for ; c.spares < spares; c.spares++ {
		labels := map[string]string{"group": c.name, "pool": chaosPools[0]}
		require.NoError(c.t, c.cluster.AddNode(c.t.Context(), lab.Node(fmt.Sprint("spare-", c.spares), labels)))
	}
	for ; c.spares > spares; c.spares-- {
		require.NoError(c.t, c.cluster.Client.CoreV1().Nodes().Delete(c.t.Context(), fmt.Sprint("spare-", c.spares-1), metav1.DeleteOptions{}))
	}
}

func (c *chaos) switchRelease(v *victim, old bool) {
	if v.old == old {
		return
	}
	v.endOutage()
	v.Kill()
	v.old = old
	v.reconfigure(v.usualConfig())
	program := ""
	if old {
		program = c.oldAgent
	}
	if err := v.RestartAs(c.t.Context(), program); v.alive() {
		require.NoError(c.t, err)
	}
}

func (c *chaos) writeForeign(v *victim) {
	v.turn++
	value := strconv.Itoa(v.turn)
	v.update(func(n *corev1.Node) {
		n.Labels[foreignKey] = value
		metav1.SetMetaDataAnnotation(&n.ObjectMeta, foreignKey, value)
		n.Spec.Taints = slices.DeleteFunc(n.Spec.Taints, func(t corev1.Taint) bool { return t.Key == foreignKey })
		n.Spec.Taints = append(n.Spec.Taints, corev1.Taint{Key: foreignKey, Value: value, Effect: corev1.TaintEffectNoSchedule})
	})
	patch := fmt.Appendf(nil, `{"status":{"conditions":[{"type":%q,"status":"True","message":%q}]}}`, foreignKey, value)
	_, err := c.cluster.Client.CoreV1().Nodes().PatchStatus(c.t.Context(), v.Node, patch)
	require.NoError(c.t, err)
}

func (c *chaos) vandalize(v *victim) {
	switch c.random.IntN(4) {
	case 0:
		v.update(removeTaint)
	case 1:
		v.update(func(n *corev1.Node) { delete(n.Labels, gateLabel) })
	case 2:
		v.update(func(n *corev1.Node) { delete(n.Annotations, nodeapi.StateAnnotation) })
	default:
		require.NoError(c.t, c.cluster.UpdateNodeStatus(c.t.Context(), v.Node, removeCondition))
	}
}
