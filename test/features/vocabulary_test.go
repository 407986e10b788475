package features

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodefit.io/nodefit/internal/labels"
)

// Pod specs name these keys. One may be added, but none renamed or dropped.
func TestTheVocabularyIsAsPromised(t *testing.T) {
	var want, got []string
	for area, keys := range map[string]string{
		"cpu":      "vendor sockets cores smt x86-level avx2 avx512 amx sve turbo governor deepest-cstate",
		"memory":   "gib ecc swap hugepages-2mi hugepages-1gi",
		"numa":     "nodes topology-policy",
		"gpu":      "vendor model count memory-gib driver-major cuda compute-capability mig nvlink",
		"network":  "gbps bond rdma rdma-rails rdma-gbps sriov ptp cni firmware",
		"storage":  "nvme-count nvme-gib nvme-firmware csi.<driver>",
		"kernel":   "version",
		"os":       "id version cgroup",
		"platform": "vendor model bios virtual",
		"kubelet":  "<feature>",
	} {
		for key := range strings.FieldsSeq(keys) {
			want = append(want, area+"."+key)
		}
	}
	for _, term := range labels.Vocabulary {
		got = append(got, term.Key)
	}
	assert.ElementsMatch(t, want, got)
}

func TestTheGuideNamesOnlyRealLabels(t *testing.T) {
	text, err := os.ReadFile("../../docs/scheduling.md")
	require.NoError(t, err)
	uses := regexp.MustCompile(regexp.QuoteMeta(prefix)+`([\w.-]+)`).FindAllStringSubmatch(string(text), -1)
	require.NotEmpty(t, uses)
	for _, use := range uses {
		_, known := labels.Lookup(use[1])
		assert.True(t, known || strings.HasPrefix(use[1], "class."), use[0])
	}
}
