package main

import (
	"errors"
	"fmt"
	"go/types"
	"regexp"
	"slices"
)

// documents are the JSON formats that nodefit stores, serves or prints. Each is
// recognised by a few of its top-level keys, so its Go type may have any name
// and live anywhere.
var documents = map[string][]string{
	"state-file":                   {"version", "verdicts"},
	"state-annotation":             {"version", "booted", "joinTaint"},
	"maintenance-annotation":       {"reason", "phase", "cordoned", "bootID"},
	"status-page":                  {"joinTaint", "syncError"},
	"capture-manifest":             {"version", "files", "errors"},
	"capture-answer":               {"value", "errno"},
	"exec-check-output":            {"findings", "features"},
	"nodefit-check":                {"apiVersion", "probes", "gates"},
	"kubectl-nodefit-cleanup":      {"leases", "installed"},
	"kubectl-nodefit-doctor":       {"safe", "checks"},
	"kubectl-nodefit-explain":      {"node", "unwatched", "summary"},
	"kubectl-nodefit-features":     {"shapes", "drift"},
	"history-annotation":           {"version", "dropped", "entries"},
	"parts-of-one-model":           {"model", "each"},
	"nodefit-inventory":            {"apiVersion", "machine", "parts"},
	"kubectl-nodefit-history":      {"entries", "unwatched"},
	"kubectl-nodefit-inventory":    {"nodes", "unlisted"},
	"kubectl-nodefit-report":       {"byReason", "byModel"},
	"kubectl-nodefit-ticket":       {"faults", "earlier"},
	"kubectl-nodefit-maintain":     {"nodes", "done"},
	"kubectl-nodefit-scan":         {"image", "namespace", "statuses"},
	"kubectl-nodefit-status":       {"total", "states", "budgets"},
	"kubectl-nodefit-status-watch": {"at", "name", "joining"},
	"kubectl-nodefit-ack":          {"action", "dryRun", "nodes"},
	"kubectl-nodefit-silence":      {"action", "dryRun", "nodes"},
	"kubectl-nodefit-identify":     {"action", "dryRun", "nodes"},
	"kubectl-nodefit-release":      {"kind", "preflight", "remain"}, // the events of maintain too
	"kubectl-nodefit-retire":       {"kind", "preflight", "dryRun"},
	"kubectl-nodefit-waves":        {"waves", "notes"},
	"kubectl-nodefit-waves-order":  {"wanted", "calledOff"},
	"baseline-annotation":          {"since", "features", "expect"},
	"repair-annotation":            {"step", "attempts", "ticket"},
	"retirement-annotation":        {"wasSchedulable", "deleting"},
	"retired-file":                 {"version", "stage", "localData"},
	"detached-wave":                {"version", "spec", "wanted"},
	"acceptance-annotation":        {"result", "run", "waitsFor"},
	"kubectl-nodefit-accept":       {"node", "dryRun", "result"},
	"nodefit-burn":                 {"apiVersion", "kind", "tests"},
	"ticket-webhook":               {"id", "outOfService", "markdown"},
}

func addDocuments(found names, code *source) error {
	var errs []error
	structs := code.structs()
	for name, keys := range documents {
		top := smallestWith(keys, structs)
		if top == nil {
			errs = append(errs, fmt.Errorf("%s has lost a key: no struct has all of %q", name, keys))
			continue
		}
		for _, path := range jsonPaths(top) {
			found.add("json", name, path)
		}
	}
	return errors.Join(errs...)
}

// smallestWith prefers the smallest struct, since one document may embed another.
func smallestWith(keys []string, structs []*types.Struct) (smallest *types.Struct) {
	for _, s := range structs {
		fields := jsonFields(s)
		lacks := func(key string) bool {
			return !slices.ContainsFunc(fields, func(f jsonField) bool { return f.key == key })
		}
		if !slices.ContainsFunc(keys, lacks) && (smallest == nil || len(fields) < len(jsonFields(smallest))) {
			smallest = s
		}
	}
	return smallest
}

var pluginOutputFlag = regexp.MustCompile(`^flag kubectl-nodefit (\S+) --output$`)

// checkEveryOutputIsADocument keeps a new command's JSON from going unlisted.
func checkEveryOutputIsADocument(found names) error {
	var errs []error
	for line := range found {
		if m := pluginOutputFlag.FindStringSubmatch(line); m != nil && documents["kubectl-nodefit-"+m[1]] == nil {
			errs = append(errs, fmt.Errorf(`"kubectl nodefit %s" prints JSON: add kubectl-nodefit-%[1]s to test/compat/listnames/documents.go`, m[1]))
		}
	}
	return errors.Join(errs...)
}
