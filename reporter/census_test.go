package reporter

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestCountingNodesFromOnePage(t *testing.T) {
	for name, c := range map[string]struct {
		meta    metav1.ListMeta
		want    int
		wantErr bool
	}{
		"the only page":            {want: 1},
		"more pages":               {meta: metav1.ListMeta{Continue: "x", RemainingItemCount: new(int64(99))}, want: 100},
		"more pages, but no count": {meta: metav1.ListMeta{Continue: "x"}, wantErr: true},
	} {
		t.Run(name, func(t *testing.T) {
			got, err := totalNodes(&corev1.NodeList{ListMeta: c.meta, Items: make([]corev1.Node, 1)})
			assert.Equal(t, c.want, got)
			assert.Equal(t, c.wantErr, err != nil)
		})
	}
}

func TestReadingATable(t *testing.T) {
	rows, err := parseTable([]byte(`{"columnDefinitions":[{"name":"Pods"},{"name":"Status"},{"name":"Name"}],"rows":[{"cells":[7,"Ready","a"]}]}`), "Status")
	require.NoError(t, err)
	assert.Equal(t, []tableRow{{name: "a", cell: "Ready"}}, rows)

	// Neither may be taken for an empty pool, or for a set whose slots are all free.
	for _, body := range []string{`{"kind":"NodeList","items":[{}]}`, `{"columnDefinitions":[{"name":"Name"}],"rows":[{"cells":["a"]}]}`} {
		_, err := parseTable([]byte(body), "Status")
		assert.Error(t, err, body)
	}
}
