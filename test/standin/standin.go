// Package standin builds the C stand-ins for NVIDIA's libraries, and the children that load them.
package standin

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
)

// NVMLHeaders returns the folder that has nvml.h, and downloads its module if need be.
func NVMLHeaders() (string, error) {
	dir, err := exec.Command("go", "list", "-f", "{{.Dir}}", "github.com/NVIDIA/go-nvml/pkg/nvml").Output()
	if err != nil {
		return "", fmt.Errorf("find nvml.h: %w", err)
	}
	return strings.TrimSpace(string(dir)), nil
}

// Build runs commands such as gcc and "go build" in order, with cgo on. It stops at the first that fails.
func Build(commands ...[]string) error {
	for _, args := range commands {
		cmd := exec.Command(args[0], args[1:]...)
		cmd.Env = append(os.Environ(), "CGO_ENABLED=1")
		if out, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("%s: %w\n%s", cmd, err, out)
		}
	}
	return nil
}
