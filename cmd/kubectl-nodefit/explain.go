package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/explain"
	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/screen"
	"nodefit.io/nodefit/internal/cluster"
)

func (p *plugin) explainCommand() *cobra.Command {
	var (
		podName string
		format  screen.Format
	)
	cmd := &cobra.Command{
		Use:   "explain NODE",
		Short: "Say why a node's gates are as they are, and what to do",
		Long: `Explain shows each gate of a node and why: the part, the evidence, since when,
the remedy, and how it clears. With --pod it also says which gates, taints and
feature requirements keep that pod off the node.`,
		Example: `  kubectl nodefit explain gpu-07
  kubectl nodefit explain gpu-07 --pod training/worker-3`,
		Args:              exactArgs("node"),
		ValidArgsFunction: p.completeEach(nodeNames),
		RunE: p.withCluster(func(ctx context.Context, c *cluster.Client, args []string) (err error) {
			var pod *corev1.Pod
			if podName != "" {
				if pod, err = p.findPod(ctx, c, podName); err != nil {
					return err
				}
			}
			report, err := explain.Read(ctx, c, args[0], pod)
			if err != nil {
				return err
			}
			return p.out.Show(report, format)
		}),
	}
	outputFlag(cmd, &format)
	cmd.Flags().StringVar(&podName, "pod", "", "say what keeps this pod, as `[NAMESPACE/]NAME`, off the node")
	return cmd
}

func (p *plugin) findPod(ctx context.Context, c *cluster.Client, typed string) (*corev1.Pod, error) {
	namespace, name, qualified := strings.Cut(strings.TrimPrefix(typed, "pod/"), "/")
	if !qualified {
		current, _, err := p.kube.ToRawKubeConfigLoader().Namespace()
		if err != nil {
			return nil, err
		}
		namespace, name = current, namespace
	}
	pod, err := c.CoreV1().Pods(namespace).Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("there is no pod %q in namespace %q; name another with -n, or as NAMESPACE/NAME", name, namespace)
	}
	return pod, err
}
