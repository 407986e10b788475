package statefile

import (
	"encoding/json"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"nodefit.io/nodefit/probes"
)

// The first release had no Memory, and its probes kept their history in their
// inventories, as lists of text. Reading a state file moves those lists into
// memories. Writing one puts them back as well, for an agent that is rolled back.

// A movedKind is an inventory kind of the first release that is now the Memory with the same key.
type movedKind struct {
	// probe and key are patterns for path.Match.
	probe, key string
	lifetime   probes.Lifetime
	form       listForm
}

var movedKinds = []movedKind{
	{"facts", "boot", probes.UntilAcknowledged, oneText},
	{"facts", "speeds", probes.UntilAcknowledged, decimalsByName},
	{"memory", "mib", probes.UntilAcknowledged, oneNumber},
	{"gpu", "nvlinks", probes.UntilAcknowledged, masksByName},
	{"gpu", "containedErrors", probes.ThisBoot, sameList},
	{"gpu", "daemons", probes.UntilAcknowledged, sameList},
	{"services", "kubelet", probes.UntilAcknowledged, oneText},
	{"services", "runtime", probes.UntilAcknowledged, oneText},
	{"cni", "agents", probes.UntilAcknowledged, sameList},
	{"*", "log-" + strings.Repeat("[0-9a-f]", 8), probes.ThisBoot, oneText}, // a custom probe's log file
}

func findMoved(probe, key string) (movedKind, bool) {
	for _, kind := range movedKinds {
		// Neither fails, since the patterns are well formed.
		ofProbe, _ := path.Match(kind.probe, probe)
		ofKey, _ := path.Match(kind.key, key)
		if ofProbe && ofKey {
			return kind, true
		}
	}
	return movedKind{}, false
}

// fromFirstRelease leaves only parts in a probe's inventory.
func fromFirstRelease(probe string, stored probes.Request) probes.Request {
	parts, memories := maps.Clone(stored.Known), probes.Memories{}
	for key, list := range stored.Known {
		kind, moved := findMoved(probe, key)
		if !moved {
			continue
		}
		delete(parts, key)
		if len(list) > 0 {
			memories[key] = probes.StoredValue{Lifetime: kind.lifetime, Value: kind.form.toValue(list)}
		}
	}
	maps.Copy(memories, stored.Memories)
	return probes.Request{Known: parts, Memories: memories}
}

// forFirstRelease adds to a probe's inventory the lists that the first release looks for there.
func forFirstRelease(probe string, stored probes.Request) probes.Request {
	lists := probes.Inventory{}
	maps.Copy(lists, stored.Known)
	for key, memory := range stored.Memories {
		if kind, moved := findMoved(probe, key); moved {
			lists[key] = kind.form.toList(memory.Value)
		}
	}
	return probes.Request{Known: lists, Memories: stored.Memories}
}

// A listForm converts between a list, which is not empty, and a Memory's JSON.
type listForm struct {
	toValue func(list []string) json.RawMessage
	toList  func(value json.RawMessage) []string
}

func formOf[T any](parse func([]string) T, format func(T) []string) listForm {
	return listForm{
		toValue: func(list []string) json.RawMessage {
			value, _ := json.Marshal(parse(list)) // text and whole numbers always encode
			return value
		},
		toList: func(value json.RawMessage) []string {
			var typed T
			if json.Unmarshal(value, &typed) != nil {
				return nil
			}
			return format(typed)
		},
	}
}

// Text that is not a number reads as zero, as it did in the first release.
var (
	sameList = formOf(slices.Clone[[]string], slices.Clone[[]string])
	oneText  = formOf(
		func(list []string) string { return list[0] },
		func(text string) []string { return []string{text} },
	)
	oneNumber = formOf(
		func(list []string) uint64 { n, _ := strconv.ParseUint(list[0], 10, 40); return n },
		func(n uint64) []string { return []string{strconv.FormatUint(n, 10)} },
	)
	decimalsByName = byName(
		func(text string) int { n, _ := strconv.Atoi(text); return n },
		strconv.Itoa,
	)
	masksByName = byName(
		func(text string) uint64 { n, _ := strconv.ParseUint(text, 16, 64); return n },
		func(n uint64) string { return strconv.FormatUint(n, 16) },
	)
)

// byName is the form of a map whose list has an item "name=value" for each entry.
func byName[V any](parse func(string) V, format func(V) string) listForm {
	return formOf(
		func(list []string) map[string]V {
			values := map[string]V{}
			for _, item := range list {
				if i := strings.LastIndexByte(item, '='); i >= 0 {
					values[item[:i]] = parse(item[i+1:])
				}
			}
			return values
		},
		func(values map[string]V) (list []string) {
			for name, value := range values {
				list = append(list, name+"="+format(value))
			}
			slices.Sort(list)
			return list
		},
	)
}
