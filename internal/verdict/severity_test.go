package verdict

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/probes"
)

func TestAPublishedFindingIsGradedAgainByAnotherPolicy(t *testing.T) {
	probe := ProbePolicy{Name: "disk", Reasons: []*probes.Reason{{Name: "Failing", Severity: probes.Fail, Ruleset: 2}}}
	published := nodeapi.Finding{Reason: "Failing", Severity: "warn"}
	failOnWarn := []GatePolicy{{Probes: []string{"disk"}, FailOnWarn: true}}

	assert.Equal(t, probes.Warn, Policy{}.SeverityOf(probe, published))
	assert.Equal(t, probes.Info, Policy{Gates: failOnWarn}.SeverityOf(probe, published))
	assert.Equal(t, probes.Fail, Policy{Ruleset: 2}.SeverityOf(probe, published))
	probe.Severities = map[string]probes.Severity{"Failing": probes.Info}
	assert.Equal(t, probes.Info, Policy{Ruleset: 2}.SeverityOf(probe, published))
}
