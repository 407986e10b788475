// Package plugin tests "kubectl nodefit" as a user runs it, against a real API
// server and controller manager. It also calls the maintenance steps directly,
// as a reconciler would.
//
// Tests that look at the whole cluster run one
// at a time and leave it empty; the rest run together, on nodes of their own.
package plugin
