package ipmi

import (
	"context"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/bougou/go-ipmi/pkg/command/storage"
	"github.com/bougou/go-ipmi/pkg/types"
)

// maxEntries is how many entries one reading takes. A full log has thousands.
const maxEntries = 256

// A Log is a stretch of the BMC's event log.
type Log struct {
	// Now is the BMC's clock.
	Now  Time `json:"now"`
	Full bool `json:"full,omitempty"`
	// Entries start with the one that was asked for, if it is still there. More says that others follow.
	Entries []Entry `json:"entries,omitempty"`
	More    bool    `json:"more,omitempty"`
}

// A LogQuery says where to start reading.
type LogQuery struct {
	// From is the last entry that has been seen, if any.
	From *Entry
	// MaxAge, unless it is zero, lets a log with no newer entry be cut to its last.
	MaxAge time.Duration
}

// A Time is by the BMC's clock, in seconds. Until that is set, it counts from the BMC's start.
type Time uint32

// Since returns how long ago another time was. That is not known if the clock was set or put back in between.
func (t Time) Since(earlier Time) (_ time.Duration, known bool) {
	const lastUnset, never = 0x20000000, 0xffffffff
	if t == never || earlier > t || (t <= lastUnset) != (earlier <= lastUnset) {
		return 0, false
	}
	return time.Duration(t-earlier) * time.Second, true
}

// An Entry is one record of the log. As text it is its bytes in hexadecimal.
type Entry [16]byte

func (e Entry) String() string { return fmt.Sprintf("% x", e[:]) }

// MarshalText implements [encoding.TextMarshaler].
func (e Entry) MarshalText() ([]byte, error) { return []byte(e.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (e *Entry) UnmarshalText(text []byte) error {
	data, err := hex.DecodeString(strings.ReplaceAll(string(text), " ", ""))
	if err != nil || len(data) != len(e) {
		return fmt.Errorf("%.60q is not a log entry of %d bytes in hexadecimal", text, len(e))
	}
	*e = Entry(data)
	return nil
}

func (e Entry) id() uint16 { return binary.LittleEndian.Uint16(e[:]) }

// Time is when the entry was made. Some makers' own entries do not say.
func (e Entry) Time() Time {
	const firstWithoutTime = 0xe0
	if e[2] >= firstWithoutTime {
		return 0xffffffff
	}
	return Time(binary.LittleEndian.Uint32(e[3:]))
}

// Event decodes the entry. It is nil for one in a maker's own format.
func (e Entry) Event() *types.SELStandard {
	if sel, err := types.ParseSEL(e[:]); err == nil {
		return sel.Standard
	}
	return nil
}

func readLog(ctx context.Context, c Conn, query LogQuery) (*Log, error) {
	var info storage.GetSELInfoResponse
	if err := exchange(ctx, c, 0, &storage.GetSELInfoRequest{}, &info); err != nil {
		return nil, err
	}
	log := &Log{Full: info.OperationSupport.Overflow || info.Entries > 0 && int(info.FreeBytes) < len(Entry{})}
	if err := log.readClock(ctx, c); err != nil {
		return nil, err
	}
	if info.Entries == 0 {
		return log, nil
	}
	start := uint16(firstRecord)
	added := Time(info.RecentAdditionTime.Unix())
	if age, known := log.Now.Since(added); query.MaxAge > 0 && added != 0 && known && age > query.MaxAge {
		start = lastRecord
	}
	if query.From != nil {
		entry, _, err := readEntry(ctx, c, query.From.id())
		if err != nil && !refusedWith(err, noSuchEntry...) {
			return nil, err
		}
		if entry == *query.From {
			start = entry.id()
		}
	}
	err := log.readFrom(ctx, c, start)
	if len(log.Entries) == 0 && err != nil {
		return nil, err
	}
	// Again, or an entry that came meanwhile would seem to be from the future.
	if clockErr := log.readClock(ctx, c); err == nil {
		err = clockErr
	}
	return log, err
}

var noSuchEntry = []types.CompletionCode{types.CodeRequestedDataNotPresent, types.CodeParameterOutOfRange, types.CodeRequestDataFieldInvalid}

func (l *Log) readClock(ctx context.Context, c Conn) error {
	var clock storage.GetSELTimeResponse
	err := exchange(ctx, c, 0, &storage.GetSELTimeRequest{}, &clock)
	if err == nil {
		l.Now = Time(clock.Time.Unix())
	}
	return err
}

func (l *Log) readFrom(ctx context.Context, c Conn, id uint16) error {
	for l.More = true; l.More && len(l.Entries) < maxEntries; {
		entry, next, err := readEntry(ctx, c, id)
		if err != nil {
			return err
		}
		l.Entries, id = append(l.Entries, entry), next
		l.More = next != lastRecord && !slices.ContainsFunc(l.Entries, func(e Entry) bool { return e.id() == next })
	}
	return nil
}

func readEntry(ctx context.Context, c Conn, id uint16) (entry Entry, next uint16, err error) {
	var answer storage.GetSELEntryResponse
	if err := exchange(ctx, c, 0, &storage.GetSELEntryRequest{RecordID: id, ReadBytes: 0xff}, &answer); err != nil {
		return Entry{}, 0, err
	}
	if len(answer.Data) != len(entry) {
		return Entry{}, 0, fmt.Errorf("an entry of the event log: %w", errMalformed)
	}
	return Entry(answer.Data), answer.NextRecordID, nil
}
