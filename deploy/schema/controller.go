package main

import "strings"

// controllerKeys describes the keys of the controller's config. names has a line
// such as "controller-config repair.drain.force" for each.
func controllerKeys(names string) *schema {
	top := &schema{}
	for line := range strings.Lines(names) {
		if path, ok := strings.CutPrefix(strings.TrimSpace(line), "controller-config "); ok {
			top.addPath(path)
		}
	}
	return top
}
