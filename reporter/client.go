package reporter

import (
	"errors"
	"fmt"
	"net/http"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"nodefit.io/nodefit/internal/apierr"
	"nodefit.io/nodefit/internal/version"
)

// requestTimeout is the time limit of every request except a watch.
const requestTimeout = 15 * time.Second

// podTokenFile is where a pod finds its service account's token.
const podTokenFile = "/var/run/secrets/kubernetes.io/serviceaccount/token"

// LoadConfig finds the API server: by the given kubeconfig, else by KUBECONFIG
// or ~/.kube/config, else by the pod's service account.
func LoadConfig(kubeconfig string) (*rest.Config, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath, rules.MigrationRules = kubeconfig, nil
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, nil).ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, errors.New(`no cluster found: pass --kubeconfig, or run in a pod; "nodefit check" needs none`)
	}
	return config, err
}

// clients are bare REST clients for the groups that we use. The typed
// clientset would cost 10 MiB on every node.
type clients struct {
	core, coordination, storage, resource client
}

// A client makes requests that are tried once. client-go's own retries have no
// jitter, and lose a Retry-After that is longer than the request may take.
type client struct{ rest rest.Interface }

func withoutRetries(r *rest.Request) *rest.Request { return r.Timeout(requestTimeout).MaxRetries(0) }

func (c client) get() *rest.Request                       { return withoutRetries(c.rest.Get()) }
func (c client) post() *rest.Request                      { return withoutRetries(c.rest.Post()) }
func (c client) delete() *rest.Request                    { return withoutRetries(c.rest.Delete()) }
func (c client) patch(kind types.PatchType) *rest.Request { return withoutRetries(c.rest.Patch(kind)) }

func newClients(base *rest.Config) (clients, error) {
	scheme := runtime.NewScheme()
	scheme.AddKnownTypes(resourcev1.SchemeGroupVersion, &resourcev1.ResourceSlice{}, &resourcev1.ResourceSliceList{})
	metav1.AddToGroupVersion(scheme, resourcev1.SchemeGroupVersion)
	if err := errors.Join(corev1.AddToScheme(scheme), coordinationv1.AddToScheme(scheme), storagev1.AddToScheme(scheme)); err != nil {
		return clients{}, err
	}
	config := rest.CopyConfig(base)
	config.UserAgent = "nodefit/" + version.String()
	config.ContentType = runtime.ContentTypeProtobuf
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	config.QPS, config.Burst = 20, 50
	transport, err := rest.HTTPClientFor(config)
	if err != nil {
		return clients{}, fmt.Errorf("connect to the API server: %w", err)
	}
	core, coreErr := groupClient(*config, transport, "/api", corev1.SchemeGroupVersion)
	coordination, coordinationErr := groupClient(*config, transport, "/apis", coordinationv1.SchemeGroupVersion)
	storage, storageErr := groupClient(*config, transport, "/apis", storagev1.SchemeGroupVersion)
	resource, resourceErr := groupClient(*config, transport, "/apis", resourcev1.SchemeGroupVersion)
	return clients{core, coordination, storage, resource}, errors.Join(coreErr, coordinationErr, storageErr, resourceErr)
}

func groupClient(config rest.Config, transport *http.Client, path string, group schema.GroupVersion) (client, error) {
	config.APIPath, config.GroupVersion = path, &group
	c, err := rest.RESTClientForConfigAndClient(&config, transport)
	return client{c}, err
}

// mayHaveSucceeded reports whether a write that returned err may have been made
// anyway, as when the response is lost.
func mayHaveSucceeded(err error) bool {
	return err != nil && !apierr.IsDenied(err) && !apierrors.IsTooManyRequests(err)
}
