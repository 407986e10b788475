// Package blind tests that no probe reads as healthy, or holds up another, when the host's files
// fail or hang. Its benchmark measures the agent's memory in storms of errors.
package blind
