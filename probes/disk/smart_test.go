package disk

import (
	"math/rand/v2"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
)

// ataDrive answers as a drive in a power mode does, with its registers in the given format of sense data.
func ataDrive(power byte, failing bool, senseOf func(ataRegisters) []byte) sender {
	return func(command []byte, _ int) (data, sense []byte, err error) {
		switch {
		case command[14] == ataCheckPower:
			return nil, senseOf(ataRegisters{count: power}), nil
		case command[4] == smartReadData:
			data = make([]byte, 512)
			copy(data[2:], []byte{5, 0x33, 0, 100, 100, 0x08, 0x01, 0x55, 0x55, 0, 0, 0, 197, 0x12, 0, 100, 100, 3})
			return data, nil, nil
		case failing:
			return nil, senseOf(ataRegisters{lbaMid: 0xf4, lbaHigh: 0x2c}), nil
		}
		return nil, senseOf(ataRegisters{lbaMid: 0x4f, lbaHigh: 0xc2}), nil
	}
}

func TestATAHealth(t *testing.T) {
	for name, senseOf := range map[string]func(ataRegisters) []byte{
		"descriptor": func(r ataRegisters) []byte {
			return []byte{0x72, 1, 0, 0x1d, 0, 0, 0, 14, 9, 12, 0, 0, 0, r.count, 0, 0, 0, r.lbaMid, 0, r.lbaHigh, 0, 0x50}
		},
		"fixed": func(r ataRegisters) []byte {
			return []byte{0x70, 0, 1, 0, 0x50, 0, r.count, 10, 0, 0, r.lbaMid, r.lbaHigh, 0, 0x1d, 0, 0, 0, 0}
		},
	} {
		for _, failing := range []bool{false, true} {
			got, err := askATA(ataDrive(0xff, failing, senseOf))
			assert.NoError(t, err, name)
			assert.Equal(t, health{Failing: failing, Remapped: new(uint64(264)), Pending: new(uint64(3))}, got, name)
		}
		_, err := askATA(ataDrive(0, false, senseOf))
		assert.ErrorIs(t, err, errAsleep, name)
	}
}

func scsiDrive(pages map[byte][]byte) sender {
	return func(command []byte, _ int) (data, sense []byte, err error) {
		page := command[2] & 0x3f
		if pages[page] == nil {
			return nil, []byte{0x70, 0, 5}, nil
		}
		return append([]byte{page, 0, 0, byte(len(pages[page]))}, pages[page]...), nil, nil
	}
}

func TestSCSIHealth(t *testing.T) {
	for code, failing := range map[byte]bool{0: false, 0x0b: false, 0x5d: true} {
		got, err := askSCSI(scsiDrive(map[byte][]byte{
			pageList:       {pageList, pageReads, pageSolidState, pageExceptions},
			pageReads:      {0, 5, 2, 2, 0xff, 0xff, 0, 6, 2, 4, 0, 0, 1, 2},
			pageSolidState: {0, 1, 3, 4, 0, 0, 0, 42},
			pageExceptions: {0, 0, 3, 3, code, 0, 38},
		}))
		assert.NoError(t, err)
		assert.Equal(t, health{Failing: failing, Unreadable: new(uint64(258)), WearPercent: new(uint64(42))}, got)
	}
	_, err := askSCSI(scsiDrive(nil))
	assert.ErrorIs(t, err, errNoHealth)
}

func TestNoAnswerOfADrivesCausesACrash(t *testing.T) {
	random := rand.NewChaCha8([32]byte{7})
	noise := func(most int) []byte {
		b := make([]byte, int(random.Uint64()%uint64(most+1)))
		_, _ = random.Read(b)
		return b
	}
	for range 2000 {
		assert.NotPanics(t, func() {
			_, _ = askATA(func(_ []byte, size int) ([]byte, []byte, error) { return noise(size), noise(32), nil })
			_, _ = askSCSI(scsiDrive(map[byte][]byte{
				pageList: {pageReads, pageSolidState, pageExceptions}, pageReads: noise(40), pageSolidState: noise(12), pageExceptions: noise(12),
			}))
		})
	}
}

func TestTheRequestHasTheKernelsLayout(t *testing.T) {
	assert.EqualValues(t, 88, unsafe.Sizeof(sgRequest{}))
	assert.EqualValues(t, 64, unsafe.Offsetof(sgRequest{}.status))
}

func TestParseFailedPaths(t *testing.T) {
	assert.Equal(t, []string{"8:32", "65:0"}, parseFailedPaths("2 0 0 0 2 1 A 0 2 2 8:16 A 0 0 1 8:32 F 1 0 1 E 0 1 2 65:0 F 12 0 1 "))
}
