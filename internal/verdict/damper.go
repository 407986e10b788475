package verdict

import "time"

// A damper publishes a level only once it has lasted. Each boundary between two levels has its
// own timer, so a probe that alternates between warn and fail still leaves ok.
type damper struct {
	// Decided is false until there is a first verdict.
	Decided bool `json:"decided,omitempty"`
	// Level is the published level.
	Level level `json:"level,omitempty"`
	// Raw is the level last measured. Crossed[l] is when it last went from
	// below l to l or above, or back.
	Raw     level                        `json:"raw,omitempty"`
	Crossed [levelFail + 1]time.Duration `json:"crossed"`
}

// observe notes the level measured at a moment.
func (d *damper) observe(raw level, at time.Duration) {
	for l := min(raw, d.Raw) + 1; l <= max(raw, d.Raw); l++ {
		d.Crossed[l] = at
	}
	d.Raw = raw
}

// lasted returns how long the measurements have been on their present side of l. It counts
// only up to the last measurement, because the time after that proves nothing.
func (d *damper) lasted(l level, measured time.Duration) time.Duration {
	return max(0, measured-d.Crossed[l])
}

// settle moves the published level as far as the timers allow.
func (d *damper) settle(measured time.Duration, damping Damping) {
	if !d.Decided && (d.Raw == levelOK || d.Raw == levelWarn) {
		d.set(d.Raw)
	}
	// Move up. Before the first verdict, a failure that is still waiting for its timer is not published as a warning.
	for l := d.Raw; l > d.Level && (d.Decided || l != levelWarn); l-- {
		if d.lasted(l, measured) >= damping.FailAfter {
			d.set(l)
		}
	}
	// From fail to unknown, wait for both timers. Otherwise a failure that can no
	// longer be measured would be published as a warning on the way.
	if d.Level == levelFail && d.Raw == levelUnknown && d.lasted(levelWarn, measured) < damping.RecoverAfter {
		return
	}
	// Move down, one level at a time.
	for d.Level > d.Raw && d.lasted(d.Level, measured) >= damping.RecoverAfter {
		d.Level--
	}
}

func (d *damper) set(l level) { d.Decided, d.Level = true, l }

// timerRunning reports whether a change is waiting on a timer.
func (d *damper) timerRunning() bool { return !d.Decided || d.Level != d.Raw }

// restartRecoveryTimers is called after a time in which nothing was measured. The timers that
// lead toward failure keep running, or an agent that keeps restarting would never report one.
func (d *damper) restartRecoveryTimers(now time.Duration) {
	for l := d.Raw + 1; l <= levelFail; l++ {
		d.Crossed[l] = now
	}
}
