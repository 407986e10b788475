// Package lookup finds the nodes that a user has named on the command line, and
// suggests the right name after a typo.
package lookup

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodefit.io/nodefit/internal/cluster"
)

// NodeNames lists the names alone, which is far cheaper than the Nodes.
func NodeNames(ctx context.Context, c *cluster.Client) (names []string, err error) {
	for next := ""; ; {
		body, err := c.CoreV1().RESTClient().Get().Resource("nodes").Param("limit", "1000").Param("continue", next).
			SetHeader("Accept", "application/json;as=Table;g=meta.k8s.io;v=v1").Param("includeObject", "None").DoRaw(ctx)
		if err != nil {
			return nil, err
		}
		var table metav1.Table
		if err := json.Unmarshal(body, &table); err != nil {
			return nil, fmt.Errorf("list the Nodes' names: %w", err)
		}
		for _, row := range table.Rows {
			if len(row.Cells) > 0 {
				names = append(names, fmt.Sprint(row.Cells[0]))
			}
		}
		if next = table.Continue; next == "" {
			return names, nil
		}
	}
}

// Node reads a Node that the user has named, as "a" or as "node/a".
func Node(ctx context.Context, c *cluster.Client, name string) (*corev1.Node, error) {
	name = strings.TrimPrefix(name, "node/")
	node, err := c.Node(ctx, name)
	if !apierrors.IsNotFound(err) {
		return node, err
	}
	names, _ := NodeNames(ctx, c) // without the names there is just no hint
	if hint, ok := nearest(name, names); ok {
		return nil, fmt.Errorf("there is no node %q; did you mean %q?", name, hint)
	}
	return nil, fmt.Errorf(`there is no node %q; "kubectl get nodes" lists them`, name)
}

// nearest finds the name that a typo, or a host name without its domain, stands for.
func nearest(typed string, names []string) (string, bool) {
	if len(names) == 0 {
		return "", false
	}
	distance := func(name string) int {
		host, _, _ := strings.Cut(name, ".")
		return min(levenshtein.ComputeDistance(typed, name), levenshtein.ComputeDistance(typed, host))
	}
	best := slices.MinFunc(names, func(a, b string) int { return distance(a) - distance(b) })
	return best, distance(best) <= 2
}
