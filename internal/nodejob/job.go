package nodejob

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodefit.io/nodefit/internal/fleet"
	"nodefit.io/nodefit/internal/maintenance"
	"nodefit.io/nodefit/internal/nodeapi"
)

const (
	// NodeAnnotation names a Job's node. A label could be too short for that.
	NodeAnnotation = nodeapi.Prefix + "node"
	// keepFor is how long a finished Job and its log are kept, unless the template says.
	keepFor = 7 * 24 * time.Hour
	// minKeepFor leaves a controller that is restarting the time to read the result.
	minKeepFor = 10 * time.Minute
)

// An Attempt is what one Job is made for.
type Attempt struct {
	// Kind is the value of nodeapi.JobLabel. Key tells the attempt from all others on its node.
	Kind, Key string
}

func attemptOf(m fleet.Maintenance) Attempt {
	return Attempt{Kind: string(m.Owner.Kind), Key: fmt.Sprintln(m.Owner, m.Since.UnixNano(), m.Attempt)}
}

// Name is the same each time for one attempt, so that the API server refuses a second Job for it.
func Name(node *corev1.Node, attempt Attempt) string {
	host, _, _ := strings.Cut(node.Name, ".")
	sum := sha256.Sum256(fmt.Appendf(nil, "%s %s", node.UID, attempt.Key))
	return fmt.Sprintf("nodefit-%s-%.32s-%x", attempt.Kind, host, sum[:5])
}

// build makes the Job for an attempt, suspended.
func (r Runner) build(node *corev1.Node, attempt Attempt) *batchv1.Job {
	template := r.Template.DeepCopy()
	job := &batchv1.Job{Spec: template.Spec, ObjectMeta: metav1.ObjectMeta{
		Name: Name(node, attempt), Labels: template.Labels, Annotations: template.Annotations,
		OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "Node", Name: node.Name, UID: node.UID}},
	}}
	for _, meta := range []*metav1.ObjectMeta{&job.ObjectMeta, &job.Spec.Template.ObjectMeta} {
		metav1.SetMetaDataLabel(meta, nodeapi.JobLabel, attempt.Kind)
		metav1.SetMetaDataAnnotation(meta, NodeAnnotation, node.Name)
	}
	spec := &job.Spec
	spec.Suspend = new(true)
	spec.BackoffLimit = cmp.Or(spec.BackoffLimit, new(int32(0)))
	spec.ActiveDeadlineSeconds = cmp.Or(spec.ActiveDeadlineSeconds, new(int64(max(1, r.Timeout/time.Second))))
	spec.TTLSecondsAfterFinished = new(max(*cmp.Or(spec.TTLSecondsAfterFinished, new(int32(keepFor.Seconds()))), int32(minKeepFor.Seconds())))

	pod := &spec.Template.Spec
	pod.RestartPolicy = corev1.RestartPolicyNever
	// The cordon keeps a pod that is to run elsewhere off the node.
	if job.Annotations[PlacementAnnotation] != elsewhere {
		pod.NodeName, pod.Tolerations = node.Name, []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
	}
	env := map[string]string{"NODE": node.Name, "NODEFIT_BOOT_ID": maintenance.BootID(node)}
	maps.Copy(env, r.Env)
	setEnv(pod.InitContainers, env)
	setEnv(pod.Containers, env)
	return job
}

// setEnv puts the variables first, so that the template's own can refer to them.
func setEnv(containers []corev1.Container, env map[string]string) {
	var variables []corev1.EnvVar
	for _, name := range slices.Sorted(maps.Keys(env)) {
		// The kubelet would expand "$(NAME)" in text that came from a host.
		variables = append(variables, corev1.EnvVar{Name: name, Value: strings.ReplaceAll(env[name], "$", "$$")})
	}
	for i := range containers {
		containers[i].Env = slices.Concat(variables, containers[i].Env)
	}
}
