package pods

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAPodsNameGivesItsWorkload(t *testing.T) {
	for name, want := range map[string]string{
		"web-7c5ddbdf54-x2x9q":                 "web",
		"node-exporter-k7m2p":                  "node-exporter",
		"db-12":                                "db",
		"s3-backup-28913400-k7m2p":             "s3-backup",
		"trainerx2x9q":                         "trainer",
		"etl-9f3a61c2d4e5b708-exec-14":         "etl",
		"3f2b9c1e-7a44-4d0b-9c55-2f6a8e1d4b90": "*",
		"debug":                                "debug",
	} {
		assert.Equal(t, "a/"+want, workloadOf("a", name), name)
	}
}

func TestRelatedWorkloadsCountOnce(t *testing.T) {
	assert.Equal(t, []string{"a/wiki-api", "b/wiki-api", "a/worker1", "a/db"},
		oneOfEachFamily([]string{"a/wiki-api", "a/wiki", "b/wiki-api", "a/worker1", "a/worker2", "a/db", "a/wiki-db"}))
}

// Only a split can fail a healthy node, so no name of any length may give one.
func TestADeploymentsPodsAreOneWorkload(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	text := func(letters string, n int) string {
		b := make([]byte, n)
		for i := range b {
			b[i] = letters[random.IntN(len(letters))]
		}
		return string(b)
	}
	for range 5000 {
		deployment := "a" + text("abcdeiorstx3-", random.IntN(70))
		newPod := func() string {
			prefix := deployment + "-" + text("456789bcdf", 8+random.IntN(3)) + "-"
			return prefix[:min(len(prefix), maxGeneratedName-randomLength)] + text(randomLetters, randomLength)
		}
		one, other := newPod(), newPod()
		require.Len(t, oneOfEachFamily([]string{workloadOf("a", one), workloadOf("a", other)}), 1, "%s %s", one, other)
	}
}
