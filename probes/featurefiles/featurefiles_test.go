package featurefiles

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"k8s.io/apimachinery/pkg/util/validation"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/probetest"
)

const nfd = "feature.node.kubernetes.io/"

type labels = map[string]string

var noon = time.Date(2026, 6, 1, 12, 0, 0, 0, time.UTC)

func TestParse(t *testing.T) {
	for name, tc := range map[string]struct {
		text    string
		want    labels
		problem string
	}{
		"every form of line": {
			text: "# a comment\n\nfpga\r\n  driver=1.2  \rnvidia.com/gpu.product=NVIDIA-H100\n/old-form\nrack.profile.node.kubernetes.io/row=7",
			want: labels{nfd + "fpga": "true", nfd + "driver": "1.2", "nvidia.com/gpu.product": "NVIDIA-H100", nfd + "old-form": "true", "rack.profile.node.kubernetes.io/row": "7"},
		},
		"an expiry holds until the next": {
			text: "a\n# +expiry-time=2026-06-01T11:59:59Z\nb\nc\n# +expiry-time=2026-06-01T12:00:01Z\nd\n",
			want: labels{nfd + "a": "true", nfd + "d": "true"},
		},
		"a bad expiry keeps nothing for ever": {text: "# +expiry-time=tomorrow\na\n", want: labels{}, problem: "line 1: the expiry time"},
		"no-label hides one feature":          {text: "# +no-label\n\na\n# +no-feature\nb\n", want: labels{nfd + "b": "true"}},
		"a bad line spoils no other":          {text: "a\nb c\nd=e f\ng=\nh", want: labels{nfd + "a": "true", nfd + "h": "true"}, problem: "line 2: not a valid label key"},
		"reserved labels": {
			text: "nodefit.io/gate.gpu=open\nx.nodefit.io/a\nkubernetes.io/hostname=a\nnode-role.kubernetes.io/control-plane\n" +
				"node-restriction.kubernetes.io/pci\nnotfeature.node.kubernetes.io/a\n/nodefit.io/a\nx.k8s.io/a\nNodeFit.io/a\nnotkubernetes.io/a",
			want:    labels{"notkubernetes.io/a": "true"},
			problem: "line 1: labels under nodefit.io are reserved",
		},
	} {
		t.Run(name, func(t *testing.T) {
			got, problem := parse(tc.text, noon)
			assert.Equal(t, tc.want, got)
			if tc.problem == "" {
				assert.NoError(t, problem)
			} else {
				assert.ErrorContains(t, problem, tc.problem)
			}
		})
	}
}

func start(t *testing.T, files probetest.Files) (*probetest.Node, probes.Probe) {
	node := probetest.New(t, files.With(probetest.Files{"capture.json": `{"version": 1, "time": "2026-06-01T12:00:00Z"}`}))
	return node, New(node.Env(), Config{Dir: "/d"})
}

func TestLabelsFollowTheFiles(t *testing.T) {
	node, p := start(t, probetest.Files{"d/1": "a=1\nb=1", "d/2": "b=2", "d/.draft": "c", "d/sub/x": "d"})
	assert.Equal(t, labels{nfd + "a": "1", nfd + "b": "2"}, node.Check(p).Features)

	node.Remove("d/2")
	node.Write(probetest.Files{"d/2": "-> 2"})
	unreadable := node.Check(p)
	assert.Equal(t, labels{nfd + "a": "1", nfd + "b": "2"}, unreadable.Features, "a failed read changes no label")
	assert.Equal(t, probetest.Unknown, unreadable.Status)

	node.Remove("d/2")
	node.Write(probetest.Files{"d/1": "b=1\n# +expiry-time=2026-06-01T11:00:00Z\na=1"})
	assert.Equal(t, labels{nfd + "b": "1"}, node.Check(p).Features)

	node.Remove("d")
	assert.Empty(t, node.Check(p).Features)
}

func TestAFileIsReadAsWindowsSavesIt(t *testing.T) {
	for name, saved := range map[string]encoding.Encoding{
		"UTF-8":    unicode.UTF8BOM,
		"UTF-16LE": unicode.UTF16(unicode.LittleEndian, unicode.UseBOM),
		"UTF-16BE": unicode.UTF16(unicode.BigEndian, unicode.UseBOM),
	} {
		text, err := saved.NewEncoder().String("a=1\r\n# +no-label\r\nb\r\nc\r\n")
		require.NoError(t, err)
		node, p := start(t, probetest.Files{"d/file": text})
		outcome := node.Check(p)
		assert.Equal(t, labels{nfd + "a": "1", nfd + "c": "true"}, outcome.Features, name)
		assert.Empty(t, outcome.Notes(), name)
	}
}

func TestAFileThatBecomesUnusableKeepsItsLabels(t *testing.T) {
	for name, content := range map[string]string{
		"too large":                       "a=2\n" + strings.Repeat("#", maxFileSize),
		"UTF-16 with no byte-order mark":  "a\x00=\x002\x00",
		"a link to a file that has moved": "-> elsewhere",
	} {
		t.Run(name, func(t *testing.T) {
			node, p := start(t, probetest.Files{"d/file": "a=1", "d/stray": content})
			outcome := node.Check(p)
			assert.Equal(t, labels{nfd + "a": "1"}, outcome.Features)
			assert.Equal(t, []string{"FeatureIgnored stray"}, outcome.Notes())

			node.Remove("d/file")
			node.Write(probetest.Files{"d/file": content})
			outcome = node.Check(p)
			assert.Equal(t, labels{nfd + "a": "1"}, outcome.Features)
			assert.Equal(t, probetest.Unknown, outcome.Status)
		})
	}
}

func TestARunawayWriterIsBounded(t *testing.T) {
	var many strings.Builder
	for i := range 2 * maxLabels {
		fmt.Fprintf(&many, "f%d\n", i)
	}
	node, p := start(t, probetest.Files{"d/many": many.String(), "d/huge": "a\n" + strings.Repeat("#", maxFileSize)})
	outcome := node.Check(p)
	assert.Len(t, outcome.Features, maxLabels)
	assert.NotContains(t, outcome.Features, nfd+"a")
	assert.ElementsMatch(t, []string{"FeatureIgnored huge", "FeatureIgnored /d"}, outcome.Notes())
}

func TestANewFileWakesTheProbe(t *testing.T) {
	node, p := start(t, nil)
	var wakes atomic.Int64
	ctx, cancel := context.WithCancel(t.Context())
	var watcher sync.WaitGroup
	defer watcher.Wait()
	defer cancel()
	watcher.Go(func() { p.(probes.Watcher).Watch(ctx, func() { wakes.Add(1) }) })
	require.Eventually(t, func() bool { return wakes.Swap(0) > 0 }, time.Minute, 10*time.Millisecond)
	node.Write(probetest.Files{"d/new": "a"})
	require.Eventually(t, func() bool { return wakes.Load() > 0 }, time.Minute, 10*time.Millisecond)
}

func FuzzParse(f *testing.F) {
	f.Add("# +expiry-time=2030-01-01T00:00:00Z\n# +no-label\na\nvendor.io/b=C\n/c\nkubernetes.io/os=x\n")
	f.Fuzz(func(t *testing.T, text string) {
		got, _ := parse(text, noon)
		for key, value := range got {
			assert.Empty(t, validation.IsQualifiedName(key))
			assert.Empty(t, validation.IsValidLabelValue(value))
			assert.NotRegexp(t, `(^|\.)nodefit\.io/`, key)
			if strings.Contains("."+key, ".kubernetes.io/") {
				assert.Regexp(t, `(^|\.)(feature|profile)\.node\.kubernetes\.io/`, key)
			}
		}
	})
}
