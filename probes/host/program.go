package host

import (
	"cmp"
	"debug/elf"
	"io"
	"path"
	"strings"

	"golang.org/x/sys/unix"
)

const (
	// headerSize is how much of a program the kernel reads to decide how to run it.
	headerSize = 256
	// maxInterpreters is the longest chain that the kernel follows: four scripts, a program and its loader.
	maxInterpreters = 6
)

// touchFiles reads what the kernel will read to start the command: the working folder, the
// program's header, and those of its interpreters. If one of them hangs, it then holds up only
// this goroutine. Errors are left for the start to report.
func (c Command) touchFiles() {
	root := &Host{root: cmp.Or(c.Chroot, "/")}
	dir, program := cmp.Or(c.Dir, "/proc/self/cwd"), c.Path
	_, _ = root.stat(dir)
	for i := 0; i <= maxInterpreters && program != ""; i++ {
		if !path.IsAbs(program) {
			program = dir + "/" + program
		}
		program = root.interpreterOf(program)
	}
}

// interpreterOf returns the file that the kernel opens next in order to run a program: a
// script's interpreter or a dynamic loader. It returns nothing if there is none.
func (h *Host) interpreterOf(name string) string {
	if info, err := h.stat(name); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	file, err := h.Open(name)
	if err != nil {
		return ""
	}
	defer file.Close()
	header, _ := io.ReadAll(io.LimitReader(file, headerSize))
	if script, ok := strings.CutPrefix(string(header), "#!"); ok {
		if words := strings.Fields(script); len(words) > 0 {
			return words[0]
		}
	}
	return loaderOf(file)
}

func loaderOf(file io.ReaderAt) string {
	program, err := elf.NewFile(file)
	if err != nil {
		return ""
	}
	for _, segment := range program.Progs {
		if segment.Type == elf.PT_INTERP {
			name, _ := io.ReadAll(io.LimitReader(segment.Open(), unix.PathMax))
			return unix.ByteSliceToString(name)
		}
	}
	return ""
}
