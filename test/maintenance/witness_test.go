package maintenance

import (
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/test/lab"
)

const bookmarkNode = "bookmark"

// A witness sees every version of every Node, however brief. It fails the test if an unfit one is uncordoned.
type witness struct {
	site *site

	mu sync.Mutex
	// moments has the nodes that were cordoned together, at each change.
	moments  [][]string
	bookmark string
}

func newWitness(t *testing.T, s *site) *witness {
	changes, err := s.Client.CoreV1().Nodes().Watch(t.Context(), metav1.ListOptions{})
	require.NoError(t, err)
	require.NoError(t, s.AddNode(t.Context(), lab.Node(bookmarkNode, nil, corev1.Taint{Key: bookmarkNode, Effect: corev1.TaintEffectNoSchedule})))
	w := &witness{site: s}
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	running.Go(func() {
		cordoned := map[string]bool{}
		for change := range changes.ResultChan() {
			if node, ok := change.Object.(*corev1.Node); ok {
				w.see(t, cordoned, node)
			}
		}
	})
	return w
}

func (w *witness) see(t *testing.T, cordoned map[string]bool, node *corev1.Node) {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case node.Name == bookmarkNode:
		w.bookmark = node.Annotations[bookmarkNode]
	case node.Spec.Unschedulable && !cordoned[node.Name]:
		cordoned[node.Name] = true
		w.moments = append(w.moments, slices.Sorted(maps.Keys(cordoned)))
	case !node.Spec.Unschedulable && cordoned[node.Name]:
		delete(cordoned, node.Name)
		assert.Equal(t, corev1.ConditionTrue, lab.Condition(node, nodeapi.ReadyCondition).Status, "%s was released unfit", node.Name)
	}
}

// cordoned returns the nodes with a prefix that have ever been cordoned, and the most that were at one time.
func (w *witness) cordoned(t *testing.T, prefix string) (ever []string, most int) {
	t.Helper()
	w.catchUp(t)
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, moment := range w.moments {
		nodes := slices.DeleteFunc(slices.Clone(moment), func(name string) bool { return !strings.HasPrefix(name, prefix) })
		ever, most = append(ever, nodes...), max(most, len(nodes))
	}
	slices.Sort(ever)
	return slices.Compact(ever), most
}

// catchUp waits until the witness has seen every change so far.
func (w *witness) catchUp(t *testing.T) {
	mark := rand.Text()
	require.NoError(t, w.site.UpdateNode(t.Context(), bookmarkNode, func(node *corev1.Node) {
		metav1.SetMetaDataAnnotation(&node.ObjectMeta, bookmarkNode, node.Annotations[bookmarkNode]+mark)
	}))
	require.NoError(t, lab.Await(t.Context(), func(context.Context) error {
		w.mu.Lock()
		defer w.mu.Unlock()
		if !strings.Contains(w.bookmark, mark) {
			return errors.New("the witness has fallen behind")
		}
		return nil
	}))
}
