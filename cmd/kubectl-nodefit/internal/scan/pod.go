package scan

import (
	"fmt"
	"math"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodefit.io/nodefit/internal/nodeapi"
)

// containerName is also that of the agent's container.
const containerName = "nodefit"

func (s *Scan) podName(number int) string { return fmt.Sprintf("nodefit-scan-%s-%d", s.id, number) }

// newPod sees the host as the chart's DaemonSet does, and a test keeps the two alike. It differs where the
// agent would change the node: it has no state folder, and no priority that could push another pod out.
func (s *Scan) newPod(name, node string, propagation corev1.MountPropagationMode) *corev1.Pod {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Name: name, Namespace: s.Namespace,
			// With the agent's own name, its DaemonSet would adopt the pod.
			Labels: map[string]string{"app.kubernetes.io/name": "nodefit-scan", nodeapi.ScanLabel: s.id},
		},
		Spec: corev1.PodSpec{
			NodeName:      node,
			Tolerations:   []corev1.Toleration{{Operator: corev1.TolerationOpExists}},
			RestartPolicy: corev1.RestartPolicyNever,
			// The kubelet stops the pod even if the plugin has been killed.
			ActiveDeadlineSeconds:         new(int64(math.Ceil(s.Timeout.Seconds()))),
			TerminationGracePeriodSeconds: new(int64(1)),
			AutomountServiceAccountToken:  new(false),
			EnableServiceLinks:            new(false),
			HostNetwork:                   true,
			DNSPolicy:                     corev1.DNSDefault,
			Volumes:                       []corev1.Volume{{Name: "host", VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: "/"}}}},
			Containers: []corev1.Container{{
				Name:  containerName,
				Image: s.Image,
				Args:  []string{"check", "--host-root=/host", "--output=json"},
				Env:   []corev1.EnvVar{{Name: "NODEFIT_HOST_ROOT", Value: "/host"}, {Name: "GOMAXPROCS", Value: "1"}},
				Resources: corev1.ResourceRequirements{
					// It asks for nothing, so that the kubelet of a full node admits it too.
					Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("0"), corev1.ResourceMemory: resource.MustParse("0")},
					Limits:   corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("256Mi")},
				},
				SecurityContext: &corev1.SecurityContext{Privileged: new(true), ReadOnlyRootFilesystem: new(true), RunAsUser: new(int64(0))},
				VolumeMounts:    []corev1.VolumeMount{{Name: "host", MountPath: "/host", ReadOnly: true, MountPropagation: &propagation}},
			}},
		},
	}
	for _, secret := range s.PullSecrets {
		pod.Spec.ImagePullSecrets = append(pod.Spec.ImagePullSecrets, corev1.LocalObjectReference{Name: secret})
	}
	if s.Config != nil {
		addConfig(pod, string(s.Config))
	}
	return pod
}

// addConfig carries the file in an annotation, so that there is no ConfigMap to leave behind.
func addConfig(pod *corev1.Pod, text string) {
	pod.Annotations = map[string]string{nodeapi.ScanConfigAnnotation: text}
	file := corev1.DownwardAPIVolumeFile{
		Path:     "config.yaml",
		FieldRef: &corev1.ObjectFieldSelector{FieldPath: "metadata.annotations['" + nodeapi.ScanConfigAnnotation + "']"},
	}
	pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{
		Name: "config", VolumeSource: corev1.VolumeSource{DownwardAPI: &corev1.DownwardAPIVolumeSource{Items: []corev1.DownwardAPIVolumeFile{file}}},
	})
	container := &pod.Spec.Containers[0]
	container.Args = append(container.Args, "--config=/etc/nodefit/config.yaml")
	container.VolumeMounts = append(container.VolumeMounts, corev1.VolumeMount{Name: "config", MountPath: "/etc/nodefit", ReadOnly: true})
}
