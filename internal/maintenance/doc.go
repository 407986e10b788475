// Package maintenance takes one node out of service, and puts it back once it
// passes fresh checks. A node goes through these phases:
//
//	     Plan         TakeTurn          Drain          Work         Release              Soak
//	none ───▶ planned ───────▶ draining ─────▶ drained ────▶ worked ───────▶ (soaking) ──────▶ released
//	 ▲           │                 │              │                                               ▲
//	 └───────────┴─────────────────┘              └───────────────────────────────────────────────┘
//	       Release (calls it off)                           Release (a person did the work)
//
// The terms:
//
//   - The record is a node's phase, reason and owner, in an annotation: see fleet.Maintenance.
//   - A run is whatever drives the steps: a command, a detached wave, or a repair. The
//     owner is the one run that may act on a node. Every write checks that it still is.
//   - A step is one arrow, and a method of Worker. No step waits: it returns false until
//     it is done, and the caller calls it again later, from a loop or from a reconciler.
//   - A Pass calls the steps from Drain on, in order.
//   - A turn is a place under the limits, which count the nodes of every run.
//   - A hazard is something that would stop, hold up or harm a drain. Inspect finds them.
//   - A recheck asks a node's agent to run every probe again.
//
// Nothing here prints. Progress goes to a callback as Events, and the failures
// that a user can act on have their own error types.
package maintenance
