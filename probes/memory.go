package probes

import (
	"encoding/json"
	"fmt"
	"reflect"
)

// A Memory is a value that a probe wants back at its next check, even if the
// agent restarts in between. Declare it once:
//
//	var peakSize = probes.Memory[uint64]{Key: "peakSize", Lifetime: probes.UntilAcknowledged}
//
//	peakSize.Store(&result, max(size, peakSize.Recall(request)))
//
// T is kept in the state file as JSON, so it must hold no secret, and later
// releases must be able to read it. Each change costs a write to the disk: do
// not store what changes at every check.
type Memory[T any] struct {
	// Key is unique within the probe.
	Key      string
	Lifetime Lifetime
}

// A Lifetime says what makes the agent forget a [Memory].
type Lifetime string

const (
	ThisBoot          Lifetime = "boot"            // only a reboot does
	UntilAcknowledged Lifetime = "acknowledgement" // only an operator's acknowledgement does
	Always            Lifetime = "always"          // neither does
)

// MaxMemoryBytes is the most that the keys and values of one probe may add up
// to. A check that stores more is unknown, and the earlier values stay.
const MaxMemoryBytes = 64 << 10

// Recall returns the value last stored. It is the zero value if there is none,
// or if what was stored is not a T.
func (m Memory[T]) Recall(req Request) T {
	var value, none T
	stored, ok := req.Memories[m.Key]
	if !ok || json.Unmarshal(stored.Value, &value) != nil {
		return none
	}
	return value
}

// Store replaces the value. The zero value, or an empty map or slice, forgets it.
// Store panics if the Memory is declared wrongly: with no Lifetime, or with a T
// that JSON cannot hold. The agent reports that as a crash of the probe.
func (m Memory[T]) Store(res *Result, value T) {
	if m.Lifetime != ThisBoot && m.Lifetime != UntilAcknowledged && m.Lifetime != Always {
		panic(fmt.Sprintf("memory %q has no Lifetime", m.Key))
	}
	stored := StoredValue{Lifetime: m.Lifetime}
	if !isEmpty(reflect.ValueOf(&value).Elem()) {
		var err error
		stored.Value, err = json.Marshal(value)
		if err != nil {
			panic(fmt.Sprintf("memory %q: %v", m.Key, err))
		}
	}
	if res.Memories == nil {
		res.Memories = Memories{}
	}
	res.Memories[m.Key] = stored
}

func isEmpty(v reflect.Value) bool {
	if v.Kind() == reflect.Map || v.Kind() == reflect.Slice {
		return v.Len() == 0
	}
	return v.IsZero()
}

// Memories are a probe's stored values, by key.
type Memories map[string]StoredValue

// A StoredValue is a [Memory] as the agent keeps it.
type StoredValue struct {
	Lifetime Lifetime `json:"lifetime"`
	// Value is nil for one that is to be forgotten.
	Value json.RawMessage `json:"value"`
}
