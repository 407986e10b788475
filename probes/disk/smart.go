package disk

import (
	"cmp"
	"encoding/binary"
	"slices"

	"golang.org/x/sys/unix"

	"nodefit.io/nodefit/probes/host"
)

// These are errnos, so that they are the same errors in a capture.
const (
	// errNoHealth is for a drive that keeps no health, such as a RAID controller's volume.
	errNoHealth = unix.EOPNOTSUPP
	// errAsleep is for one that would have to spin up to answer.
	errAsleep = unix.EAGAIN
)

// A sender sends one SCSI command that reads up to size bytes. With a check condition, sense is not empty.
type sender func(command []byte, size int) (data, sense []byte, err error)

// askHealth only reads. It may hang.
func askHealth(h *host.Host, d drive) (health, error) {
	device, err := h.Open("/dev/" + d.name)
	if err != nil {
		return health{}, err
	}
	defer device.Close()
	send := func(command []byte, size int) ([]byte, []byte, error) { return sendSCSI(device, command, size) }
	if d.ata {
		return askATA(send)
	}
	return askSCSI(send)
}

// ATA commands and SMART's subcommands, from ACS-4.
const (
	ataCheckPower     = 0xe5
	ataSMART          = 0xb0
	smartReadData     = 0xd0
	smartReturnStatus = 0xda
)

// SMART attributes whose meaning makers agree on.
const (
	attributeRemapped   = 5
	attributeUnreadable = 187
	attributePending    = 197
	attributeDamaged    = 199
)

// ataCommand wraps a command in ATA PASS-THROUGH (16), from SAT-4. One that reads gets one
// sector. One that does not asks for the drive's registers in the sense data.
func ataCommand(command, feature byte, reads bool) []byte {
	c := make([]byte, 16)
	c[0], c[4], c[14] = 0x85, feature, command
	if command == ataSMART {
		c[10], c[12] = 0x4f, 0xc2
	}
	if reads {
		c[1], c[2], c[6] = 4<<1, 0x0e, 1
	} else {
		c[1], c[2] = 3<<1, 0x20
	}
	return c
}

type ataRegisters struct{ count, lbaMid, lbaHigh byte }

// parseRegisters reads either format of sense data.
func parseRegisters(sense []byte) (ataRegisters, bool) {
	const returnDescriptor, registersAvailable = 0x09, 0x1d
	switch {
	case len(sense) >= 22 && sense[0]&0x7f == 0x72 && sense[8] == returnDescriptor:
		return ataRegisters{count: sense[13], lbaMid: sense[17], lbaHigh: sense[19]}, true
	case len(sense) >= 14 && sense[0]&0x7f == 0x70 && sense[12] == 0 && sense[13] == registersAvailable:
		return ataRegisters{count: sense[6], lbaMid: sense[10], lbaHigh: sense[11]}, true
	}
	return ataRegisters{}, false
}

func askATA(send sender) (h health, err error) {
	_, sense, err := send(ataCommand(ataCheckPower, 0, false), 0)
	if err != nil {
		return h, err
	}
	if r, ok := parseRegisters(sense); ok && r.count <= 1 {
		return h, errAsleep
	}
	const sector = 512
	data, sense, err := send(ataCommand(ataSMART, smartReadData, true), sector)
	if err != nil || len(sense) > 0 || len(data) < sector {
		return h, cmp.Or[error](err, errNoHealth)
	}
	// Thirty attributes of twelve bytes follow a version number. Makers pack other things into the top of the raw value.
	for attribute := range slices.Chunk(data[2:362], 12) {
		raw := uint64(binary.LittleEndian.Uint16(attribute[5:]))
		switch attribute[0] {
		case attributeRemapped:
			h.Remapped = &raw
		case attributeUnreadable:
			h.Unreadable = &raw
		case attributePending:
			h.Pending = &raw
		case attributeDamaged:
			h.Damaged = &raw
		}
	}
	_, sense, err = send(ataCommand(ataSMART, smartReturnStatus, false), 0)
	r, _ := parseRegisters(sense)
	h.Failing = r.lbaMid == 0xf4 && r.lbaHigh == 0x2c
	return h, err
}

// Log pages and their parameters, from SPC-5 and SBC-4.
const (
	pageList, pageWrites, pageReads, pageSolidState, pageExceptions = 0x00, 0x02, 0x03, 0x11, 0x2f

	parameterException, parameterWear, parameterUncorrected = 0, 1, 6
	// failurePredicted is the sense code of an exception that is more than a warning about heat.
	failurePredicted = 0x5d
)

func askSCSI(send sender) (h health, err error) {
	offered, err := logPage(send, pageList)
	if err != nil {
		return h, err
	}
	if !slices.Contains(offered, pageExceptions) {
		return h, errNoHealth
	}
	parameter := func(page byte, code uint16) []byte {
		if err != nil || !slices.Contains(offered, page) {
			return nil
		}
		var body []byte
		body, err = logPage(send, page)
		return logParameter(body, code)
	}
	if exception := parameter(pageExceptions, parameterException); len(exception) > 0 {
		h.Failing = exception[0] == failurePredicted
	}
	if wear := parameter(pageSolidState, parameterWear); len(wear) >= 4 {
		h.WearPercent = new(uint64(wear[3]))
	}
	if reads, writes := parameter(pageReads, parameterUncorrected), parameter(pageWrites, parameterUncorrected); reads != nil {
		h.Unreadable = new(bigEndian(reads) + bigEndian(writes))
	}
	return h, err
}

// logPage sends LOG SENSE, and returns the page without its header.
func logPage(send sender, page byte) ([]byte, error) {
	const size, cumulative = 252, 0x40
	data, sense, err := send([]byte{0x4d, 0, cumulative | page, 0, 0, 0, 0, 0, size, 0}, size)
	if err != nil {
		return nil, err
	}
	if len(sense) > 0 || len(data) < 4 || data[0]&0x3f != page {
		return nil, errNoHealth
	}
	return data[4:min(len(data), 4+int(binary.BigEndian.Uint16(data[2:])))], nil
}

func logParameter(page []byte, code uint16) []byte {
	for len(page) >= 4 && len(page) >= 4+int(page[3]) {
		end := 4 + int(page[3])
		if binary.BigEndian.Uint16(page) == code {
			return page[4:end]
		}
		page = page[end:]
	}
	return nil
}

func bigEndian(value []byte) (n uint64) {
	for _, b := range value {
		n = n<<8 | uint64(b)
	}
	return n
}
