package main

import (
	"time"

	"nodefit.io/nodefit/internal/history"
)

// A duration is a flag's value. It takes all that Go's durations do, such as 0, and also days as --since does.
type duration time.Duration

// newDuration sets target to its default, and returns it as a flag's value.
func newDuration(target *time.Duration, byDefault time.Duration) *duration {
	*target = byDefault
	return (*duration)(target)
}

func (d *duration) Set(text string) error {
	if parsed, err := time.ParseDuration(text); err == nil {
		*d = duration(parsed)
		return nil
	}
	return (*history.Period)(d).Set(text)
}

func (d *duration) String() string {
	if *d == 0 {
		return "0" // the help then shows no default
	}
	return time.Duration(*d).String()
}

func (*duration) Type() string { return "duration" }
