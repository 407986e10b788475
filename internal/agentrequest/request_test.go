package agentrequest

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"nodefit.io/nodefit/internal/nodeapi"
)

func TestASilenceIsConfirmedOnlyByItsOwnEndTime(t *testing.T) {
	request, node := Silence(time.Date(2030, 1, 31, 18, 0, 0, 5e8, time.UTC), "new\nfirmware"), &corev1.Node{}
	request.apply(node, "gpu")
	require.Equal(t, map[string]string{"nodefit.io/silence.gpu": "2030-01-31T18:00:00Z new firmware"}, node.Annotations)

	silence, err := nodeapi.ParseSilence(node.Annotations["nodefit.io/silence.gpu"])
	require.NoError(t, err)
	assert.True(t, request.ConfirmedBy(nodeapi.Probe{Silence: &silence}))
	assert.False(t, request.ConfirmedBy(nodeapi.Probe{Silence: &nodeapi.Silence{Until: silence.Until.Add(-time.Hour)}}))
	assert.False(t, request.ConfirmedBy(nodeapi.Probe{}))

	LiftSilence().apply(node, "gpu")
	assert.Empty(t, node.Annotations)
	assert.False(t, LiftSilence().ConfirmedBy(nodeapi.Probe{Silence: &silence}))
	assert.True(t, LiftSilence().ConfirmedBy(nodeapi.Probe{}))
}

func TestAnAckIsNotConfirmedByAnEarlierOne(t *testing.T) {
	request, node := Ack("second"), &corev1.Node{}
	request.apply(node, "memory")
	assert.Equal(t, map[string]string{"nodefit.io/ack.memory": "second"}, node.Annotations)
	assert.False(t, request.ConfirmedBy(nodeapi.Probe{Ack: "first"}))
	assert.True(t, request.ConfirmedBy(nodeapi.Probe{Ack: "second"}))
}
