package setting

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodefit.io/nodefit/internal/yamlconf"
)

func TestASelectorInTheFileReplacesTheDefault(t *testing.T) {
	controlPlane := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"node-role.kubernetes.io/control-plane": "", "pool": "a"}}}
	for text, want := range map[string]bool{"{}": false, `selector: ""`: true, "selector: pool=a": true, "selector: pool=b": false} {
		section := struct {
			Selector Selector `yaml:"selector"`
		}{NotControlPlane()}
		tree, err := yamlconf.Parse([]byte(text))
		require.NoError(t, err)
		require.NoError(t, yamlconf.Decode(tree, &section))
		assert.Equal(t, want, section.Selector.Matches(controlPlane), text)
	}
}
