package compat

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
)

// Lost describes each value of an old JSON document that today's lacks or has
// changed. Today's may have more keys in any object, and more items in a list of
// objects that have a "name", such as probes. Any other list must keep its length.
// A "remedy" is advice for people, and may be reworded.
func Lost(old, today []byte) ([]string, error) {
	before, err := decode(old)
	if err != nil {
		return nil, fmt.Errorf("the old document: %w", err)
	}
	after, err := decode(today)
	if err != nil {
		return nil, fmt.Errorf("today's document: %w", err)
	}
	return lostValues("", before, after), nil
}

func decode(data []byte) (value any, err error) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber() // a float64 would round counters and nanoseconds
	err = decoder.Decode(&value)
	return value, err
}

func lostValues(path string, old, today any) []string {
	switch old := old.(type) {
	case map[string]any:
		if today, ok := today.(map[string]any); ok {
			return lostKeys(path, old, today)
		}
	case []any:
		if today, ok := today.([]any); ok {
			return lostItems(path, old, today)
		}
	default:
		if old == today {
			return nil
		}
	}
	return changed(path, old, today)
}

func lostKeys(path string, old, today map[string]any) (lost []string) {
	for _, key := range slices.Sorted(maps.Keys(old)) {
		value, ok := today[key]
		if advice, _ := value.(string); key == "remedy" && advice != "" {
			continue
		}
		if ok {
			lost = append(lost, lostValues(path+"."+key, old[key], value)...)
		} else {
			lost = append(lost, path+"."+key+" is gone")
		}
	}
	return lost
}

func lostItems(path string, old, today []any) (lost []string) {
	if named := byName(old); len(named) > 0 && len(named) == len(old) {
		return lostKeys(path, named, byName(today))
	}
	if len(old) != len(today) {
		return changed(path, old, today)
	}
	for i := range old {
		lost = append(lost, lostValues(fmt.Sprintf("%s[%d]", path, i), old[i], today[i])...)
	}
	return lost
}

// byName returns the items that are objects with a name.
func byName(items []any) map[string]any {
	named := map[string]any{}
	for _, item := range items {
		object, _ := item.(map[string]any)
		if name, ok := object["name"].(string); ok {
			named[name] = item
		}
	}
	return named
}

func changed(path string, old, today any) []string {
	before, _ := json.Marshal(old) // both came from JSON
	after, _ := json.Marshal(today)
	return []string{fmt.Sprintf("%s was %s and is %s", path, before, after)}
}
