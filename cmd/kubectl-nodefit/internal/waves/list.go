package waves

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/screen"
	"nodefit.io/nodefit/internal/cluster"
	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/internal/wave"
)

// A Report lists the detached waves, the oldest first.
type Report struct {
	Waves []Row    `json:"waves"`
	Notes []string `json:"notes,omitempty"`
}

// A Row is one wave.
type Row struct {
	Name    string    `json:"name"`
	Reason  string    `json:"reason"`
	By      string    `json:"by,omitempty"`
	Created time.Time `json:"created"`
	Nodes   int       `json:"nodes"`
	wave.Status
}

// List reads every wave.
func (c *Controller) List(ctx context.Context) (*Report, error) {
	r := &Report{Waves: []Row{}}
	if c.Warning != "" {
		r.Notes = append(r.Notes, c.Warning)
	}
	_, err := cluster.Each(ctx, c.configMaps().List, metav1.ListOptions{LabelSelector: nodeapi.WaveLabel}, func(configMap *corev1.ConfigMap) {
		d, err := wave.Decode(configMap)
		if err != nil {
			r.Notes = append(r.Notes, err.Error()+".")
			return
		}
		row := Row{Name: wave.NameOf(d.Spec.Reason), Reason: d.Spec.Reason, By: d.By, Created: d.Created, Nodes: len(d.Nodes), Status: d.Status}
		if d.Status.Resumes != d.Resumes {
			row.State, row.Message = wave.Pending, ""
		}
		r.Waves = append(r.Waves, row)
	})
	slices.SortStableFunc(r.Waves, func(a, b Row) int { return a.Created.Compare(b.Created) })
	return r, err
}

// Print gives a table, and then what each wave waits for.
func (r *Report) Print(s *screen.Screen, _ bool) {
	rows := [][]string{{"WAVE", "STATE", "DONE", "UNDER WAY", "QUEUED", "AGE", "BY", "REASON"}}
	for _, w := range r.Waves {
		rows = append(rows, []string{
			w.Name, string(w.State), fmt.Sprintf("%d/%d", w.Done, w.Nodes), fmt.Sprint(len(w.UnderWay)), fmt.Sprint(w.Queued),
			screen.Age(w.Created), w.By, w.Reason,
		})
	}
	if len(r.Waves) == 0 {
		s.Line(`There is no detached wave. "kubectl nodefit maintain --detach" starts one.`)
	} else {
		s.Table(rows)
	}
	for _, w := range r.Waves {
		w.printDetails(s)
	}
	for _, note := range r.Notes {
		s.Line("%s", note)
	}
}

func (w Row) printDetails(s *screen.Screen) {
	if w.Message == "" && len(w.UnderWay) == 0 {
		return
	}
	s.Line("")
	s.Line("%s:", w.Name)
	for _, node := range slices.Sorted(maps.Keys(w.UnderWay)) {
		s.Line("  %s: %s", node, w.UnderWay[node])
	}
	if w.Message != "" {
		s.Line("  %s", w.Message)
	}
	if w.State == wave.Halted {
		s.Line(`  Mend it, and run "kubectl nodefit waves resume %s". Add --expect-change if a change is meant.`, w.Name)
	}
}
