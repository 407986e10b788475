// Package words has the small phrases that the plugin and the controller both put in their messages.
package words

import (
	"fmt"
	"strings"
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
