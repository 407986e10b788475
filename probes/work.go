package probes

import "strings"

// A WorkSign is a label of the Node by which another tool shows planned work on what a
// probe judges, such as the upgrade of a driver.
//
// While one is on the Node, the agent does not check the probe, does not count its log
// lines, and holds its gates pending. That ends when the sign goes, or after a time limit.
type WorkSign struct {
	// Label is the key, and Values are those that count. A value also matches as the end of a longer one.
	Label  string
	Values []string
	// Work says what is going on, such as "a driver upgrade".
	Work string
	// Failed is set if the sign shows that the work has failed, and not that it is under way.
	// The agent then reports this reason, which must be among the probe's.
	Failed *Reason
}

// Shown reports whether a Node's labels have the sign.
func (s WorkSign) Shown(labels map[string]string) bool {
	for _, value := range s.Values {
		if strings.HasSuffix(labels[s.Label], value) {
			return true
		}
	}
	return false
}
