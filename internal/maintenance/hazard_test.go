package maintenance

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestPodHazardsDependOnWhatTheOperatorAccepts(t *testing.T) {
	pod := func(controller string, spec corev1.PodSpec) *corev1.Pod {
		pod := &corev1.Pod{Spec: spec}
		if controller != "" {
			pod.OwnerReferences = []metav1.OwnerReference{{Kind: controller, Controller: new(true)}}
		}
		return pod
	}
	scratch := corev1.PodSpec{Volumes: []corev1.Volume{{VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}}}
	slow := corev1.PodSpec{TerminationGracePeriodSeconds: new(int64(600))}
	succeeded := pod("", scratch)
	succeeded.Status.Phase = corev1.PodSucceeded

	for name, c := range map[string]struct {
		pod     *corev1.Pod
		options Options
		want    []string
	}{
		"no controller and an emptyDir": {pod("", scratch), Options{}, []string{"NoController refuses", "EmptyDir refuses"}},
		"only the first is accepted":    {pod("", scratch), Options{Force: true}, []string{"NoController hurts", "EmptyDir refuses"}},
		"only the second is accepted":   {pod("", scratch), Options{DeleteEmptyDirData: true}, []string{"NoController refuses", "EmptyDir hurts"}},
		"finished":                      {succeeded, Options{}, nil},
		"a Job":                         {pod("Job", corev1.PodSpec{}), Options{}, []string{"UnfinishedJob hurts"}},
		"a Job that is waited for":      {pod("Job", corev1.PodSpec{}), Options{WaitForJobs: time.Hour}, nil},
		"stops within the timeout":      {pod("ReplicaSet", slow), Options{Timeout: time.Hour}, []string{"SlowToStop slows"}},
		"may outlast the timeout":       {pod("ReplicaSet", slow), Options{Timeout: 10 * time.Minute}, []string{"SlowToStop blocks"}},
	} {
		var got []string
		for _, h := range podHazards(c.pod, c.options) {
			got = append(got, string(h.Kind)+" "+string(h.Effect))
		}
		assert.Equal(t, c.want, got, name)
	}
}

func TestABudgetBlocksOnlyIfMorePodsAreStrandedThanItLetsGo(t *testing.T) {
	budget := &policyv1.PodDisruptionBudget{Status: policyv1.PodDisruptionBudgetStatus{DisruptionsAllowed: 1}}
	pods := []string{"a", "b", "c"}
	// The last pod to be evicted needs no replacement for the drain to end.
	for stranded, want := range []Effect{Slows, Slows, Blocks, Blocks} {
		hazards := budgetHazards([]protectedPods{{budget, pods}}, pods[len(pods)-stranded:])
		require.Len(t, hazards, 1)
		assert.Equal(t, want, hazards[0].Effect, "%d stranded", stranded)
	}
}
