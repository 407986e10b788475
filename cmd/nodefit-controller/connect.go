package main

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/internal/version"
)

// podNamespaceFile is where the kubelet tells a pod its namespace.
const podNamespaceFile = "/var/run/secrets/kubernetes.io/serviceaccount/namespace"

// findCluster never reads KUBECONFIG or ~/.kube/config. A controller that is
// started by mistake on a laptop must not act on whichever cluster is current.
func findCluster(kubeconfig string) (config *rest.Config, err error) {
	if kubeconfig != "" {
		config, err = clientcmd.BuildConfigFromFlags("", kubeconfig)
	} else if config, err = rest.InClusterConfig(); errors.Is(err, rest.ErrNotInCluster) {
		err = errors.New("no cluster found: pass --kubeconfig, or run in a pod")
	}
	if err != nil {
		return nil, err
	}
	config.UserAgent = nodeapi.ControllerName + "/" + version.String()
	config.QPS, config.Burst = 100, 200
	return config, nil
}

// findNamespace returns the flag's value, or else the pod's own namespace.
func findNamespace(flag string) (string, error) {
	if flag == "" {
		text, err := os.ReadFile(podNamespaceFile)
		if err != nil {
			return "", fmt.Errorf("no namespace found: pass --namespace, or run in a pod (%w)", err)
		}
		return strings.TrimSpace(string(text)), nil
	}
	if problems := validation.IsDNS1123Label(flag); len(problems) > 0 {
		return "", fmt.Errorf("--namespace %q: %s", flag, problems[0])
	}
	return flag, nil
}
