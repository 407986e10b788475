package screen

import (
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"
)

// Count gives "1 node" or "2 nodes".
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

// Names lists the first few names and counts the rest, or lists every one if all is set.
func Names(names []string, all bool) string {
	const few = 3
	if all || len(names) <= few+1 {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:few], ", "), len(names)-few)
}

// Age is kubectl's way to say how long ago something was; empty for the zero time.
func Age(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return duration.HumanDuration(max(0, time.Since(t)))
}

// Time gives a timestamp, and how long ago or how far ahead it is.
func Time(t time.Time) string {
	stamp := t.UTC().Format(time.RFC3339)
	if wait := time.Until(t); wait > time.Second {
		return fmt.Sprintf("%s (in %s)", stamp, duration.HumanDuration(wait))
	}
	return fmt.Sprintf("%s (%s ago)", stamp, Age(t))
}
