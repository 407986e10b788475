// Package controller tests nodefit-controller as it is deployed: the real
// program, with real agents, against a real API server.
//
// All tests share one cluster. A controller acts on every Node, so the tests
// run one at a time, each with controllers of its own, and remove their Nodes.
// The subtests of one test share its controller, and run together.
package controller
