package host

import (
	"cmp"
	"path"
	"strings"

	"golang.org/x/sys/unix"
)

// headerSize is how much of a program the kernel reads to decide how to run it.
const headerSize = 256

// touchFiles reads what the kernel will read to start the command: the working folder, the
// program's header and a script's interpreter. If one of them hangs, it then holds up only this
// goroutine. Errors are left for the start to report.
func (c Command) touchFiles() {
	root := &Host{root: cmp.Or(c.Chroot, "/")}
	dir, program := cmp.Or(c.Dir, "/proc/self/cwd"), c.Path
	_, _ = root.stat(dir)
	if !path.IsAbs(program) {
		program = dir + "/" + program
	}
	if script, ok := strings.CutPrefix(root.header(program), "#!"); ok {
		if words := strings.Fields(script); len(words) > 0 {
			root.header(words[0])
		}
	}
}

// header returns the start of a regular file, or nothing.
func (h *Host) header(name string) string {
	if info, err := h.stat(name); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	fd, err := h.open(name, 0)
	if err != nil {
		return ""
	}
	defer unix.Close(fd)
	var header [headerSize]byte
	n, _ := descriptor(fd).Read(header[:])
	return string(header[:n])
}
