package status

import (
	"cmp"
	"context"
	"maps"
	"reflect"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/screen"
	"nodefit.io/nodefit/internal/cluster"
	"nodefit.io/nodefit/internal/fleet"
	"nodefit.io/nodefit/internal/nodeapi"
)

// deleted is the state that is shown for a Node that no longer exists.
const deleted fleet.State = "deleted"

// A Change is a node's new row.
type Change struct {
	At time.Time `json:"at"`
	Row
}

// Print prints one line.
func (c Change) Print(s *screen.Screen, wide bool) {
	node, state, gates, scheduling, why := c.cells(wide)
	line := []string{c.At.Format(time.RFC3339), node, state, gates, scheduling, why}
	if c.bypassesAnnotation() && !wide {
		line = append(line, "the state annotation is stale, missing or unreadable")
	}
	if c.NewerRuleset != nil {
		line = append(line, c.newerRulesetCell())
	}
	s.VerdictTable([][]string{line}, 2)
}

type watcher struct {
	client  *cluster.Client
	options Options
	show    func(screen.Report) error
	agents  *fleet.Agents
	nodes   map[string]fleet.Node
	// shown has each node's last row. It is nil until the first Report has been shown.
	shown map[string]Row
}

// Watch shows a Report, and then a Change whenever a node's row changes, until ctx ends.
func Watch(ctx context.Context, c *cluster.Client, options Options, show func(screen.Report) error) error {
	w := &watcher{client: c, options: options, show: show}
	for {
		// The API server ends every watch sooner or later.
		version, err := w.list(ctx)
		if err == nil {
			err = w.follow(ctx, version)
		}
		if ctx.Err() != nil {
			return nil
		} else if err != nil {
			return err
		}
	}
}

func (w *watcher) list(ctx context.Context) (version string, err error) {
	b, err := newReportBuilder(ctx, w.client, w.options)
	if err != nil {
		return "", err
	}
	w.agents, w.nodes = b.agents, map[string]fleet.Node{}
	version, err = w.client.EachNode(ctx, w.options.Selector, func(node *corev1.Node) { b.add(w.remember(node)) })
	if err != nil || w.shown != nil {
		return version, err
	}
	report, err := b.finish(ctx, w.client)
	if err != nil {
		return "", err
	}
	w.shown = w.rows(b.now)
	return version, w.show(report)
}

// remember stores a Node, without the large fields that a Row does not need.
func (w *watcher) remember(node *corev1.Node) fleet.Node {
	n := fleet.Read(node)
	n.ManagedFields, n.Status.Images = nil, nil
	delete(n.Annotations, nodeapi.StateAnnotation)
	if n.Summary != nil {
		n.Summary.Owns.Labels = nil
		for i := range n.Summary.Probes {
			n.Summary.Probes[i].Features = nil
		}
	}
	w.nodes[n.Name] = n
	return n
}

// follow shows changes until ctx or one of the watches ends, and then returns nil.
func (w *watcher) follow(ctx context.Context, version string) error {
	api := w.client.Watches.CoreV1()
	nodes, err := api.Nodes().Watch(ctx, metav1.ListOptions{LabelSelector: w.options.Selector, ResourceVersion: version})
	if err != nil {
		return err
	}
	defer nodes.Stop()
	var podEvents <-chan watch.Event
	if !w.agents.Forbidden {
		pods, err := api.Pods("").Watch(ctx, metav1.ListOptions{LabelSelector: fleet.AgentSelector, ResourceVersion: w.agents.ResourceVersion})
		if err != nil {
			return err
		}
		defer pods.Stop()
		podEvents = pods.ResultChan()
	}
	// Rows are drawn on a tick, since an agent that falls silent causes no event.
	tick := time.NewTicker(time.Second)
	defer tick.Stop()
	for live := true; ; {
		select {
		case <-ctx.Done():
			return nil
		case event := <-nodes.ResultChan():
			live = w.apply(event)
		case event := <-podEvents:
			live = w.apply(event)
		case now := <-tick.C:
			if err := w.showChanges(now); err != nil {
				return err
			}
		}
		if !live {
			return w.showChanges(<-tick.C)
		}
	}
}

// apply records an event. It returns false if the event means that the watch has ended.
func (w *watcher) apply(event watch.Event) bool {
	switch object := event.Object.(type) {
	case *corev1.Node:
		w.remember(object)
		if event.Type == watch.Deleted {
			delete(w.nodes, object.Name)
		}
	case *corev1.Pod:
		w.agents.Add(object)
		if event.Type == watch.Deleted {
			w.agents.Remove(object)
		}
	default:
		return false
	}
	return true
}

func (w *watcher) rows(now time.Time) map[string]Row {
	rows := make(map[string]Row, len(w.nodes))
	for name, n := range w.nodes {
		rows[name] = newRow(n, w.agents.Problem(n, now))
	}
	return rows
}

func (w *watcher) showChanges(now time.Time) error {
	rows := w.rows(now)
	changed := map[string]Row{}
	for name, row := range rows {
		before, known := w.shown[name]
		relevant := w.options.All || row.needsAttention() || known && before.needsAttention()
		if relevant && !reflect.DeepEqual(before, row) {
			changed[name] = row
		}
	}
	for name := range w.shown {
		if _, ok := rows[name]; !ok {
			changed[name] = Row{Name: name, State: deleted}
		}
	}
	w.shown = rows
	for _, row := range slices.SortedFunc(maps.Values(changed), func(a, b Row) int { return cmp.Compare(a.Name, b.Name) }) {
		if err := w.show(Change{At: now.UTC().Truncate(time.Second), Row: row}); err != nil {
			return err
		}
	}
	return nil
}
