package agent

import (
	"runtime/debug"

	"nodefit.io/nodefit/config"
)

const (
	// largeFile is the size from which a config makes garbage that is worth collecting early.
	largeFile = 16 << 10
	// parseMemory is a soft limit for the Go runtime. The program's own pages come on top.
	parseMemory = 36 << 20
)

// parseFrugally parses a config. For a large one it spends time to save memory, which is scarce
// on every node at once when a config is rolled out.
func parseFrugally(loader config.Loader, data []byte) (*config.File, error) {
	if len(data) >= largeFile {
		usual := debug.SetMemoryLimit(-1) // a negative limit only reads it
		debug.SetMemoryLimit(min(usual, parseMemory))
		defer debug.SetMemoryLimit(usual)
		defer debug.FreeOSMemory()
	}
	return loader.Parse(data)
}
