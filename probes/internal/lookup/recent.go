package lookup

import "time"

// maxAge is how long an answer is kept.
const maxAge = time.Minute

// Recent keeps answers for a minute, so that a flood of records costs few reads. The zero
// value is ready for use. Only one goroutine at a time may use it.
type Recent[K comparable, V any] struct {
	known map[K]V
	since time.Duration
}

// Get returns the kept answer, or else what read does. now is the host's uptime. limit bounds
// what records about many different parts can leave in memory.
func (r *Recent[K, V]) Get(key K, now time.Duration, limit int, read func() V) V {
	if r.known == nil || now-r.since >= maxAge || len(r.known) >= limit {
		r.known, r.since = map[K]V{}, now
	}
	value, ok := r.known[key]
	if !ok {
		value = read()
		r.known[key] = value
	}
	return value
}
