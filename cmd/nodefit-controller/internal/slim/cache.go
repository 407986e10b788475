// Package slim keeps the controller's cache small. A Node is some 18 kB, and the
// cache holds only the few fields that the controller decides from.
//
// So a cached Node or pod must never be written back. Decide from the cache,
// then read the live object and write with its resourceVersion, as
// cluster.Client.EditNode does.
package slim

import (
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"nodefit.io/nodefit/internal/fleet"
	"nodefit.io/nodefit/internal/nodeapi"
)

// CacheOptions describes a cache of all Nodes, the agents' pods in any namespace, and
// other objects in one namespace. Nodes keep nodeLabels, and the labels that name a pool.
func CacheOptions(namespace string, nodeLabels []string) cache.Options {
	shrink := shrinker(nodeLabels)
	return cache.Options{
		DefaultNamespaces: map[string]cache.Config{namespace: {}},
		ByObject: map[client.Object]cache.ByObject{
			&corev1.Pod{}:           {Label: selector(fleet.AgentSelector), Namespaces: map[string]cache.Config{cache.AllNamespaces: {}}},
			&coordinationv1.Lease{}: {Label: selector(nodeapi.SlotNodeLabel)},
			&corev1.ConfigMap{}:     {Label: selector(nodeapi.WaveLabel)},
		},
		DefaultTransform: func(object any) (any, error) {
			if object, ok := object.(runtime.Object); ok {
				return shrink(object), nil
			}
			return object, nil
		},
		NewInformer: func(source toolscache.ListerWatcher, kind runtime.Object, resync time.Duration, indexers toolscache.Indexers) toolscache.SharedIndexInformer {
			return toolscache.NewSharedIndexInformer(listInPages(source, shrink), kind, resync, indexers)
		},
	}
}

// A shrinkFunc returns the part of an object that the cache keeps. It may be given its own result.
type shrinkFunc func(runtime.Object) runtime.Object

func shrinker(nodeLabels []string) shrinkFunc {
	return func(object runtime.Object) runtime.Object {
		switch object := object.(type) {
		case *corev1.Node:
			return Node(object, nodeLabels)
		case *corev1.Pod:
			return Pod(object)
		case metav1.Object:
			object.SetManagedFields(nil)
		}
		return object
	}
}

// selector parses a constant.
func selector(text string) labels.Selector {
	parsed, err := labels.Parse(text)
	if err != nil {
		panic(err)
	}
	return parsed
}
