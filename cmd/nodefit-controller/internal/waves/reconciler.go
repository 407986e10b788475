// Package waves carries out the waves that "kubectl nodefit maintain --detach" has stored. It
// calls the same steps as the plugin does for a wave of its own: see internal/wave.
package waves

import (
	"context"
	"encoding/json"
	"reflect"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"nodefit.io/nodefit/internal/cluster"
	"nodefit.io/nodefit/internal/wave"
)

const (
	stepInterval = time.Second
	// maxRetryDelay is the longest pause after a request that has failed.
	maxRetryDelay = 20 * time.Second
	// keepFor is how long a wave that is over stays in the list.
	keepFor = 7 * 24 * time.Hour
)

// Config is the section "waves" of the config file.
type Config struct {
	Enabled bool `yaml:"enabled"`
}

// SetDefaults switches the job on. It does nothing until someone stores a wave.
func (c *Config) SetDefaults() { c.Enabled = true }

// A reconciler has one worker, so it needs no lock.
type reconciler struct {
	cache client.Reader
	live  *cluster.Client
	// runs has the waves that are not over, by the name of their ConfigMap.
	runs map[string]*run
}

// Setup adds the job to a manager, unless it is switched off.
func Setup(mgr manager.Manager, live *cluster.Client, config Config) error {
	if !config.Enabled {
		return nil
	}
	r := &reconciler{cache: mgr.GetCache(), live: live, runs: map[string]*run{}}
	r.countWaves() // so that a cluster that has had no wave shows 0, and not no data
	return builder.ControllerManagedBy(mgr).Named("waves").For(&corev1.ConfigMap{}).
		WithOptions(controller.Options{RateLimiter: workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](stepInterval, maxRetryDelay)}).
		Complete(r)
}

// Reconcile takes one wave one step further.
func (r *reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	defer r.countWaves()
	var configMap corev1.ConfigMap
	if err := r.cache.Get(ctx, request.NamespacedName, &configMap); err != nil {
		delete(r.runs, request.Name)
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	d, err := wave.Decode(&configMap)
	if err != nil {
		delete(r.runs, request.Name)
		return reconcile.Result{}, reconcile.TerminalError(err)
	}
	if d.Status.State.IsOver() {
		delete(r.runs, request.Name)
		return r.expire(ctx, &configMap, d.Status.Ended)
	}
	current := r.runs[request.Name]
	if current == nil || !current.isFor(d) {
		if current, err = load(ctx, r.live, request.Namespace, d); err != nil {
			return reconcile.Result{}, err
		}
		r.runs[request.Name] = current
	}
	status := current.step(ctx, d)
	if ctx.Err() != nil {
		return reconcile.Result{}, nil
	}
	if !reflect.DeepEqual(status, d.Status) {
		if err := r.writeStatus(ctx, &configMap, status); err != nil {
			return reconcile.Result{}, err
		}
	}
	if status.State != wave.Running && len(status.UnderWay) == 0 {
		return reconcile.Result{}, nil // only an order can move it, and that will wake us
	}
	return reconcile.Result{RequeueAfter: stepInterval}, nil
}

func (r *reconciler) writeStatus(ctx context.Context, configMap *corev1.ConfigMap, status wave.Status) error {
	text, err := json.Marshal(status)
	if err != nil {
		return err
	}
	configMap.Data[wave.StatusKey] = string(text)
	_, err = r.live.CoreV1().ConfigMaps(configMap.Namespace).Update(ctx, configMap, metav1.UpdateOptions{})
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		return nil // the change is on its way to the cache, and will wake us
	}
	return err
}

func (r *reconciler) expire(ctx context.Context, configMap *corev1.ConfigMap, ended time.Time) (reconcile.Result, error) {
	if wait := time.Until(ended.Add(keepFor)); wait > 0 {
		return reconcile.Result{RequeueAfter: wait}, nil
	}
	unchanged := metav1.NewRVDeletionPrecondition(configMap.ResourceVersion)
	return reconcile.Result{}, client.IgnoreNotFound(r.live.CoreV1().ConfigMaps(configMap.Namespace).Delete(ctx, configMap.Name, *unchanged))
}
