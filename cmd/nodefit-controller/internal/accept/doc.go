// Package accept runs the acceptance tests: for the nodes whose agents demand them, and if the
// config says so, again on nodes that are idle. Package acceptance explains the terms.
//
// A run takes its tests in order of name, and ends at the first that fails.
//
//	         ┌──────────── could not test, or slow for the first time ───────────┐
//	         ▼                                                                   │
//	start ─▶ make the Job ─▶ wait for it ─▶ read its log ─▶ compare with peers ──┴─▶ next test, or the result
//
// All progress is in the record on the Node, so a new leader carries on from there. A run is
// called off if its demand is replaced, if maintenance begins, or if a pod arrives.
package accept
