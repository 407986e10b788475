package reporter

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestWatchCacheKeepsTheNewestVersion(t *testing.T) {
	m := newWatchCache(nil, "nodes", "metadata.name", "a", &corev1.Node{}, (*corev1.Node).GetResourceVersion)
	at := func(version string) *corev1.Node {
		return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "a", ResourceVersion: version}}
	}
	held := func() []string {
		versions, _, _ := m.snapshot()
		return versions
	}

	require.NoError(t, m.Add(at("8")))
	m.storeResponse(at("10"))
	require.NoError(t, m.Update(at("9")))
	assert.Equal(t, []string{"10"}, held(), "a response arrives before an older watch event")

	require.NoError(t, m.Replace([]any{at("3")}, "3"))
	assert.Equal(t, []string{"3"}, held(), "etcd is restored from a backup")

	require.NoError(t, m.Delete(at("5")))
	m.storeResponse(at("4"))
	assert.Empty(t, held(), "a response arrives after the deletion")
}
