package probes_test

import (
	"context"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/probetest"
)

type checkFunc func(probes.Request, *probes.Result)

func (f checkFunc) Check(_ context.Context, req probes.Request) (res probes.Result, _ error) {
	f(req, &res)
	return res, nil
}

func store[T any](node *probetest.Node, m probes.Memory[T], value T) probetest.Outcome {
	return node.Check(checkFunc(func(_ probes.Request, res *probes.Result) { m.Store(res, value) }))
}

func recall[T any](node *probetest.Node, m probes.Memory[T]) (value T) {
	node.Check(checkFunc(func(req probes.Request, _ *probes.Result) { value = m.Recall(req) }))
	return value
}

func TestAMemoryLastsForItsLifetime(t *testing.T) {
	for name, tt := range map[string]struct {
		happens   func(*probetest.Node)
		forgotten probes.Lifetime
	}{
		"a restart":          {(*probetest.Node).Restart, ""},
		"a reboot":           {(*probetest.Node).Reboot, probes.ThisBoot},
		"an acknowledgement": {(*probetest.Node).Ack, probes.UntilAcknowledged},
	} {
		for _, lifetime := range []probes.Lifetime{probes.ThisBoot, probes.UntilAcknowledged, probes.Always} {
			node, m := probetest.New(t, nil), probes.Memory[map[string]int]{Key: "speeds", Lifetime: lifetime}
			store(node, m, map[string]int{"eth0": 25})
			tt.happens(node)
			want := map[string]int{"eth0": 25}
			if lifetime == tt.forgotten {
				want = nil
			}
			assert.Equal(t, want, recall(node, m), "%s after %s", lifetime, name)
		}
	}
}

func TestStoringOneMemoryLeavesTheOthers(t *testing.T) {
	node := probetest.New(t, nil)
	a, b := probes.Memory[int]{Key: "a", Lifetime: probes.Always}, probes.Memory[[]string]{Key: "b", Lifetime: probes.Always}
	store(node, a, 1)
	store(node, b, []string{"x"})
	store(node, b, []string{})
	assert.Equal(t, 1, recall(node, a))
	assert.Nil(t, recall(node, b))
}

func TestAValueOfAnotherTypeIsRecalledAsZero(t *testing.T) {
	node := probetest.New(t, nil)
	store(node, probes.Memory[[]float64]{Key: "a", Lifetime: probes.Always}, []float64{1, 2.5})
	assert.Nil(t, recall(node, probes.Memory[[]int]{Key: "a", Lifetime: probes.Always}))
}

func TestAMemoryThatCannotBeKeptMakesTheProbeUnknown(t *testing.T) {
	node, m := probetest.New(t, nil), probes.Memory[string]{Key: "a", Lifetime: probes.Always}
	store(node, m, "small")
	for cause, outcome := range map[string]func() probetest.Outcome{
		"more than 64 KiB": func() probetest.Outcome { return store(node, m, strings.Repeat("x", probes.MaxMemoryBytes)) },
		"has no Lifetime":  func() probetest.Outcome { return store(node, probes.Memory[int]{Key: "a"}, 1) },
		"unsupported type": func() probetest.Outcome {
			return store(node, probes.Memory[chan int]{Key: "a", Lifetime: probes.Always}, make(chan int))
		},
	} {
		got := outcome()
		assert.Equal(t, probetest.Unknown, got.Status)
		assert.Contains(t, got.Findings[0].Message, cause)
		assert.Equal(t, "small", recall(node, m))
	}
}

func TestAPartIsPublishedAsCleanText(t *testing.T) {
	worn := &probes.Reason{Name: "Worn", Severity: probes.Warn, Action: probes.ActionReplace}
	got := probetest.New(t, nil).Check(checkFunc(func(_ probes.Request, res *probes.Result) {
		res.Add(worn.On("sda", "is worn").About(probes.Part{Kind: "drive", Location: "Bay\x1b 3\n", Serial: strings.Repeat("9", 1000)}))
	})).Findings[0]
	assert.Equal(t, []string{"sda", "drive", "Bay 3", "replace"}, []string{got.Subject, got.Part.Kind, got.Part.Location, got.Action})
	assert.Len(t, got.Part.Serial, 128)
}
