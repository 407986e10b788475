package cluster

import (
	"context"
	"strings"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodefit.io/nodefit/internal/nodeapi"
)

// User returns the name that the API server knows the caller by, or "" if it does not say.
func (c *Client) User(ctx context.Context) string {
	review, err := c.AuthenticationV1().SelfSubjectReviews().Create(ctx, &authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{})
	if err != nil {
		return ""
	}
	return nodeapi.Clean(review.Status.UserInfo.Username)
}

// RequestID returns a unique value for an ack or recheck annotation: the time,
// and the user. The agent acts once on each new value, and then reports it back.
func (c *Client) RequestID(ctx context.Context) string {
	return strings.TrimSpace(time.Now().UTC().Format(time.RFC3339Nano) + " " + c.User(ctx))
}
