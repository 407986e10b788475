package deadagents

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"nodefit.io/nodefit/internal/fleet"
)

// A timer says when to mark a node, and why. The zero value is stopped.
type timer struct {
	due   time.Time
	why   string
	spent bool
}

func (t timer) running() bool { return !t.due.IsZero() && !t.spent }

// timers is what the controller remembers of one node. It does no I/O.
type timers struct {
	// uid is empty before the node has been seen.
	uid            types.UID
	pod, heartbeat timer

	// runs describes the pods and their containers, as last seen.
	runs string
	// lastHeartbeat is by the node's clock, and heardAt is the same moment by ours.
	lastHeartbeat, heardAt time.Time
}

// observe brings the timers up to date. after is the time that the pod's timer runs for.
func (t *timers) observe(now time.Time, n fleet.Node, pods []corev1.Pod, after time.Duration) {
	firstSight := t.uid != n.UID
	if firstSight {
		*t = timers{uid: n.UID}
	}
	t.observePods(now, n, pods, after, firstSight)
	t.observeHeartbeat(now, n, firstSight)
}

func (t *timers) observePods(now time.Time, n fleet.Node, pods []corev1.Pod, after time.Duration, firstSight bool) {
	var agents fleet.Agents
	for i := range pods {
		agents.Add(&pods[i])
	}
	problem, runs := agents.PodProblem(n), describeRuns(pods)
	switch {
	case problem == nil:
		t.pod = timer{}
		return
	case firstSight:
		t.pod = timer{due: notAfter(now, notReadySince(pods)).Add(after)}
	case t.pod.due.IsZero(), t.pod.spent && runs != t.runs:
		t.pod = timer{due: now.Add(after)}
	}
	t.pod.why, t.runs = problem.Message, runs
}

func (t *timers) observeHeartbeat(now time.Time, n fleet.Node, firstSight bool) {
	if last := n.LastHeartbeat(); firstSight || !last.Equal(t.lastHeartbeat) {
		t.heardAt = notAfter(now, last)
		if !firstSight && last.After(t.lastHeartbeat) {
			t.heardAt = now
		}
		t.lastHeartbeat, t.heartbeat = last, timer{why: fleet.DescribeSilence(last)}
	}
	t.heartbeat.due = t.heardAt.Add(n.MaxHeartbeatAge())
}

// next returns the timer that runs out first, or nil if neither is running.
func (t *timers) next() *timer {
	switch {
	case t.pod.running() && (!t.heartbeat.running() || t.pod.due.Before(t.heartbeat.due)):
		return &t.pod
	case t.heartbeat.running():
		return &t.heartbeat
	}
	return nil
}

// notAfter returns now in place of a time that is missing or in the future.
func notAfter(now, t time.Time) time.Time {
	if t.IsZero() || t.After(now) {
		return now
	}
	return t
}

// notReadySince is when the last of some pods stopped being ready, or zero if there are none.
func notReadySince(pods []corev1.Pod) (latest time.Time) {
	for _, pod := range pods {
		since := pod.CreationTimestamp.Time
		if deadline, grace := pod.DeletionTimestamp, pod.DeletionGracePeriodSeconds; deadline != nil && grace != nil {
			since = deadline.Add(-time.Duration(*grace) * time.Second)
		}
		for _, c := range pod.Status.Conditions {
			if c.Type == corev1.PodReady && c.Status != corev1.ConditionTrue && !c.LastTransitionTime.IsZero() {
				since = c.LastTransitionTime.Time
			}
		}
		if since.After(latest) {
			latest = since
		}
	}
	return latest
}

// describeRuns returns a text that changes whenever a pod or a container starts or ends.
func describeRuns(pods []corev1.Pod) string {
	var runs []string
	for _, pod := range pods {
		run := fmt.Sprint(pod.UID, pod.Status.Phase)
		for _, c := range pod.Status.ContainerStatuses {
			run += fmt.Sprint(" ", c.RestartCount, c.State.Running != nil)
		}
		runs = append(runs, run)
	}
	slices.Sort(runs)
	return fmt.Sprint(runs)
}
