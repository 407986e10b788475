package cluster

import (
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

// ErrTimeout means that Poll's limit has passed. A cancelled context gives its own error instead.
var ErrTimeout = errors.New("timed out")

// Poll calls check now and then every second, until it is done or fails.
func Poll(ctx context.Context, limit time.Duration, check func(context.Context) (done bool, err error)) error {
	// A check runs under the caller's context, so that the last one is not cut short.
	err := wait.PollUntilContextTimeout(ctx, time.Second, limit, true, func(context.Context) (bool, error) { return check(ctx) })
	if ctx.Err() == nil && err == context.DeadlineExceeded { //nolint:errorlint // a wrapped one is the timeout of a request, not of the poll
		return ErrTimeout
	}
	return err
}
