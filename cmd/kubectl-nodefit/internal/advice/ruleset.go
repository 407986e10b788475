package advice

import (
	"fmt"

	"nodefit.io/nodefit/internal/nodeapi"
)

// AdoptRuleset says how to adopt a ruleset. Agents that do not know it must be upgraded before that.
func AdoptRuleset(ruleset int, upgradeFirst bool) string {
	if upgradeFirst {
		return fmt.Sprintf(`To adopt it, first upgrade every agent, and then set "ruleset: %d" in the config.`, ruleset)
	}
	return fmt.Sprintf(`To adopt it, set "ruleset: %d" in the config.`, ruleset)
}

// WhetherTainted completes the words "a gate would close" for a node in some mode.
func WhetherTainted(mode nodeapi.Mode) string {
	if mode == nodeapi.Enforce {
		return "a taint would follow, as far as the budget allows"
	}
	return "no taint would follow in observe mode"
}
