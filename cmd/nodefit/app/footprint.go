package app

import (
	"os"
	"runtime"
	"runtime/debug"
	"syscall"

	"github.com/olekukonko/tablewriter/pkg/twwidth"
)

// gcPercent is half of Go's default. The agent makes little garbage, so
// collecting it sooner saves more memory than it costs CPU.
const gcPercent = 50

// shrinkRuntime sets the Go runtime up for a program that mostly sleeps, with one thread for
// Go code. A check that waits in a system call does not block that thread.
//
// The runtime allocates memory for every core before main runs (10 MiB for 384 cores), and
// never frees it. So unless GOMAXPROCS is already 1, the program sets it and starts again.
func shrinkRuntime() {
	if runtime.GOMAXPROCS(0) > 1 {
		if self, err := os.Executable(); err == nil && os.Setenv("GOMAXPROCS", "1") == nil {
			_ = syscall.Exec(self, os.Args, os.Environ()) // if this fails, the agent only uses more memory
		}
	}
	runtime.GOMAXPROCS(1)
	runtime.MemProfileRate = 0  // nothing serves the samples
	twwidth.SetCacheCapacity(0) // the IPMI library brings 0.4 MiB of it, for tables that we never print
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
}
