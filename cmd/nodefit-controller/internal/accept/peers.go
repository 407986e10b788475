package accept

import (
	"math"
	"slices"
	"strings"

	"nodefit.io/nodefit/internal/acceptance"
	"nodefit.io/nodefit/internal/fleet"
	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/internal/samples"
	"nodefit.io/nodefit/internal/testreport"
)

const (
	// A figure is an outlier only if it is this many spreads below the median.
	outlierSpreads = 4
	// toSpread makes the median deviation equal to the standard deviation, for normal data.
	toSpread = 1.4826
	// aboutAsSlow is the most by which a peer may be faster, and still count as being like a slow node.
	aboutAsSlow = 1.05
)

// A peerGroup has the figures that should be about equal.
type peerGroup struct{ nodeModel, test, figure, partModel string }

func groupOf(result acceptance.Result, test acceptance.Test, f acceptance.Figure) peerGroup {
	return peerGroup{result.Model, test.Name, f.Name, f.Model}
}

// A peerIndex has the fleet's last figures, by group and then by node.
type peerIndex map[peerGroup]map[string]float64

// add leaves out a node that was not idle, and one that has failed unless a person has accepted it.
func (x peerIndex) add(n fleet.Node) {
	result := n.Tests().Result
	if a, _ := n.Acceptance(); result.BesidePods || result.Status() == nodeapi.Fail && a.Waived != result.ID() {
		return
	}
	for _, test := range result.Tests {
		for _, f := range test.Figures {
			group := groupOf(result, test, f)
			if x[group] == nil {
				x[group] = map[string]float64{}
			}
			x[group][n.Name] = f.Value
		}
	}
}

func (x peerIndex) others(group peerGroup, node string) (values []float64) {
	for name, value := range x[group] {
		if name != node {
			values = append(values, value)
		}
	}
	return values
}

// modelOf is equal for the nodes that are built alike.
func (c PeersConfig) modelOf(n fleet.Node) string {
	words := []string{n.Parts().Machine().Model}
	for _, key := range c.Labels {
		words = append(words, n.Labels[key])
	}
	return strings.TrimSpace(strings.Join(words, " "))
}

// compare judges those of a test's figures that have not been judged yet, and that have enough
// peers. It reports whether any was slow. Unless confirmed is set, a slow one only warns.
func (c PeersConfig) compare(x peerIndex, node string, result acceptance.Result, test *acceptance.Test, confirmed bool) (anySlow bool) {
	for i, f := range test.Figures {
		if f.Peers > 0 || result.BesidePods {
			continue
		}
		peers := x.others(groupOf(result, *test, f), node)
		if len(peers) < c.Min {
			continue
		}
		middle, severity := c.judge(f.Value, peers)
		test.Figures[i].Peers, test.Figures[i].Median = len(peers), middle
		if severity == testreport.Info {
			continue
		}
		finding := acceptance.SlowAmongPeers.On(f.Subject, "%s is %s %s, which is %.0f%% of the median of %d like nodes, %s %s",
			f.Name, acceptance.Number(f.Value), f.Unit, 100*f.Value/middle, len(peers), acceptance.Number(middle), f.Unit).About(f.Part)
		if severity == testreport.Warn || f.WarnOnly || !confirmed {
			finding.Severity = testreport.Warn
		}
		addFindings(test, finding)
		anySlow = true
	}
	return anySlow
}

// judge gives the severity Info to a value that is not slow.
func (c PeersConfig) judge(value float64, peers []float64) (middle float64, severity testreport.Severity) {
	middle = samples.Median(peers)
	deviations, alike := make([]float64, len(peers)), 0
	for i, peer := range peers {
		deviations[i] = math.Abs(peer - middle)
		if peer <= value*aboutAsSlow {
			alike++
		}
	}
	switch {
	case value >= c.WarnBelow.of(middle), middle-value <= outlierSpreads*toSpread*samples.Median(deviations):
		return middle, testreport.Info
	// Many nodes that are as slow are more likely to be built that way than to have one fault.
	case value >= c.FailBelow.of(middle), alike >= c.Min:
		return middle, testreport.Warn
	}
	return middle, testreport.Fail
}

// awaitsPeers reports whether a result that has passed has a figure with too few peers.
func awaitsPeers(result acceptance.Result) bool {
	return !result.BesidePods && slices.ContainsFunc(result.Tests, func(t acceptance.Test) bool {
		return t.Passed() && slices.ContainsFunc(t.Figures, func(f acceptance.Figure) bool { return f.Peers == 0 })
	})
}
