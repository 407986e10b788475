package nodeapi

import "time"

// ParseIdentify reads IdentifyAnnotation: an RFC 3339 time until which the LED is to be lit, and
// then, optionally, who asked.
func ParseIdentify(value string) (until time.Time, err error) {
	until, _, err = cutEndTime(value)
	return until, err
}

// Requester returns "by NAME" for an annotation that is a time and a user's name, as the plugin
// writes them. For any other value it returns "".
func Requester(value string) string {
	if _, user, _ := cutEndTime(value); user != "" {
		return "by " + user
	}
	return ""
}

// An IdentifyAnswer says what the agent has done with the chassis LED.
type IdentifyAnswer struct {
	// Request is the value of IdentifyAnnotation that it acted on.
	Request string `json:"request,omitempty"`
	// Lit is set from when the BMC has accepted the command, until the time is up.
	Lit bool `json:"lit,omitempty"`
	// Error says why the BMC did not.
	Error string `json:"error,omitempty"`
}
