package smbios

import (
	"encoding/binary"
	"io/fs"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodefit.io/nodefit/probes/probetest"
)

const (
	ddr5, flash            = 0x22, 0x09
	registered, persistent = 1 << 13, 1 << 12
	gib                    = 1 << 30

	systemStructure = "\x01\x08\x00\x01\x01\x02\x00\x00Acme\x00SERIAL-1\x00\x00"
)

func device(size uint16, extendedMiB uint32, kind byte, detail uint16) string {
	fields := make([]byte, 0x28)
	fields[0], fields[1], fields[0x12] = 17, byte(len(fields)), kind
	binary.LittleEndian.PutUint16(fields[0x0c:], size)
	binary.LittleEndian.PutUint16(fields[0x13:], detail)
	binary.LittleEndian.PutUint32(fields[0x1c:], extendedMiB)
	return string(fields) + "DIMM_A1\x00SERIAL-2\x00\x00"
}

func TestMemoryModules(t *testing.T) {
	small, large := device(16384, 0, ddr5, registered), device(0x7fff, 65536, ddr5, registered)
	for name, tc := range map[string]struct {
		files files
		want  []uint64
		err   error
	}{
		"the whole table": {files: files{tablePath: systemStructure + small + device(0, 0, 2, 0) + large}, want: []uint64{16 * gib, 64 * gib}},
		"single entries": {
			files: files{entriesDir + "/1-0/raw": systemStructure, entriesDir + "/17-0/raw": small, entriesDir + "/17-1/raw": large},
			want:  []uint64{16 * gib, 64 * gib},
		},
		"flash and persistent memory": {
			files: files{tablePath: small + device(0x8000|4096, 0, flash, 0) + device(0x7fff, 131072, 0x1f, persistent)}, want: []uint64{16 * gib},
		},
		"a size that is not known": {files: files{tablePath: small + device(0xffff, 0, ddr5, 0)}},
		"a structure cut short":    {files: files{tablePath: small + "\x11\x06\x00\x00\x00\x00\x00\x00"}},
		"no tables":                {err: fs.ErrNotExist},
	} {
		t.Run(name, func(t *testing.T) {
			sizes, err := MemoryModules(probetest.New(t, tc.files).Env().Host)
			assert.ErrorIs(t, err, tc.err)
			assert.Equal(t, tc.want, sizes)
		})
	}
}

func TestOnlyTheStructuresInUseAreKept(t *testing.T) {
	kept := string(keepUsed([]byte(systemStructure + device(1024, 0, ddr5, 0))))
	assert.Equal(t, device(1024, 0, ddr5, 0), kept)
}

// A capture holds the redacted table, and replay redacts it again.
func FuzzTable(f *testing.F) {
	f.Add([]byte(systemStructure + device(0x7fff, 65536, ddr5, registered)))
	f.Add([]byte("\x11\x00\x00\x00"))
	f.Add([]byte("\x09\x05\x00\x00\x07cut short"))
	f.Fuzz(func(t *testing.T, table []byte) {
		kept := keepUsed(table)
		require.Equal(t, kept, keepUsed(kept))
		for _, s := range parseTable(kept) {
			deviceSize(s.fields)
			assert.NotContains(t, s.textAt(serialOffset), "\x00")
		}
	})
}
