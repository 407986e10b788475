// Package cluster talks to the API server for the kubectl plugin and for any
// other program that manages many nodes. It lists objects a page at a time,
// edits a Node without overwriting someone else's change, and polls with a time limit.
package cluster

import (
	"cmp"
	"context"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/pager"
)

const (
	// FieldManager names our writes in a Node's managedFields. Every program that
	// cordons must use this name: a cordon under any other is never lifted.
	FieldManager = "kubectl-nodefit"

	// pageSize keeps a page of Nodes to a few megabytes.
	pageSize       = 250
	defaultTimeout = time.Minute
)

// A Client is a clientset whose every request has a timeout.
type Client struct {
	kubernetes.Interface
	// Watches has no timeout, because a watch must stay open.
	Watches kubernetes.Interface
}

// New returns a Client for a config, which it does not change. It sends no request.
func New(config *rest.Config) (*Client, error) {
	config = rest.CopyConfig(config)
	config.ContentType = runtime.ContentTypeProtobuf
	config.QPS, config.Burst = 100, 200
	watches, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	config.Timeout = cmp.Or(config.Timeout, defaultTimeout)
	requests, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	return &Client{Interface: requests, Watches: watches}, nil
}

// Each calls visit for every item that a List method returns, and returns the
// list's resourceVersion. It holds one page in memory at a time, and an item
// that visit keeps does not keep the rest of its page alive.
func Each[Item any, List runtime.Object](
	ctx context.Context, list func(context.Context, metav1.ListOptions) (List, error), options metav1.ListOptions, visit func(*Item),
) (resourceVersion string, err error) {
	return EachObject(ctx, list, options, func(item runtime.Object) { visit(any(item).(*Item)) })
}

// EachObject is Each for a caller that does not know the items' type.
func EachObject[List runtime.Object](
	ctx context.Context, list func(context.Context, metav1.ListOptions) (List, error), options metav1.ListOptions, visit func(runtime.Object),
) (resourceVersion string, err error) {
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		page, err := list(ctx, options)
		if err == nil {
			resourceVersion, err = meta.NewAccessor().ResourceVersion(page)
		}
		return page, err
	})
	pages.PageSize, pages.PageBufferSize = pageSize, 0
	err = pages.EachListItemWithAlloc(ctx, options, func(item runtime.Object) error {
		visit(item)
		return nil
	})
	if err != nil {
		return "", err
	}
	return resourceVersion, nil
}
