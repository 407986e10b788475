package lab

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"
)

// Access is one user's way into a cluster.
type Access struct {
	Username   string
	Kubeconfig string       // the path of a file
	Config     *rest.Config // with no client-side rate limit
	Client     *kubernetes.Clientset
}

// User returns access for a user, by client certificate. It grants nothing
// beyond what the name and groups already have.
func (c *Cluster) User(name string, groups ...string) (*Access, error) {
	pair, err := c.ca.client(name, groups...)
	if err != nil {
		return nil, err
	}
	return c.access(name, &api.AuthInfo{ClientCertificateData: pair.certPEM, ClientKeyData: pair.keyPEM})
}

// ServiceAccount returns access by a token of a service account, which it makes
// if need be. Given a pod, the token is bound to it and so names its node, as
// one from the kubelet does.
func (c *Cluster) ServiceAccount(ctx context.Context, namespace, name string, pod *corev1.Pod) (*Access, error) {
	if err := c.ensureServiceAccount(ctx, namespace, name); err != nil {
		return nil, err
	}
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(24 * 3600))}}
	if pod != nil {
		request.Spec.BoundObjectRef = &authenticationv1.BoundObjectReference{APIVersion: "v1", Kind: "Pod", Name: pod.Name, UID: pod.UID}
	}
	answer, err := c.Client.CoreV1().ServiceAccounts(namespace).CreateToken(ctx, name, request, metav1.CreateOptions{})
	if err != nil {
		return nil, err
	}
	return c.access("system:serviceaccount:"+namespace+":"+name, &api.AuthInfo{Token: answer.Status.Token})
}

// AgentOn returns the access that the kubelet would give the agent's pod on a node.
func (c *Cluster) AgentOn(ctx context.Context, namespace, node string) (*Access, error) {
	pod := Pod("")
	pod.GenerateName, pod.Namespace = "nodefit-", namespace
	pod.Spec.NodeName, pod.Spec.ServiceAccountName = node, "nodefit"
	pod, err := c.AddPod(ctx, pod)
	if err != nil {
		return nil, err
	}
	return c.ServiceAccount(ctx, namespace, "nodefit", pod)
}

func (c *Cluster) ensureServiceAccount(ctx context.Context, namespace, name string) error {
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: name}}
	_, err := c.Client.CoreV1().ServiceAccounts(namespace).Create(ctx, account, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}

func (c *Cluster) access(username string, credentials *api.AuthInfo) (*Access, error) {
	kubeconfig := api.Config{
		Clusters:       map[string]*api.Cluster{"lab": {Server: "https://" + c.Address.String(), CertificateAuthorityData: c.ca.certPEM}},
		AuthInfos:      map[string]*api.AuthInfo{"lab": credentials},
		Contexts:       map[string]*api.Context{"lab": {Cluster: "lab", AuthInfo: "lab"}},
		CurrentContext: "lab",
	}
	file, err := os.CreateTemp(c.Dir, "*.kubeconfig")
	if err != nil {
		return nil, err
	}
	if err := errors.Join(file.Close(), clientcmd.WriteToFile(kubeconfig, file.Name())); err != nil {
		return nil, err
	}
	config, err := clientcmd.NewDefaultClientConfig(kubeconfig, nil).ClientConfig()
	if err != nil {
		return nil, err
	}
	config.QPS = -1
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	return &Access{Username: username, Kubeconfig: file.Name(), Config: config, Client: client}, nil
}

// Kubectl runs kubectl as this user and returns its standard output. The error
// holds what it printed to standard error.
func (a *Access) Kubectl(ctx context.Context, args ...string) (string, error) {
	return a.kubectl(ctx, "", args...)
}

// Apply applies YAML manifests as this user.
func (a *Access) Apply(ctx context.Context, manifests string) error {
	_, err := a.kubectl(ctx, manifests, "apply", "--filename=-")
	return err
}

func (a *Access) kubectl(ctx context.Context, input string, args ...string) (string, error) {
	path, err := Tool(ctx, "kubectl")
	if err != nil {
		return "", err
	}
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, path, args...)
	cmd.Env = append(os.Environ(), "KUBECONFIG="+a.Kubeconfig, "KUBERC=off",
		"KUBECACHEDIR="+filepath.Join(filepath.Dir(a.Kubeconfig), "kubectl-cache"))
	cmd.Stdin, cmd.Stderr = strings.NewReader(input), &stderr
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("kubectl %s: %w: %s", strings.Join(args, " "), err, bytes.TrimSpace(stderr.Bytes()))
	}
	return string(out), err
}
