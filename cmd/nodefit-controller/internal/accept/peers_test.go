package accept

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodefit.io/nodefit/internal/acceptance"
	"nodefit.io/nodefit/internal/fleet"
	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/internal/testreport"
	"nodefit.io/nodefit/internal/yamlconf"
)

var defaults = yamlconf.Defaults[Config]()

func TestWhatIsSlowAmongPeers(t *testing.T) {
	tight := []float64{48, 49, 50, 51, 52}
	for name, c := range map[string]struct {
		value float64
		peers []float64
		want  testreport.Severity
	}{
		"a link at half its width":                {25, tight, testreport.Fail},
		"a fifth slower":                          {40, tight, testreport.Warn},
		"a little slower than identical peers":    {46, []float64{50, 50, 50, 50, 50}, testreport.Info},
		"faster":                                  {500, tight, testreport.Info},
		"slow, where the peers differ as much":    {25, []float64{28, 40, 50, 60, 70}, testreport.Info},
		"one slow peer does not hide it":          {25, append(slices.Clone(tight), 24), testreport.Fail},
		"one very fast peer does not condemn it":  {48, append(slices.Clone(tight), 5000), testreport.Info},
		"as slow as five others, of a large many": {25, slices.Concat(slices.Repeat(tight, 10), []float64{24, 25, 25, 26, 26}), testreport.Warn},
	} {
		_, severity := defaults.Peers.judge(c.value, c.peers)
		assert.Equal(t, c.want, severity, name)
	}
}

// Healthy machines differ by a few percent, and shared cloud machines by much more.
func TestNoiseFailsNoNodeTwiceAndAHalvedSpeedIsCaught(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 5000 {
		noise := 0.08 * random.Float64()
		draw := func() float64 { return 100 * (1 + noise*random.NormFloat64()) }
		peers := make([]float64, 5+random.IntN(100))
		for i := range peers {
			peers[i] = draw()
		}
		_, first := defaults.Peers.judge(draw(), peers)
		_, second := defaults.Peers.judge(draw(), peers)
		require.False(t, first != testreport.Info && second == testreport.Fail, "%v", peers)
		if _, halved := defaults.Peers.judge(draw()/2, peers); noise < 0.03 {
			require.Equal(t, testreport.Fail, halved, "%v", peers)
		}
	}
}

func resultWith(value float64) acceptance.Result {
	return acceptance.Result{Finished: time.Unix(1e9, 0), Model: "R760", Tests: []acceptance.Test{{
		Name: "burn", Status: nodeapi.OK,
		Figures: []acceptance.Figure{{Figure: testreport.Figure{Name: "host-copy", Subject: "0000:4a:00.0", Model: "H100", Value: value, Unit: "GB/s"}}},
	}}}
}

func TestOnlyLikeNodesThatWereIdleAndSoundArePeers(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*acceptance.Result)
		waived bool
		isPeer bool
	}{
		"a like node":           {change: func(*acceptance.Result) {}, isPeer: true},
		"another machine":       {change: func(r *acceptance.Result) { r.Model = "R660" }},
		"another part":          {change: func(r *acceptance.Result) { r.Tests[0].Figures[0].Model = "A100" }},
		"another test":          {change: func(r *acceptance.Result) { r.Tests[0].Name = "quick" }},
		"one that had pods":     {change: func(r *acceptance.Result) { r.BesidePods = true }},
		"one that failed":       {change: func(r *acceptance.Result) { r.Tests[0].Status = nodeapi.Fail }},
		"one that was taken so": {change: func(r *acceptance.Result) { r.Tests[0].Status = nodeapi.Fail }, waived: true, isPeer: true},
	} {
		index := peerIndex{}
		for i := range 5 {
			result := resultWith(50)
			c.change(&result)
			n := fleet.Read(&corev1.Node{ObjectMeta: metav1.ObjectMeta{
				Name: fmt.Sprint("n", i), Annotations: map[string]string{nodeapi.AcceptanceAnnotation: acceptance.Record{Result: result}.Encode()},
			}})
			if c.waived {
				n.Summary = &nodeapi.Summary{Acceptance: &nodeapi.Acceptance{Waived: result.ID()}}
			}
			index.add(n)
		}
		slow := resultWith(12.5)
		assert.Equal(t, c.isPeer, defaults.Peers.compare(index, "slow", slow, &slow.Tests[0], true), name)
		if c.isPeer {
			assert.Equal(t, "burn: 0000:4a:00.0: host-copy is 12.5 GB/s, which is 25% of the median of 5 like nodes, 50.0 GB/s", slow.Describe())
			assert.Equal(t, nodeapi.Fail, slow.Status())

			unproven := resultWith(12.5)
			unproven.Tests[0].Figures[0].WarnOnly = true
			defaults.Peers.compare(index, "slow", unproven, &unproven.Tests[0], true)
			assert.Equal(t, nodeapi.Warn, unproven.Status())

			own := resultWith(12.5)
			assert.False(t, defaults.Peers.compare(index, "n0", own, &own.Tests[0], true), "a node's own last figure is no peer")
		}
	}
}
