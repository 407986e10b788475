package cluster

import (
	"context"
	"fmt"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// DeleteLease deletes this very Lease. It returns false and no error if that has gone, even if another has its name by now.
func (c *Client) DeleteLease(ctx context.Context, lease *coordinationv1.Lease) (deleted bool, err error) {
	err = c.CoordinationV1().Leases(lease.Namespace).Delete(ctx, lease.Name, *metav1.NewPreconditionDeleteOptions(string(lease.UID)))
	if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) {
		return false, fmt.Errorf("delete Lease %s/%s: %w", lease.Namespace, lease.Name, err)
	}
	return err == nil, nil
}
