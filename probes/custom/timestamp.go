package custom

import (
	"strings"
	"time"

	"nodefit.io/nodefit/probes/host"
	"nodefit.io/nodefit/probes/internal/lazy"
)

// maxTimestampEnd is how many bytes at the start of a line are searched for its time.
const maxTimestampEnd = 80

const clockExpr = `\d\d:\d\d:\d\d`

var timestamp = lazy.Regexp(`^[A-Z][a-z][a-z] [ \d]\d ` + clockExpr + `|(\d{4}-\d\d-\d\d)[T ](` + clockExpr + `(?:\.\d+)?)(Z|[+-]\d\d:?\d\d)?`)

// lineTime finds a log line's time: syslog's at its start, or ISO 8601 near it.
// Where the line has no zone or year, they come from now.
func lineTime(line string, now time.Time) (_ time.Time, ok bool) {
	m := timestamp().FindStringSubmatch(line[:min(len(line), maxTimestampEnd)])
	if m == nil {
		return time.Time{}, false
	}
	date, clock, zone := m[1], m[2], strings.ReplaceAll(m[3], ":", "")
	if date == "" {
		at, err := time.ParseInLocation(time.Stamp, m[0], now.Location())
		at = at.AddDate(now.Year(), 0, 0)
		if at.After(now.AddDate(0, 0, 1)) {
			at = at.AddDate(-1, 0, 0)
		}
		return at, err == nil
	}
	layout := time.DateTime
	if zone != "" {
		layout += "Z0700"
	}
	at, err := time.ParseInLocation(layout, date+" "+clock+zone, now.Location())
	return at, err == nil
}

// hostZone returns the zone that the host's daemons log in, which a container does not share.
func hostZone(h *host.Host) *time.Location {
	if data, err := h.ReadFile("/etc/localtime"); err == nil {
		if zone, err := time.LoadLocationFromTZData("host", data); err == nil {
			return zone
		}
	}
	return time.UTC
}
