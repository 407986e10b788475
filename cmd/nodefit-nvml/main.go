//go:build cgo

// Command nodefit-nvml holds one short session with NVIDIA's management
// library and prints what it learned as JSON. The agent runs it as a child, so
// that a hang or crash in the driver ends with it and no GPU stays open.
//
//	nodefit-nvml [--workload] LIBRARY [NVIDIACTL]
//
// With --workload it also asks whether each GPU is in use.
// It exits 0 whenever it has printed a report, even one of a failure.
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/NVIDIA/go-nvml/pkg/dl"
	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"nodefit.io/nodefit/probes/gpu/nvdev"
	"nodefit.io/nodefit/probes/gpu/nvreport"
)

const (
	usage     = "usage: nodefit-nvml [--workload] LIBRARY [NVIDIACTL]\nfor example: nodefit-nvml libnvidia-ml.so.1"
	exitUsage = 64
	maxGPUs   = 256
)

func main() {
	args := os.Args[1:]
	withWorkload := len(args) > 0 && args[0] == "--workload"
	if withWorkload {
		args = args[1:]
	}
	if len(args) < 1 || len(args) > 2 || strings.HasPrefix(args[0], "-") {
		fmt.Fprintln(os.Stderr, usage)
		os.Exit(exitUsage)
	}
	control := "/dev/nvidiactl"
	if len(args) == 2 {
		control = args[1]
	}
	if err := json.NewEncoder(os.Stdout).Encode(queryNVML(args[0], control, withWorkload)); err != nil {
		fmt.Fprintln(os.Stderr, "nodefit-nvml:", err)
		os.Exit(1)
	}
}

// A library says which functions the loaded NVML has. Calling one that it lacks ends the process,
// so check with has before every call.
type library struct{ *dl.DynamicLibrary }

func (l library) has(symbol string) bool { return l.Lookup(symbol) == nil }

// requiredSymbols are the functions that every driver since 2013 has.
var requiredSymbols = []string{
	"nvmlInit_v2", "nvmlShutdown", "nvmlErrorString",
	"nvmlDeviceGetCount_v2", "nvmlDeviceGetHandleByIndex_v2",
}

// queryNVML loads the library at path and reads every GPU.
func queryNVML(path, control string, withWorkload bool) nvreport.Report {
	failed := func(cause nvreport.Cause, text string) nvreport.Report {
		return nvreport.Report{Failure: &nvreport.Failure{Cause: cause, Text: text}}
	}
	// go-nvml would load it too, but throws the loader's explanation away.
	lib := library{dl.New(path, dl.RTLD_LAZY|dl.RTLD_GLOBAL)}
	if err := lib.Open(); err != nil {
		return failed(nvreport.Unloadable, err.Error())
	}
	for _, symbol := range requiredSymbols {
		if !lib.has(symbol) {
			return failed(nvreport.Unloadable, "the library has no "+symbol)
		}
	}

	hidden := nvdev.Show(filepath.Dir(control))
	session := nvml.New(nvml.WithLibraryPath(path))
	if ret := session.Init(); ret != nvml.SUCCESS {
		if cause := failureCause(ret, control); cause != nvreport.NotReady || hidden == nil {
			return failed(cause, ret.Error())
		}
		return failed(nvreport.Denied, hidden.Error())
	}
	defer session.Shutdown() //nolint:errcheck // exiting closes the devices anyway
	count, ret := session.DeviceGetCount()
	if ret != nvml.SUCCESS {
		return failed(failureCause(ret, control), ret.Error())
	}

	var report nvreport.Report
	if lib.has("nvmlSystemGetCudaDriverVersion") {
		if version, ret := session.SystemGetCudaDriverVersion(); ret == nvml.SUCCESS {
			report.CUDA = version
		}
	}
	for i := range min(count, maxGPUs) {
		handle, ret := session.DeviceGetHandleByIndex(i)
		if ret == nvml.ERROR_NO_PERMISSION {
			return failed(nvreport.Denied, ret.Error())
		}
		// The agent knows from the PCI bus which GPU is left out.
		if ret != nvml.SUCCESS {
			continue
		}
		if g := readGPU(lib, handle, withWorkload); g.Address != "" {
			report.GPUs = append(report.GPUs, g)
		}
	}
	return report
}

// failureCause says why NVML did not start. NVML gives the same codes for a driver that is not
// ready and for a container that may not use it, so this opens the control device to tell them
// apart.
func failureCause(ret nvml.Return, control string) nvreport.Cause {
	switch ret {
	case nvml.ERROR_LIB_RM_VERSION_MISMATCH:
		return nvreport.Mismatch
	case nvml.ERROR_LIBRARY_NOT_FOUND:
		return nvreport.Unloadable
	case nvml.ERROR_NO_PERMISSION, nvml.ERROR_OPERATING_SYSTEM:
		return nvreport.Denied
	}
	f, err := os.OpenFile(control, os.O_RDWR, 0)
	if err == nil {
		f.Close()
	}
	if errors.Is(err, fs.ErrPermission) {
		return nvreport.Denied
	}
	return nvreport.NotReady
}
