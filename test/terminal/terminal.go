// Package terminal gives a test a real pseudo-terminal.
package terminal

import (
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// Show returns what a program shows on a pseudo-terminal of that width.
func Show(t *testing.T, width uint16, program func(terminal *os.File)) string {
	t.Helper()
	screen, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	require.NoError(t, err)
	defer screen.Close()
	fd := int(screen.Fd())
	require.NoError(t, unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0))
	require.NoError(t, unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &unix.Winsize{Row: 24, Col: width}))
	number, err := unix.IoctlGetUint32(fd, unix.TIOCGPTN)
	require.NoError(t, err)
	terminal, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	require.NoError(t, err)

	// It reads meanwhile, since a terminal holds only a few kilobytes.
	shown := make(chan []byte, 1)
	go func() {
		text, _ := io.ReadAll(screen) // a terminal that is closed ends in EIO
		shown <- text
	}()
	func() {
		defer terminal.Close()
		program(terminal)
	}()
	return strings.ReplaceAll(string(<-shown), "\r\n", "\n")
}

var colourCode = regexp.MustCompile("\x1b\\[[0-9;]+m")

// WithoutColour removes the codes of colours, and no others.
func WithoutColour(text string) string { return colourCode.ReplaceAllString(text, "") }
