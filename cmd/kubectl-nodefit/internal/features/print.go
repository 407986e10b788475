package features

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/screen"
	"nodefit.io/nodefit/internal/words"
)

const unset = "<unset>"

// Print names a few nodes in each row, or all of them if wide is set.
func (r *Report) Print(s *screen.Screen, wide bool) {
	shapes := [][]string{{"COUNT", "MODEL", "CORES", "MEMORY-GIB", "GPUS", "NVME", "GBPS", "NODES"}}
	for _, shape := range r.Shapes {
		values := func(keys ...string) string {
			for i, key := range keys {
				keys[i] = shape.Features[key]
			}
			return strings.TrimSpace(strings.Join(keys, " "))
		}
		shapes = append(shapes, []string{
			strconv.Itoa(len(shape.Nodes)), values("platform.vendor", "platform.model"), values("cpu.cores", "cpu.vendor"), values("memory.gib"),
			values("gpu.count", "gpu.model"), values("storage.nvme-count"), values("network.gbps"), words.Names(shape.Nodes, wide),
		})
	}
	s.Table(shapes)
	s.Line("")

	drift := [][]string{{"POOL", "MODEL", "DRIFT", "USUAL", "VALUE", "NODES"}}
	for _, d := range r.Drift {
		usual := "<no majority>"
		if d.UsualNodes > 0 {
			usual = fmt.Sprintf("%s (on %d)", cmp.Or(d.Usual, unset), d.UsualNodes)
		}
		drift = append(drift, []string{d.Pool, d.Model, d.Feature, usual, cmp.Or(d.Value, unset), words.Names(d.Nodes, wide)})
	}
	switch {
	case len(r.Drift) > 0 && len(r.Shortfalls) > 0:
		s.Table(drift)
		s.Line("")
		s.Table(r.shortfallRows(wide))
	case len(r.Drift) > 0:
		s.Table(drift)
	case len(r.Shortfalls) > 0:
		s.Table(r.shortfallRows(wide))
	default:
		s.Line("No node differs from the others of its pool and model.")
	}
	if len(r.Undeclared) > 0 {
		s.Line("")
		s.Line("No agent has declared the features of %s.", words.Names(r.Undeclared, wide))
	}
}

func (r *Report) shortfallRows(wide bool) [][]string {
	rows := [][]string{{"POOL", "KIND", "TOO-FEW", "USUAL", "HAS", "NODES"}}
	for _, f := range r.Shortfalls {
		rows = append(rows, []string{
			f.Pool, strings.TrimSpace(cmp.Or(f.InstanceType, f.Model) + " " + f.GPUModel), f.Feature,
			fmt.Sprintf("%d (on %d)", f.Usual, f.UsualNodes), strconv.Itoa(f.Count), words.Names(f.Nodes, wide),
		})
	}
	return rows
}
