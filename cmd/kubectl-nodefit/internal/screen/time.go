package screen

import (
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"
)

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
