// Package maintenance takes nodes out of service, and puts them back once they
// pass fresh checks. A node goes through these phases:
//
//	     Plan          Cordon           Drain          Work         Release
//	none ───▶ planned ───────▶ draining ─────▶ drained ────▶ worked ───────▶ released
//	 ▲           │                 │              │                             ▲
//	 └───────────┴─────────────────┘              └─────────────────────────────┘
//	       Release (calls it off)                  Release (a person did the work)
//
// The terms:
//
//   - The record is a node's phase and reason, in an annotation: see fleet.Maintenance.
//   - A step is one arrow, and a method of Worker. Drain, Work and Release do not
//     wait: they return false until they are done, and the caller calls them
//     again later, from a loop or from a reconciler.
//   - A wave is the set of nodes that are maintained for one reason. It decides
//     their order, and how many may be out of service at once.
//   - A hazard is something that would stop, hold up or harm a drain. Inspect finds them.
//   - A recheck asks a node's agent to run every probe again.
//
// Nothing here prints. Progress goes to a callback as Events, and the failures
// that a user can act on have their own error types.
package maintenance
