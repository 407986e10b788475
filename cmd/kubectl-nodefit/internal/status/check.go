package status

import (
	"fmt"
	"strings"

	"nodefit.io/nodefit/internal/fleet"
	"nodefit.io/nodefit/internal/words"
)

// unfitStates fail "status --check". The last three are here because a node that is not measured is not known to be healthy.
var unfitStates = []fleet.State{fleet.Closed, fleet.Failing, fleet.Unwatched, fleet.Pending, fleet.Unknown}

// Unfit counts the unfit nodes, and gives a line that says how many are in each state.
func (r *Report) Unfit() (count int, line string) {
	var states []string
	for _, state := range unfitStates {
		if n := r.States[state]; n > 0 {
			count += n
			states = append(states, fmt.Sprint(n, " ", state))
		}
	}
	line = fmt.Sprintf("Unfit: %d of %s", count, words.Count(r.Total, "node"))
	if count > 0 {
		line += " (" + strings.Join(states, ", ") + ")"
	}
	return count, line + "."
}
