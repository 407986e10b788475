// Package setting has the kinds of value that several sections of the controller's config take.
package setting

import (
	"path/filepath"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// A Selector is a label query for Nodes. The zero value matches every one.
type Selector struct{ query labels.Selector }

// NotControlPlane is the default for whatever disturbs a node.
func NotControlPlane() (s Selector) {
	_ = s.UnmarshalText([]byte("!node-role.kubernetes.io/control-plane,!node-role.kubernetes.io/master")) // a constant
	return s
}

// UnmarshalText reads the syntax of kubectl's -l.
func (s *Selector) UnmarshalText(text []byte) (err error) {
	s.query, err = labels.Parse(string(text))
	return err
}

// Matches needs only the labels that Keys lists.
func (s Selector) Matches(node *corev1.Node) bool {
	return s.query == nil || s.query.Matches(labels.Set(node.Labels))
}

// Keys lists the labels that the query looks at.
func (s Selector) Keys() (keys []string) {
	if s.query != nil {
		requirements, _ := s.query.Requirements()
		for _, r := range requirements {
			keys = append(keys, r.Key())
		}
	}
	return keys
}

// PathFrom starts a path at the config file's folder, unless it is absolute or empty.
func PathFrom(folder, path string) string {
	if path == "" || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(folder, path)
}
