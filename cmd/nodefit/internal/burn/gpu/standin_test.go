package gpu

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

	"nodefit.io/nodefit/internal/testreport"
	"nodefit.io/nodefit/probes/host"
	"nodefit.io/nodefit/test/need"
	"nodefit.io/nodefit/test/standin"
)

// These tests run the real nodefit-cuda and nodefit-nvml against stand-ins for NVIDIA's
// libraries, on a host that is laid out in a folder.

const (
	top      = "../../../../../"
	childDir = top + "cmd/nodefit-cuda"

	version = "570.211.01"
	libDir  = "run/nvidia/driver/usr/lib64/"

	gpu0, gpu1, gpu2, gpu3 = "0000:1a:00.0", "0000:2a:00.0", "0000:3a:00.0", "0000:4a:00.0"

	cudaLibrary, compilerLibrary, nvmlLibrary = "libcuda.so.", "libnvidia-ptxjitcompiler.so.", "libnvidia-ml.so."
)

// built holds the children and the stand-ins.
var built string

func TestMain(m *testing.M) {
	var err error
	if built, err = os.MkdirTemp("", "nodefit-gpu-"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(built)
	os.Setenv("PATH", built+":"+os.Getenv("PATH"))
	for _, name := range []string{visibleDevices, "NVIDIA_VISIBLE_DEVICES", "KUBERNETES_SERVICE_HOST"} {
		os.Unsetenv(name)
	}
	m.Run()
}

// fromToolkit returns the path of a file of the CUDA toolkit.
func fromToolkit(t *testing.T, name string) string {
	t.Helper()
	found, _ := filepath.Glob(filepath.Join(os.Getenv("NODEFIT_CUDA_TOOLKIT"), name))
	if len(found) == 0 {
		need.Missing(t, name+" under $NODEFIT_CUDA_TOOLKIT (conda-forge's cuda-nvcc-tools and cuda-cudart-dev_linux-64)")
	}
	return found[0]
}

var (
	buildOnce sync.Once
	errBuild  error
)

func build(t *testing.T) {
	t.Helper()
	need.Program(t, "gcc", "gcc")
	cudaHeader := fromToolkit(t, "targets/*/include/cuda.h")
	// "go test" notes the files that a test opens, but not those that its children do.
	for _, dir := range []string{"testdata", childDir, childDir + "/ptx", top + "cmd/nodefit-nvml", top + "test/gpu/testdata"} {
		_, err := os.ReadDir(dir)
		require.NoError(t, err)
	}
	buildOnce.Do(func() { errBuild = buildAll(filepath.Dir(cudaHeader)) })
	require.NoError(t, errBuild)
}

func buildAll(cudaHeaders string) error {
	headers, err := standin.NVMLHeaders()
	if err != nil {
		return err
	}
	gcc := func(library string, args ...string) []string {
		return append([]string{"gcc", "-shared", "-fPIC", "-Wall", "-Werror", "-Wl,-soname," + library + "1", "-o", filepath.Join(built, library)}, args...)
	}
	return standin.Build(
		[]string{"go", "build", "-o", built, childDir, top + "cmd/nodefit-nvml"},
		gcc(cudaLibrary, "-I", cudaHeaders, "-I", childDir, "testdata/cuda.c"),
		gcc(compilerLibrary, "-O3", "testdata/ptx.c"),
		gcc(nvmlLibrary, "-I", headers, top+"test/gpu/testdata/nvml.c"),
	)
}

// A board is a host in a folder.
type board struct {
	t   *testing.T
	dir string
}

func emptyBoard(t *testing.T) board {
	b := board{t, t.TempDir()}
	b.write("proc/sys/kernel/random/boot_id", "8d5b1c3e")
	b.write("sys/class/dmi/id/product_name", "Rack 9000")
	return b
}

// newBoard has NVIDIA GPUs, and their driver as the GPU Operator installs it. testdata/cuda.c describes the scenario.
func newBoard(t *testing.T, gpus int, scenario string) board {
	build(t)
	b := emptyBoard(t)
	b.write("sys/module/nvidia/version", version)
	b.write("run/nvidia/driver/dev/nvidiactl", "")
	for i, address := range []string{gpu0, gpu1, gpu2, gpu3}[:gpus] {
		b.plug(address, "0x10de", "0x030200", "nvidia")
		b.write(fmt.Sprint("run/nvidia/driver/dev/nvidia", i), "")
	}
	for _, library := range []string{cudaLibrary, compilerLibrary, nvmlLibrary} {
		content, err := os.ReadFile(filepath.Join(built, library))
		require.NoError(t, err)
		b.write(libDir+library+version, string(content))
		b.link(libDir+library+"1", "/"+libDir+library+version) // which leads nowhere outside the host's root
	}
	b.write(libDir+"scenario", fmt.Sprintf("count %d\n%s", gpus, scenario))
	return b
}

// deviceDir puts each device under a root port of its own.
func deviceDir(address string) string {
	return "sys/devices/pci" + address[:7] + "/port/" + address
}

func (b board) plug(address, vendor, class, driver string) {
	dir := deviceDir(address)
	b.write(dir+"/vendor", vendor)
	b.write(dir+"/class", class)
	b.write(dir+"/../max_link_width", "16")
	b.write(dir+"/../max_link_speed", "32.0 GT/s PCIe")
	b.link("sys/bus/pci/devices/"+address, "/"+dir)
	if driver != "" {
		b.link(dir+"/driver", "/sys/bus/pci/drivers/"+driver)
	}
}

// path makes the folder that a file is to be in.
func (b board) path(name string) string {
	name = filepath.Join(b.dir, name)
	require.NoError(b.t, os.MkdirAll(filepath.Dir(name), 0o755))
	return name
}

func (b board) write(name, content string) {
	require.NoError(b.t, os.WriteFile(b.path(name), []byte(content), 0o644))
}
func (b board) link(name, target string) { require.NoError(b.t, os.Symlink(target, b.path(name))) }
func (b board) remove(name string)       { require.NoError(b.t, os.Remove(b.path(name))) }

func (b board) host() *host.Host {
	h, err := host.Live(b.dir)
	require.NoError(b.t, err)
	return h
}

// options never lead to a real GPU of the machine that runs the tests.
func (b board) options() Options { return Options{Strict: true, ownRoot: emptyBoard(b.t).dir} }

// run does the least amount of work, so that nothing depends on the real clock.
func (b board) run(o Options) testreport.Test { return o.Run(b.t.Context(), b.host(), 0) }

// contexts maps the number of each GPU that was opened to the processes that opened it.
func (b board) contexts() map[int][]int {
	text, err := os.ReadFile(b.path(libDir + "contexts"))
	if !errors.Is(err, fs.ErrNotExist) {
		require.NoError(b.t, err)
	}
	opened := map[int][]int{}
	for line := range strings.Lines(string(text)) {
		var gpu, pid int
		_, err := fmt.Sscan(line, &gpu, &pid)
		require.NoError(b.t, err)
		opened[gpu] = append(opened[gpu], pid)
	}
	return opened
}
