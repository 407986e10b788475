package ipmi

import (
	"context"
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"
	"unsafe"

	"github.com/bougou/go-ipmi/pkg/open"
	"github.com/bougou/go-ipmi/pkg/types"
	"golang.org/x/sys/unix"

	"nodefit.io/nodefit/probes/host"
)

// DevicePath is the kernel's device for the first BMC.
const DevicePath = "/dev/ipmi0"

// answerLimit is how long one request may take. The kernel usually gives up a little sooner.
const answerLimit = 10 * time.Second

var errNoAnswer = fmt.Errorf("the BMC does not answer in time: %w", os.ErrDeadlineExceeded)

// A Device is a [Conn] through the kernel. Each has its own queue of answers, so other programs
// can use the BMC meanwhile.
type Device struct {
	file *os.File
	raw  syscall.RawConn
	sent int64
}

// Open opens the host's device.
func Open(h *host.Host) (*Device, error) {
	file, err := h.Open(DevicePath)
	if err != nil {
		return nil, err
	}
	raw, err := file.SyscallConn()
	if err != nil {
		file.Close()
		return nil, err
	}
	return &Device{file: file, raw: raw}, nil
}

// Close releases the device.
func (d *Device) Close() { d.file.Close() }

// Send implements [Conn].
func (d *Device) Send(ctx context.Context, lun uint8, request types.Request) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, answerLimit)
	defer cancel()
	if ctx.Err() != nil {
		return nil, errNoAnswer
	}
	d.sent++
	if err := d.submit(lun, request); err != nil {
		return nil, fmt.Errorf("send to %s: %w", DevicePath, err)
	}
	deadline, _ := ctx.Deadline()
	if err := d.file.SetReadDeadline(deadline); err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() {
		if errors.Is(context.Cause(ctx), context.Canceled) {
			_ = d.file.SetReadDeadline(time.Now()) // so that a stopping agent does not wait
		}
	})()
	answer, err := d.receive()
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return nil, errNoAnswer
	} else if err != nil {
		return nil, fmt.Errorf("receive from %s: %w", DevicePath, err)
	}
	return answer, nil
}

func (d *Device) submit(lun uint8, request types.Request) error {
	data, command := request.Pack(), request.Command()
	address := &open.IPMI_SYSTEM_INTERFACE_ADDR{AddrType: open.IPMI_SYSTEM_INTERFACE_ADDR_TYPE, Channel: open.IPMI_BMC_CHANNEL, LUN: lun}
	message := &open.IPMI_REQ{
		Addr: unsafe.Pointer(address), AddrLen: int(unsafe.Sizeof(*address)), MsgID: d.sent,
		Msg: open.IPMI_MSG{NetFn: uint8(command.NetFn), Cmd: command.ID, DataLen: uint16(len(data)), Data: unsafe.SliceData(data)},
	}
	var err error
	controlErr := d.raw.Control(func(fd uintptr) { err = ioctl(fd, open.IPMICTL_SEND_COMMAND, unsafe.Pointer(message)) })
	return errors.Join(controlErr, err)
}

// receive skips late answers to earlier requests.
func (d *Device) receive() (answer []byte, err error) {
	buffer, address := make([]byte, open.IPMI_BUF_SIZE), &open.IPMI_ADDR{}
	waitErr := d.raw.Read(func(fd uintptr) (done bool) {
		for {
			message := &open.IPMI_RECV{
				Addr: unsafe.Pointer(address), AddrLen: int(unsafe.Sizeof(*address)),
				Msg: open.IPMI_MSG{Data: &buffer[0], DataLen: uint16(len(buffer))},
			}
			if err = ioctl(fd, open.IPMICTL_RECEIVE_MSG_TRUNC, unsafe.Pointer(message)); err != nil {
				return !errors.Is(err, unix.EAGAIN)
			}
			if message.MsgID == d.sent {
				answer = buffer[:message.Msg.DataLen]
				return true
			}
		}
	})
	if waitErr != nil {
		return nil, waitErr
	}
	return answer, err
}

func ioctl(fd, request uintptr, argument unsafe.Pointer) error {
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, fd, request, uintptr(argument)); errno != 0 {
		return errno
	}
	return nil
}
