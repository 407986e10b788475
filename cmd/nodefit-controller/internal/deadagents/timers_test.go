package deadagents

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"nodefit.io/nodefit/internal/fleet"
	"nodefit.io/nodefit/internal/nodeapi"
)

var start = time.Date(2030, 1, 31, 12, 0, 0, 0, time.UTC)

func at(second int) time.Time { return start.Add(time.Duration(second) * time.Second) }

func pod(uid types.UID, ready corev1.ConditionStatus, since int) corev1.Pod {
	return corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{UID: uid},
		Status: corev1.PodStatus{
			Conditions:        []corev1.PodCondition{{Type: corev1.PodReady, Status: ready, LastTransitionTime: metav1.NewTime(at(since))}},
			ContainerStatuses: []corev1.ContainerStatus{{State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}}},
		},
	}
}

func TestWhenANodeIsMarked(t *testing.T) {
	// A sight is what the cache holds from some second on. The heartbeat is overdue after 2,100 seconds.
	type sight struct {
		from, heartbeat int
		pods            []corev1.Pod
	}
	var (
		ready    = []corev1.Pod{pod("old", corev1.ConditionTrue, -9000)}
		notReady = func(since int) []corev1.Pod { return []corev1.Pod{pod("old", corev1.ConditionFalse, since)} }
		next     = func(since int) []corev1.Pod { return []corev1.Pod{pod("new", corev1.ConditionFalse, since)} }
		replaced = []corev1.Pod{pod("new", corev1.ConditionTrue, 0)}
		crashed  = notReady(0)
		deleted  = []corev1.Pod{ready[0], pod("new", corev1.ConditionFalse, -600)}
	)
	crashed[0].Status.ContainerStatuses[0].State.Running = nil
	deleted[0].DeletionTimestamp, deleted[0].DeletionGracePeriodSeconds = new(metav1.NewTime(at(5))), new(int64(15))

	for name, c := range map[string]struct {
		sights []sight
		// want are the seconds at which the node is marked, up to 3,000.
		want []int
	}{
		"a ready pod with no heartbeat":         {[]sight{{0, 0, ready}}, []int{2100}},
		"a pod stops being ready":               {[]sight{{0, 0, ready}, {10, 0, notReady(10)}}, []int{100, 2100}},
		"a pod goes":                            {[]sight{{0, 0, ready}, {10, 0, nil}}, []int{100, 2100}},
		"a new leader finds a pod not ready":    {[]sight{{0, 0, notReady(-60)}}, []int{30, 2100}},
		"a new leader finds no pod":             {[]sight{{0, 0, nil}}, []int{90, 2100}},
		"a new leader finds a surge's end":      {[]sight{{0, 0, deleted}}, []int{80, 2100}},
		"a rolling update":                      {[]sight{{0, 0, ready}, {10, 0, nil}, {20, 0, next(20)}, {60, 0, replaced}, {1800, 1800, replaced}}, nil},
		"a surge whose new pod has waited long": {[]sight{{0, 0, append(next(0), ready...)}, {500, 0, next(0)}, {530, 0, replaced}, {1800, 1800, replaced}}, nil},
		"a new pod that never gets ready":       {[]sight{{0, 0, ready}, {10, 0, nil}, {70, 0, next(70)}}, []int{100, 2100}},
		"a live agent in a pod that is not ready": {
			[]sight{{0, 0, notReady(0)}, {91, 91, notReady(0)}, {1900, 1900, notReady(0)}}, []int{90}},
		"the same, until it crashes": {[]sight{{0, 0, notReady(0)}, {91, 91, notReady(0)}, {500, 91, crashed}}, []int{90, 590, 2191}},
		"a live agent whose clock is a day behind": {
			[]sight{{0, -86400, ready}, {1, -86399, ready}, {1800, -84600, ready}}, []int{0}},
		"a dead agent whose clock was a day ahead": {[]sight{{0, 86400, notReady(86400)}}, []int{90, 2100}},
	} {
		t.Run(name, func(t *testing.T) {
			var state timers
			var got []int
			sights := c.sights
			for second := range 3000 {
				if len(sights) > 1 && sights[1].from == second {
					sights = sights[1:]
				}
				n := fleet.Node{Node: &corev1.Node{ObjectMeta: metav1.ObjectMeta{UID: "a"}}, Summary: &nodeapi.Summary{InPod: true, Heartbeat: 1800}}
				n.Status.Conditions = []corev1.NodeCondition{{Type: nodeapi.ReadyCondition, LastHeartbeatTime: metav1.NewTime(at(sights[0].heartbeat))}}
				state.observe(at(second), n, sights[0].pods, 90*time.Second)
				if timer := state.next(); timer != nil && !timer.due.After(at(second)) {
					got, timer.spent = append(got, second), true
				}
			}
			assert.Equal(t, c.want, got)
		})
	}
}
