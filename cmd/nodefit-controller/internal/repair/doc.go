// Package repair takes a node from a fault to its repair, or to a person.
//
//	            the gate stays closed, and the limits allow
//	in service ─────────────────────────────────────────────▶ drained ──▶ Job ──▶ recheck ──▶ in service
//	                                                                       ▲         │
//	                                               the next step, if any   └─────────┤ fails
//	                                                                                 ▼
//	                                                             handed over: cordoned, with a ticket
//
// The terms:
//
//   - A fault is the failure, among those that close a node's gates, that needs the strongest action.
//   - A step is one remedy: a reset, then a reboot, then a person. It is never repeated for a fault that comes back.
//   - An attempt is a step whose Job has been made.
//   - A stop keeps new repairs from starting, because repairs keep failing or many nodes fail alike.
//
// The steps are those of internal/maintenance. All progress is in two annotations of the Node,
// fleet.Maintenance and fleet.Repairs, so the controller can be killed at any moment.
package repair
