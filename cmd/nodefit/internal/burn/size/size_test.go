package size

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestSet(t *testing.T) {
	for text, want := range map[string]Bytes{"512Mi": 512 * MiB, "4GiB": 4 * GiB, "1.5Ti": 1536 * GiB} {
		var got Bytes
		assert.NoError(t, got.Set(text))
		assert.Equal(t, want, got, text)
	}
	for _, text := range []string{"", "4", "4G", "Gi", "0Gi", "-1Gi", "NaNGi", "InfGi", "1e30Ti", "4 Gi"} {
		assert.ErrorContains(t, new(Bytes).Set(text), "such as 512Mi", text)
	}
}

func TestString(t *testing.T) {
	for b, want := range map[Bytes]string{0: "0", MiB: "1 MiB", 1536 * MiB: "1.5 GiB", 24102 * MiB: "23.5 GiB"} {
		assert.Equal(t, want, b.String())
	}
}
