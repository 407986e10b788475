// Package verdict decides what a node is fit for. It takes the probes' results
// and the current Node, and returns a [Plan]: the Node as it should be. It is
// pure: it does no I/O, starts no goroutine, and is given the time.
//
//	log lines, counters, events
//	     │
//	     ▼
//	 evidence ──▶ findings ──▶ damper ──▶ status ──▶ gate ──▶ plan
//	                 ▲                      ▲          ▲
//	                 │                      │          │
//	          present state,           flap hold,    other writers'
//	          from the last check      silence       conditions
//
//	└────────────── one of each per probe ─────────┘
//
// [Engine.Record], [Engine.RecordLogFinding] and [Engine.ObserveNode] take the
// inputs. [Engine.Step] then runs the stages from left to right.
//
// # Gates
//
// A gate is a set of probes and conditions, its members, that decide one taint.
//
//	                 ┌─────────┐
//	    ┌────────────│ pending │────────────┐
//	    │ all pass   └─────────┘            │ a member still fails
//	    ▼                                   ▼ after pendingTimeout
//	┌──────┐ ────── a member fails ───▶ ┌────────┐
//	│ open │                            │ closed │
//	└──────┘ ◀──── no cause is left ─── └────────┘
//
// Any state becomes pending when the node joins, reboots or (in enforce mode)
// shuts down, and when an operator asks for a recheck. An open gate also does during
// planned work. On a node that is already running, a gate starts open. In enforce mode
// a pending gate holds the pending taint, and a closed one the failed taint. A
// StartupOnly gate never goes from open to closed.
//
// An unknown member never closes an open gate. It keeps a pending gate pending
// until unknownTimeout; after that it passes, or with HoldOnUnknown it fails. It
// keeps a closed gate closed only if it was one of the causes.
//
// # Terms
//
//   - An event is something that happened once: a log line, or the rise of a
//     counter. (An [Event], with a capital, is the Kubernetes object.)
//   - A tally counts one finding's events in a sliding window, for its threshold.
//   - A latch keeps the finding of an event until it clears: after a quiet time,
//     or by a reboot, a repair or an operator's acknowledgement (ack).
//   - A held latch outlasts reboots, because its damage came back after one or its part
//     must be replaced. It follows the part's serial number, and goes when the part does.
//   - An echo is a latch that only repeats another probe's.
//   - An episode is one unbroken run of a finding. Several episodes, or one long
//     one, can escalate the finding to a higher severity or a stronger action.
//   - To grade a finding is to give it the severity and action that follow from
//     its escalation and from the ruleset in force.
//   - A level is a status as a number: ok < unknown < warn < fail.
//   - The damper publishes a new level only once it has lasted for failAfter or
//     recoverAfter. A certain finding does not wait for failAfter.
//   - The flap score rises with each failure and decays with time. If it gets too
//     high, the probe is held failed.
//   - A silence is an operator's annotation that pauses a probe until some time.
//     The probe is then unknown, and its gates ignore it.
//   - Planned work is another tool's, and shows in the Node's labels. It pauses a probe
//     too, but holds its gates pending.
//   - A closed gate's scope is what it keeps out of service: the node, or only some devices.
//   - To adopt is to take over the verdicts that an earlier agent published on
//     the Node, when the state file is missing or out of date.
//
// A time.Duration that names a moment is an uptime, so that a wrong wall clock
// cannot move a timer.
package verdict
