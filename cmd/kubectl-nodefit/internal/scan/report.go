package scan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"nodefit.io/nodefit/internal/nodeapi"
)

// A Status sums up a node, or a group of findings, in one word.
type Status string

const (
	Fail          Status = "fail"
	NotScanned    Status = "unscanned"
	Unknown       Status = "unknown"
	Warn          Status = "warn"
	OK            Status = "ok"
	informational Status = "info"
)

// statuses are in order, worst first. As in "kubectl nodefit status", not knowing is worse than a warning.
var statuses = []Status{Fail, NotScanned, Unknown, Warn, informational, OK}

func (s Status) compare(other Status) int {
	return cmp.Compare(slices.Index(statuses, s), slices.Index(statuses, other))
}

// A Report is what a scan found. Its JSON is a public format.
type Report struct {
	Image     string         `json:"image"`
	Namespace string         `json:"namespace"`
	Total     int            `json:"total"`
	Statuses  map[Status]int `json:"statuses"`
	// Groups and Nodes both have the worst first.
	Groups []*Group `json:"groups"`
	Nodes  []Node   `json:"nodes"`
	Notes  []string `json:"notes,omitempty"`
}

// A Node has either check's result, or the reason that it has none.
type Node struct {
	Name      string     `json:"name"`
	Status    Status     `json:"status"`
	Unscanned *Unscanned `json:"unscanned,omitempty"`
	result
}

// A Group is the nodes on which one probe gave one reason, or that were not scanned for one reason.
type Group struct {
	Status Status   `json:"status"`
	Probe  string   `json:"probe,omitempty"`
	Reason string   `json:"reason"`
	Nodes  []string `json:"nodes"`
	// cases are the findings behind it, in order of node.
	cases []nodeFinding
}

type nodeFinding struct {
	node string
	Finding
}

func (s *Scan) report(notes []string) *Report {
	r := &Report{Image: s.Image, Namespace: s.Namespace, Total: len(s.nodes), Statuses: map[Status]int{}, Nodes: s.nodes, Notes: notes}
	for i := range r.Nodes {
		node := &r.Nodes[i]
		node.Status = node.status()
		r.Statuses[node.Status]++
	}
	r.Groups = group(r.Nodes)
	slices.SortStableFunc(r.Nodes, func(a, b Node) int { return a.Status.compare(b.Status) })
	return r
}

func (n Node) status() Status {
	switch {
	case len(n.Probes) == 0:
		return NotScanned
	case n.has(nodeapi.Fail):
		return Fail
	case n.has(nodeapi.Unknown):
		return Unknown
	case n.has(nodeapi.Warn):
		return Warn
	}
	return OK
}

func group(nodes []Node) []*Group {
	type key struct {
		status        Status
		probe, reason string
	}
	groups := map[key]*Group{}
	add := func(status Status, probe, node string, f Finding) {
		k := key{status, probe, f.Reason}
		if groups[k] == nil {
			groups[k] = &Group{Status: status, Probe: probe, Reason: f.Reason}
		}
		g := groups[k]
		if len(g.Nodes) == 0 || g.Nodes[len(g.Nodes)-1] != node {
			g.Nodes = append(g.Nodes, node)
		}
		g.cases = append(g.cases, nodeFinding{node, f})
	}
	for _, node := range nodes {
		if why := node.Unscanned; why != nil {
			add(NotScanned, "", node.Name, Finding{Reason: string(why.Reason), Message: why.Message, Remedy: why.Remedy})
		}
		for _, probe := range node.Probes {
			for i, f := range probe.Findings {
				add(probe.statusOf(i), probe.Name, node.Name, f)
			}
			// Without this, the node would be counted and never named.
			if v := probe.verdict(); len(probe.Findings) == 0 && v != nodeapi.OK && v != nodeapi.Absent {
				add(Status(v), probe.Name, node.Name, Finding{Message: fmt.Sprintf("the probe says %q, and gives no reason", probe.Status)})
			}
		}
	}
	sorted := slices.AppendSeq([]*Group{}, maps.Values(groups))
	slices.SortFunc(sorted, func(a, b *Group) int {
		return cmp.Or(a.Status.compare(b.Status), cmp.Compare(len(b.Nodes), len(a.Nodes)), cmp.Compare(a.Probe, b.Probe), cmp.Compare(a.Reason, b.Reason))
	})
	return sorted
}

// statusOf is the severity of one finding. But the first finding of a probe that is unknown says why it is.
func (p Probe) statusOf(finding int) Status {
	switch severity := p.Findings[finding].Severity; {
	case finding == 0 && p.verdict() == nodeapi.Unknown:
		return Unknown
	case severity == nodeapi.Fail, severity == nodeapi.Warn:
		return Status(severity)
	}
	return informational
}
