package reporter

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"nodefit.io/nodefit/internal/apierr"
)

type object interface {
	runtime.Object
	metav1.Object
}

// A watchCache holds the objects that one watch selects. To save memory it does
// not keep an object (O), only the value (V) that extract makes of it.
type watchCache[O object, V any] struct {
	client   rest.Interface
	resource string
	selector fields.Selector
	example  O
	extract  func(O) V

	// mayBeRefused is set for a resource that some clusters lack, or do not let the agent read.
	mayBeRefused bool

	started sync.Once
	// answered is closed when the first list has arrived or a request has failed.
	answered chan struct{}

	mu    sync.Mutex
	items map[string]cacheItem[V]
	// loaded is set once a full list has arrived.
	loaded bool
	// err is the error of the latest request, or nil.
	err            error
	listeners      map[*func()]struct{}
	answeredClosed bool
}

type cacheItem[V any] struct {
	value   V
	version string
}

func newWatchCache[O object, V any](client rest.Interface, resource, field, value string, example O, extract func(O) V) *watchCache[O, V] {
	return &watchCache[O, V]{
		client:    client,
		resource:  resource,
		selector:  fields.OneTermEqualSelector(field, value),
		example:   example,
		extract:   extract,
		answered:  make(chan struct{}),
		items:     map[string]cacheItem[V]{},
		listeners: map[*func()]struct{}{},
	}
}

// refusedPause is how long the watch of an optional resource waits after a refusal.
const refusedPause = 5 * time.Minute

func (c *watchCache[O, V]) optional() *watchCache[O, V] {
	c.mayBeRefused = true
	return c
}

// run watches until ctx ends. The reflector lists again after an expired watch.
func (c *watchCache[O, V]) run(ctx context.Context) {
	source := cache.NewListWatchFromClient(c.client, c.resource, metav1.NamespaceAll, c.selector)
	recordingErrors := &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			request, cancel := context.WithTimeout(ctx, requestTimeout)
			defer cancel()
			list, err := source.ListWithContext(request, options)
			if err != nil {
				c.setError(err)
			}
			if c.mayBeRefused && (apierrors.IsNotFound(err) || apierrors.IsForbidden(err)) {
				select {
				case <-time.After(withJitter(refusedPause)):
				case <-ctx.Done():
				}
			}
			return list, err
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			w, err := source.WatchWithContext(ctx, options)
			// An older server refuses a streaming list, and the reflector then asks for a plain one.
			if err == nil || options.SendInitialEvents == nil || !apierr.IsDenied(err) {
				c.setError(err)
			}
			return w, err
		},
	}
	cache.NewReflectorWithOptions(recordingErrors, c.example, c, cache.ReflectorOptions{
		Name:            c.resource,
		MinWatchTimeout: 30 * time.Minute,
		Backoff:         &wait.Backoff{Duration: 500 * time.Millisecond, Factor: 2, Jitter: 1, Steps: 8, Cap: 15 * time.Second},
	}).RunWithContext(ctx)
}

// setError records the outcome of the latest request; nil means that it worked.
func (c *watchCache[O, V]) setError(err error) {
	c.update(func() bool {
		changed := (err == nil) != (c.err == nil)
		c.err = nil
		if err != nil {
			c.err = fmt.Errorf("watch %s: %w", c.resource, err)
		}
		return changed
	})
}

// update makes a change under the lock, and wakes the listeners if it reports one.
func (c *watchCache[O, V]) update(change func() bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	changed := change()
	if !c.answeredClosed && (c.loaded || c.err != nil) {
		c.answeredClosed = true
		close(c.answered)
	}
	if changed {
		for wake := range c.listeners {
			(*wake)()
		}
	}
}

// listen calls wake, which must not block, after every change until stop is called.
func (c *watchCache[O, V]) listen(wake func()) (stop func()) {
	c.update(func() bool { c.listeners[&wake] = struct{}{}; return false })
	return func() { c.update(func() bool { delete(c.listeners, &wake); return false }) }
}

// snapshot returns the values in the order of their names, and the watch's error
// if it has one. Values that were loaded stay available while the watch fails.
func (c *watchCache[O, V]) snapshot() (values []V, loaded bool, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, key := range slices.Sorted(maps.Keys(c.items)) {
		values = append(values, c.items[key].value)
	}
	return values, c.loaded, c.err
}

func cacheKey(o metav1.Object) string { return o.GetNamespace() + "/" + o.GetName() }

// storeResponse caches an object that a request of ours returned.
func (c *watchCache[O, V]) storeResponse(o O) { c.store(o, false) }

// store caches an object unless a newer version is cached, because the response
// to our own write often arrives before older events from the watch. Only the
// watch may add a new object: a response can also arrive after the watch has
// reported the object's deletion.
func (c *watchCache[O, V]) store(o O, fromWatch bool) {
	c.update(func() bool {
		old, known := c.items[cacheKey(o)]
		if !known && !fromWatch {
			return false
		}
		if order, err := resourceversion.CompareResourceVersion(o.GetResourceVersion(), old.version); known && err == nil && order <= 0 {
			return false
		}
		next := cacheItem[V]{c.extract(o), o.GetResourceVersion()}
		c.items[cacheKey(o)] = next
		return !known || !reflect.DeepEqual(old.value, next.value)
	})
}

// The methods below implement cache.ReflectorStore.

func (c *watchCache[O, V]) Add(o any) error { return c.Update(o) }

func (c *watchCache[O, V]) Update(o any) error {
	c.store(o.(O), true)
	return nil
}

func (c *watchCache[O, V]) Delete(o any) error {
	c.update(func() bool { delete(c.items, cacheKey(o.(O))); return true })
	return nil
}

func (c *watchCache[O, V]) Replace(list []any, _ string) error {
	c.update(func() bool {
		clear(c.items)
		for _, item := range list {
			o := item.(O)
			c.items[cacheKey(o)] = cacheItem[V]{c.extract(o), o.GetResourceVersion()}
		}
		c.loaded, c.err = true, nil
		return true
	})
	return nil
}

func (c *watchCache[O, V]) Resync() error { return nil }
