// Package gpu_test runs the real nodefit-nvml, through dlopen, against a
// stand-in for NVIDIA's library, on a host that is laid out in a folder.
package gpu_test

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"nodefit.io/nodefit/test/lab"
	"nodefit.io/nodefit/test/need"
	"nodefit.io/nodefit/test/standin"
)

const (
	version = "570.211.01"
	libDir  = "run/nvidia/driver/usr/lib64"
	pciDir  = "sys/bus/pci/devices/"
	// gpu3 is where most scenarios put their fault.
	gpu3  = "0000:4a:00.0"
	uuid3 = "GPU-5c1f0e52-7d3a-4b6e-9a10-000000000003"

	current = "current.so"
	old     = "old.so"
)

// built holds nodefit-nvml and the stand-ins.
var built string

func TestMain(m *testing.M) {
	var err error
	if built, err = os.MkdirTemp("", "nodefit-gpu-"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(built)
	m.Run()
}

var build = sync.OnceValue(func() error {
	headers, err := standin.NVMLHeaders()
	if err != nil {
		return err
	}
	gcc := []string{"gcc", "-shared", "-fPIC", "-Wall", "-Werror", "-I", headers, "testdata/nvml.c", "-o"}
	return standin.Build(
		[]string{"go", "build", "-o", built, "../../cmd/nodefit-nvml"},
		append(gcc, filepath.Join(built, current)),
		append(gcc, filepath.Join(built, old), "-DOLD"),
	)
})

// A board is a host with eight NVIDIA GPUs, an NVSwitch and its Fabric Manager.
type board struct {
	*lab.Host
	t *testing.T
}

func addresses() (all []string) {
	for i := range 8 {
		all = append(all, fmt.Sprintf("0000:%02x:00.0", 0x1a+0x10*i))
	}
	return all
}

// newBoard makes a board that has no driver yet.
func newBoard(t *testing.T) board {
	t.Helper()
	need.Program(t, "gcc", "gcc")
	// "go test" notes the files that a test opens, but not those that its children do.
	for _, dir := range []string{"testdata", "../../cmd/nodefit-nvml"} {
		_, err := os.ReadDir(dir)
		require.NoError(t, err)
	}
	require.NoError(t, build())
	files := map[string]string{pciDir + "0000:05:00.0/vendor": "0x10de\n", pciDir + "0000:05:00.0/class": "0x068000\n"}
	files["proc/2/stat"], files["proc/811/stat"] = "2 (kthreadd) S 0", "811 (nv-fabricmanage) S 1"
	for _, address := range addresses() {
		files[pciDir+address+"/vendor"], files[pciDir+address+"/class"] = "0x10de\n", "0x030200\n"
	}
	return board{lab.NewHost(t, files), t}
}

// install sets the driver up as the GPU Operator does, with one of the stand-ins for its library.
func (b board) install(standIn string) board {
	b.t.Helper()
	library, err := os.ReadFile(filepath.Join(built, standIn))
	require.NoError(b.t, err)
	files := map[string]string{
		"sys/module/nvidia/version":            version + "\n",
		"run/nvidia/driver/dev/nvidiactl":      "",
		libDir + "/libnvidia-ml.so." + version: string(library),
	}
	for i := range addresses() {
		files[fmt.Sprint("run/nvidia/driver/dev/nvidia", i)] = ""
	}
	require.NoError(b.t, b.WriteAll(files))
	require.NoError(b.t, os.Symlink("libnvidia-ml.so."+version, b.beside("libnvidia-ml.so.1")))
	for _, address := range addresses() {
		require.NoError(b.t, os.Symlink("../../../bus/pci/drivers/nvidia", filepath.Join(b.Dir, pciDir, address, "driver")))
	}
	return b
}

func (b board) beside(name string) string { return filepath.Join(b.Dir, libDir, name) }

// play sets the scenario that testdata/nvml.c describes.
func (b board) play(scenario string) {
	b.t.Helper()
	require.NoError(b.t, b.Write(libDir+"/scenario", scenario))
}

// sessions lists the processes that have initialised the library.
func (b board) sessions() []string {
	b.t.Helper()
	pids, err := os.ReadFile(b.beside("sessions"))
	if !errors.Is(err, fs.ErrNotExist) {
		require.NoError(b.t, err)
	}
	return strings.Fields(string(pids))
}
