package ipmi

import (
	"context"
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/bougou/go-ipmi/pkg/command/app"
	"github.com/bougou/go-ipmi/pkg/command/sensor"
	"github.com/bougou/go-ipmi/pkg/command/storage"
	"github.com/bougou/go-ipmi/pkg/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// A quirkyBMC has the faults that the VM lab's simulator cannot be given.
type quirkyBMC struct {
	records [][]byte
	entries int
	// smallBuffer refuses to send a whole record.
	smallBuffer bool
	// refusals holds a completion code for some sensors.
	refusals map[uint8]byte
	// patience is how many more requests are answered in time. After diesAt, all give 0xff.
	patience, diesAt, requests int
}

const bmcClock = 1_800_000_000

func word(n int) []byte { return binary.LittleEndian.AppendUint16(nil, uint16(n)) }

func clock(n int) []byte { return binary.LittleEndian.AppendUint32(nil, uint32(n)) }

// next gives the id after one, where ids count from 1.
func next(id, count int) []byte {
	if id >= count {
		return word(lastRecord)
	}
	return word(id + 1)
}

func (b *quirkyBMC) Send(_ context.Context, _ uint8, request types.Request) ([]byte, error) {
	b.requests++
	switch {
	case b.patience > 0 && b.requests > b.patience:
		return nil, errNoAnswer
	case b.diesAt > 0 && b.requests > b.diesAt:
		return []byte{0xff}, nil
	}
	ok := func(fields ...[]byte) ([]byte, error) { return append([]byte{0}, slices.Concat(fields...)...), nil }
	switch r := request.(type) {
	case *app.GetDeviceIDRequest:
		return ok([]byte{0x20, 1, 2, 0x05, 2, 0x0f, 0xa2, 2, 0, 0, 0})
	case *storage.GetSDRRepoInfoRequest:
		return ok([]byte{0x51}, word(len(b.records)), make([]byte, 11))
	case *storage.ReserveSDRRepoRequest:
		return ok(word(7))
	case *storage.GetSDRRequest:
		if b.smallBuffer && r.ReadBytes > pieceSize {
			return []byte{0xca}, nil
		}
		id := max(int(r.RecordID), 1)
		rest := b.records[id-1][min(int(r.ReadOffset), len(b.records[id-1])):]
		return ok(next(id, len(b.records)), rest[:min(len(rest), int(r.ReadBytes))])
	case *sensor.GetSensorReadingRequest:
		if code := b.refusals[r.SensorNumber]; code != 0 {
			return []byte{code}, nil
		}
		return ok([]byte{0, 0xc0, 0xc0})
	case *storage.GetSELInfoRequest:
		return ok([]byte{0x51}, word(b.entries), word(1600), clock(bmcClock-3600), clock(0), []byte{0})
	case *storage.GetSELTimeRequest:
		return ok(clock(bmcClock))
	case *storage.GetSELEntryRequest:
		id := max(int(r.RecordID), 1)
		if id == lastRecord {
			id = b.entries
		} else if id > b.entries {
			return []byte{0xcb}, nil
		}
		return ok(next(id, b.entries), word(id), []byte{2}, clock(bmcClock-3600), make([]byte, 9))
	}
	return []byte{0xc1}, nil
}

// fan is a compact record.
func fan(number byte, name string) []byte {
	record := append(make([]byte, 32), name...)
	record[2], record[3], record[4] = 0x51, 2, byte(len(record)-5)
	record[5], record[7], record[12], record[13], record[31] = ownAddress, number, 4, 1, 0xc0|byte(len(name))
	return record
}

// readNames returns the sensors that have a reading.
func readNames(reading Reading) (names []string) {
	for _, s := range reading.Sensors {
		if s.State != nil {
			names = append(names, s.Name)
		}
	}
	return names
}

func TestOneBadSensorCostsOnlyItself(t *testing.T) {
	shared, elsewhere := fan(8, "Row"), fan(7, "Node manager")
	shared[23], shared[24], elsewhere[5] = 2, 1, 0x2c
	for _, smallBuffer := range []bool{false, true} {
		b := &quirkyBMC{
			records:     [][]byte{fan(1, "Good"), fan(2, "Cut short")[:20], fan(3, "Absent"), fan(4, "Invalid"), fan(5, "Times out"), elsewhere, shared},
			refusals:    map[uint8]byte{3: 0xcb, 4: 0xcc, 5: 0xc3},
			smallBuffer: smallBuffer,
		}
		reading, err := (&Reader{}).Read(t.Context(), b, LogQuery{})
		require.NoError(t, err)
		assert.Equal(t, []string{"Good", "Row1", "Row2"}, readNames(reading))
		assert.Equal(t, "2.05", reading.Firmware)
	}
}

func TestABMCThatDiesAtAnyPointIsNotHealthy(t *testing.T) {
	whole := quirkyBMC{records: [][]byte{fan(1, "One"), fan(2, "Two")}, entries: 2}
	counted := whole
	_, err := (&Reader{}).Read(t.Context(), &counted, LogQuery{})
	require.NoError(t, err)
	for n := 1; n < counted.requests; n++ {
		b := whole
		b.diesAt = n
		_, err := (&Reader{}).Read(t.Context(), &b, LogQuery{})
		assert.Error(t, err, "after %d requests", n)
	}
}

func TestASlowBMCIsReadOverSeveralChecks(t *testing.T) {
	b := &quirkyBMC{smallBuffer: true, patience: 40}
	for n := range byte(25) {
		b.records = append(b.records, fan(n, "Fan"))
	}
	var reader Reader
	reading, err := reader.Read(t.Context(), b, LogQuery{})
	require.ErrorIs(t, err, errNoAnswer)
	for range 4 {
		b.requests = 0
		reading, err = reader.Read(t.Context(), b, LogQuery{})
	}
	require.NoError(t, err)
	assert.Len(t, readNames(reading), 25)
}

func TestHowMuchOfTheLogIsRead(t *testing.T) {
	read := func(entries int, query LogQuery) *Log {
		log, err := readLog(t.Context(), &quirkyBMC{entries: entries}, query)
		require.NoError(t, err)
		return log
	}
	assert.Empty(t, read(0, LogQuery{}).Entries)
	assert.Len(t, read(300, LogQuery{MaxAge: time.Minute}).Entries, 1, "all are old")
	first := read(300, LogQuery{MaxAge: 2 * time.Hour})
	assert.True(t, first.More)
	last := first.Entries[maxEntries-1]
	rest := read(300, LogQuery{From: &last})
	assert.Equal(t, last, rest.Entries[0])
	assert.Len(t, rest.Entries, 300-maxEntries+1)
	assert.False(t, rest.More)
	assert.Len(t, read(5, LogQuery{From: &last}).Entries, 5, "it was cleared")
}

// A babblingBMC spoils a byte of many answers, and cuts some short.
type babblingBMC struct {
	quirkyBMC
	random *rand.Rand
}

func (b *babblingBMC) Send(ctx context.Context, lun uint8, request types.Request) ([]byte, error) {
	if r, ok := request.(*storage.GetSDRRequest); ok {
		r.RecordID %= uint16(len(b.records) + 1)
	}
	answer, err := b.quirkyBMC.Send(ctx, lun, request)
	if b.random.IntN(3) == 0 {
		answer[b.random.IntN(len(answer))] = byte(b.random.Uint32())
	}
	if b.random.IntN(10) == 0 {
		answer = answer[:b.random.IntN(len(answer))]
	}
	return answer, err
}

func TestNoAnswerCrashesTheReaderOrKeepsItGoing(t *testing.T) {
	for seed := range uint64(500) {
		b := &babblingBMC{quirkyBMC{records: [][]byte{fan(1, "One"), fan(2, "Two")}, entries: 3, smallBuffer: seed%2 == 0}, rand.New(rand.NewPCG(seed, 0))}
		_, _ = (&Reader{}).Read(t.Context(), b, LogQuery{})
		require.Less(t, b.requests, 1000, "seed %d", seed)
	}
}
