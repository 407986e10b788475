package slim

import (
	"context"

	metainternal "k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	toolscache "k8s.io/client-go/tools/cache"

	"nodefit.io/nodefit/internal/cluster"
)

// listInPages shrinks a list one page at a time. An informer lists only if the API server
// cannot stream. Left to itself, it would hold every full object before it shrank the first.
func listInPages(source toolscache.ListerWatcher, shrink shrinkFunc) toolscache.ListerWatcher {
	server := toolscache.ToListerWatcherWithContext(source)
	return &toolscache.ListWatch{
		WatchFuncWithContext: server.WatchWithContext,
		ListWithContextFunc: func(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
			// The informer's options are left out. They name a resourceVersion, with which the API
			// server may ignore the size of a page. The newest list is always new enough.
			list := &metainternal.List{}
			var err error
			list.ResourceVersion, err = cluster.EachObject(ctx, server.ListWithContext, metav1.ListOptions{}, func(item runtime.Object) {
				list.Items = append(list.Items, shrink(item))
			})
			return list, err
		},
	}
}
