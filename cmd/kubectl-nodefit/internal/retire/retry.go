package retire

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/maintain"
	"nodefit.io/nodefit/internal/apierr"
	"nodefit.io/nodefit/internal/maintenance"
)

// repeat calls a step until it is done. It bears with errors that may pass, for maintenance.APIPatience.
func (r *retirement) repeat(ctx context.Context, step func() (done bool, err error)) error {
	lastAnswer := time.Now()
	return maintain.UntilDone(ctx, func() (bool, error) {
		done, err := step()
		switch {
		case ctx.Err() != nil, time.Since(lastAnswer) > maintenance.APIPatience:
		case apierrors.IsConflict(err):
			return false, nil
		case apierr.IsTransient(err):
			r.sayWaiting(maintenance.Wait{For: maintenance.ForAPIServer}, "the API server")
			return false, nil
		}
		lastAnswer = time.Now()
		return done, err
	})
}

// retry is repeat for a step that does not wait.
func (r *retirement) retry(ctx context.Context, step func() error) error {
	return r.repeat(ctx, func() (bool, error) { return true, step() })
}
