package disk

import (
	"fmt"
	"os"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// From scsi/sg.h.
const (
	sgIO         = 0x2285
	sgNoData     = -1
	sgFromDevice = -3
)

// commandTimeoutMS is long, because the kernel resets a drive whose command times out.
const commandTimeoutMS = 60_000

// sgRequest is the kernel's struct sg_io_hdr.
type sgRequest struct {
	interfaceID, direction   int32
	commandLen, maxSenseLen  uint8
	_                        uint16
	dataLen                  uint32
	data, command, sense     *byte
	timeoutMS                uint32
	_                        [2]uint32
	_                        uintptr
	status, _, _, senseLen   uint8
	hostStatus, driverStatus uint16
	residue                  int32
	_                        [2]uint32
}

// sendSCSI is a [sender] for an open drive.
func sendSCSI(device *os.File, command []byte, size int) (data, sense []byte, err error) {
	data, sense = make([]byte, size), make([]byte, 32)
	request := sgRequest{
		interfaceID: 'S', direction: sgNoData, timeoutMS: commandTimeoutMS,
		command: &command[0], commandLen: uint8(len(command)), sense: &sense[0], maxSenseLen: uint8(len(sense)),
	}
	var pinned runtime.Pinner
	defer pinned.Unpin()
	pinned.Pin(request.command)
	pinned.Pin(request.sense)
	if size > 0 {
		request.direction, request.data, request.dataLen = sgFromDevice, &data[0], uint32(size)
		pinned.Pin(request.data)
	}
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, device.Fd(), sgIO, uintptr(unsafe.Pointer(&request))); errno != 0 {
		return nil, nil, fmt.Errorf("SG_IO: %w", errno)
	}
	if request.senseLen == 0 && (request.status != 0 || request.hostStatus != 0) {
		return nil, nil, fmt.Errorf("the command failed with status %#x and host status %#x", request.status, request.hostStatus)
	}
	return data[:size-min(max(int(request.residue), 0), size)], sense[:min(int(request.senseLen), len(sense))], nil
}
