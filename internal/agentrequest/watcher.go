package agentrequest

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"nodefit.io/nodefit/internal/apierr"
	"nodefit.io/nodefit/internal/cluster"
	"nodefit.io/nodefit/internal/fleet"
	"nodefit.io/nodefit/internal/nodeapi"
)

var errNodeDeleted = errors.New("the Node has been deleted")

// A Watcher waits for many agents at once, with one watch and one time limit.
//
// It watches every Node, not only those that a label query chose, because an
// answer can change the very label that was asked for, such as a gate's.
type Watcher struct {
	client  *cluster.Client
	targets map[string]*Target
	// resourceVersion is how far the targets are up to date. It is empty if the Nodes must be listed again.
	resourceVersion string
	deleted         map[string]bool
}

// NewWatcher takes targets that were read from a list of Nodes, and that list's resourceVersion.
// It watches from there, so it also sees the answers that come before Await is called.
func NewWatcher(c *cluster.Client, targets []*Target, resourceVersion string) *Watcher {
	w := &Watcher{client: c, targets: map[string]*Target{}, resourceVersion: resourceVersion, deleted: map[string]bool{}}
	for _, t := range targets {
		w.targets[t.Node] = t
	}
	return w
}

// Await waits until done has accepted the probe of each of some targets.
// Those that it has not accepted after limit fail with cluster.ErrTimeout.
func (w *Watcher) Await(ctx context.Context, targets []*Target, limit time.Duration, done func(nodeapi.Probe) bool) Failures {
	failures := Failures{}
	waiting := map[string]bool{}
	// check is called whenever a target may have changed.
	check := func(name string) (finished bool) {
		switch {
		case !waiting[name]:
		case done(w.targets[name].Probe):
			delete(waiting, name)
		case w.deleted[name]:
			delete(waiting, name)
			failures[name] = errNodeDeleted
		}
		return len(waiting) == 0
	}
	for _, t := range targets {
		waiting[t.Node] = true
		check(t.Node)
	}

	watchCtx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	// broken is why the last round failed. Without it, a cluster out of reach would look like silent agents.
	var broken error
	// A round lasts as long as its watch, so a second one is needed only if that breaks.
	err := cluster.Poll(ctx, limit, func(ctx context.Context) (bool, error) {
		var err error
		if len(waiting) > 0 && w.resourceVersion == "" {
			err = w.list(ctx, check)
		}
		if len(waiting) > 0 && err == nil {
			err = w.watch(watchCtx, check)
		}
		switch {
		case err == nil:
			broken = nil
		case watchCtx.Err() != nil: // the time is up, as Poll is about to say
		case apierrors.IsResourceExpired(err), apierrors.IsGone(err):
			w.resourceVersion = ""
		case apierr.IsTransient(err):
			broken = err
		default:
			return false, err
		}
		return len(waiting) == 0, nil
	})
	if errors.Is(err, cluster.ErrTimeout) && broken != nil {
		err = broken
	}
	for name := range waiting {
		failures[name] = fmt.Errorf("wait for the agent on %s: %w", name, err)
	}
	return failures
}

// list reads every target again.
func (w *Watcher) list(ctx context.Context, check func(name string) (finished bool)) (err error) {
	missing := maps.Clone(w.targets)
	w.resourceVersion, err = w.client.EachNode(ctx, "", func(node *corev1.Node) {
		delete(missing, node.Name)
		w.update(node)
		check(node.Name)
	})
	if err != nil {
		return err
	}
	for name := range missing {
		w.deleted[name] = true
		check(name)
	}
	return nil
}

// watch follows the Nodes until check says that it has finished, or the watch ends.
func (w *Watcher) watch(ctx context.Context, check func(name string) (finished bool)) error {
	events, err := w.client.Watches.CoreV1().Nodes().Watch(ctx, metav1.ListOptions{ResourceVersion: w.resourceVersion})
	if err != nil {
		return err
	}
	defer events.Stop()
	for event := range events.ResultChan() {
		node, ok := event.Object.(*corev1.Node)
		if !ok {
			return apierrors.FromObject(event.Object)
		}
		w.resourceVersion = node.ResourceVersion
		w.deleted[node.Name] = event.Type == watch.Deleted
		w.update(node)
		if check(node.Name) {
			break
		}
	}
	return nil
}

func (w *Watcher) update(node *corev1.Node) {
	if t := w.targets[node.Name]; t != nil {
		t.update(fleet.Read(node))
	}
}
