//go:build cgo

package main

import (
	"encoding/binary"
	"fmt"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"nodefit.io/nodefit/probes/gpu/nvreport"
)

// A device fills in the report of one GPU.
type device struct {
	lib    library
	handle nvml.Device
	nvreport.GPU
}

// readGPU leaves the address empty if NVML cannot say which GPU the handle is.
func readGPU(lib library, handle nvml.Device, withWorkload bool) nvreport.GPU {
	d := &device{lib: lib, handle: handle}
	d.readIdentity()
	d.readRecovery()
	d.readMemory()
	d.readLinks()
	d.readFabric()
	d.readTemperatureAndPower()
	d.optionally(d.readSettings)
	d.optionally(d.readWear)
	if withWorkload {
		d.optionally(d.readWorkload)
	}
	return d.GPU
}

// try makes a call if the library has the function, and reports whether it answered.
func (d *device) try(symbol string, call func() nvml.Return) bool {
	if d.Lost || !d.lib.has(symbol) {
		return false
	}
	switch ret := call(); ret {
	case nvml.SUCCESS:
		return true
	case nvml.ERROR_GPU_IS_LOST:
		d.Lost = true
	case nvml.ERROR_RESET_REQUIRED:
		if d.Recovery == nil || *d.Recovery == nvreport.NoAction {
			d.Recovery = new(nvreport.Reset)
		}
	case nvml.ERROR_NOT_SUPPORTED, nvml.ERROR_NOT_FOUND, nvml.ERROR_FUNCTION_NOT_FOUND, nvml.ERROR_DEPRECATED,
		nvml.ERROR_INVALID_ARGUMENT, nvml.ERROR_ARGUMENT_VERSION_MISMATCH:
		// The ways in which a GPU or driver says that it has no such thing.
	default:
		d.Errors = append(d.Errors, fmt.Sprintf("%s: %v", symbol, ret))
	}
	return false
}

// get is try for a call that returns one value.
func get[T any](d *device, symbol string, call func() (T, nvml.Return)) (value T, ok bool) {
	var got T
	ok = d.try(symbol, func() (ret nvml.Return) {
		got, ret = call()
		return ret
	})
	if ok {
		value = got
	}
	return value, ok
}

// optionally makes queries that the GPU can be judged without. It reports whether any failed, and
// adds nothing to Errors.
func (d *device) optionally(read func()) (failed bool) {
	before := len(d.Errors)
	read()
	failed, d.Errors = len(d.Errors) > before, d.Errors[:before]
	return failed
}

func (d *device) readNameplate() {
	d.SerialFailed = d.optionally(func() { d.Serial, _ = get(d, "nvmlDeviceGetSerial", d.handle.GetSerial) })
	d.optionally(func() { d.VBIOS, _ = get(d, "nvmlDeviceGetVbiosVersion", d.handle.GetVbiosVersion) })
}

// readSettings reads what like GPUs should have alike.
func (d *device) readSettings() {
	d.ECCOn, _ = get(d, "nvmlDeviceGetEccMode", func() (*bool, nvml.Return) {
		current, _, ret := d.handle.GetEccMode()
		return new(current == nvml.FEATURE_ENABLED), ret
	})
	limit, _ := get(d, "nvmlDeviceGetEnforcedPowerLimit", d.handle.GetEnforcedPowerLimit)
	d.LimitMilliwatts = int(limit)

	d.PCIe.Generation, _ = get(d, "nvmlDeviceGetMaxPcieLinkGeneration", d.handle.GetMaxPcieLinkGeneration)
	// An idle GPU lowers its link's speed, and some lower the width too.
	if now, ok := get(d, "nvmlDeviceGetCurrPcieLinkGeneration", d.handle.GetCurrPcieLinkGeneration); ok && now < d.PCIe.Generation {
		d.PCIe.Lanes, _ = get(d, "nvmlDeviceGetMaxPcieLinkWidth", d.handle.GetMaxPcieLinkWidth)
	} else {
		d.PCIe.Lanes, _ = get(d, "nvmlDeviceGetCurrPcieLinkWidth", d.handle.GetCurrPcieLinkWidth)
	}
}

// readWorkload reads the memory in use as well, since NVML may hide the processes of other containers.
func (d *device) readWorkload() {
	// go-nvml calls the newest version of this function. Every driver keeps the oldest.
	processes, _ := get(d, "nvmlDeviceGetComputeRunningProcesses", d.handle.GetComputeRunningProcesses)
	// Only this version says what the driver keeps for itself. Its Used is documented to include that.
	memory, _ := get(d, "nvmlDeviceGetMemoryInfo_v2", d.handle.GetMemoryInfo_v2)
	d.Workload = nvreport.Workload{Processes: len(processes), MemoryBytes: memory.Total - min(memory.Total, memory.Free+memory.Reserved)}
}

func (d *device) readIdentity() {
	// go-nvml calls the newest version of this function that the library has.
	symbol := "nvmlDeviceGetPciInfo_v3"
	if !d.lib.has(symbol) {
		symbol = "nvmlDeviceGetPciInfo_v2"
	}
	if pci, ok := get(d, symbol, d.handle.GetPciInfo); ok {
		d.Address = fmt.Sprintf("%04x:%02x:%02x.0", pci.Domain, pci.Bus, pci.Device)
		d.DeviceID = pci.PciDeviceId >> 16
	}
	d.UUID, _ = get(d, "nvmlDeviceGetUUID", d.handle.GetUUID)
	d.Name, _ = get(d, "nvmlDeviceGetName", d.handle.GetName)
	d.readNameplate()
	memory, _ := get(d, "nvmlDeviceGetMemoryInfo", d.handle.GetMemoryInfo)
	d.MemoryBytes = memory.Total
	d.ComputeCapability, _ = get(d, "nvmlDeviceGetCudaComputeCapability", func() (int, nvml.Return) {
		major, minor, ret := d.handle.GetCudaComputeCapability()
		return major*10 + minor, ret
	})
	d.MIG, _ = get(d, "nvmlDeviceGetMigMode", func() (*bool, nvml.Return) {
		current, _, ret := d.handle.GetMigMode()
		return new(current == nvml.DEVICE_MIG_ENABLE), ret
	})
}

func (d *device) readRecovery() {
	action, ok := get(d, "nvmlDeviceGetFieldValues", func() (nvreport.Action, nvml.Return) {
		fields := []nvml.FieldValue{{FieldId: nvml.FI_DEV_GET_GPU_RECOVERY_ACTION}}
		if ret := d.handle.GetFieldValues(fields); ret != nvml.SUCCESS {
			return 0, ret
		}
		return nvreport.Action(binary.NativeEndian.Uint32(fields[0].Value[:])), nvml.Return(fields[0].NvmlReturn)
	})
	if ok && (d.Recovery == nil || action != nvreport.NoAction) {
		d.Recovery = &action
	}
}

func (d *device) readMemory() {
	d.ECC, _ = get(d, "nvmlDeviceGetTotalEccErrors", func() (*nvreport.ECC, nvml.Return) {
		uncorrected, ret := d.handle.GetTotalEccErrors(nvml.MEMORY_ERROR_TYPE_UNCORRECTED, nvml.VOLATILE_ECC)
		if ret != nvml.SUCCESS {
			return nil, ret
		}
		corrected, ret := d.handle.GetTotalEccErrors(nvml.MEMORY_ERROR_TYPE_CORRECTED, nvml.VOLATILE_ECC)
		return &nvreport.ECC{Corrected: corrected, Uncorrected: uncorrected}, ret
	})
	d.Rows, _ = get(d, "nvmlDeviceGetRemappedRows", func() (*nvreport.Rows, nvml.Return) {
		corrected, uncorrected, pending, failed, ret := d.handle.GetRemappedRows()
		return &nvreport.Rows{Corrected: corrected, Uncorrected: uncorrected, Pending: pending, Failed: failed}, ret
	})
	d.Pages, _ = get(d, "nvmlDeviceGetRetiredPages", func() (*nvreport.Pages, nvml.Return) {
		var pages nvreport.Pages
		for cause := range nvml.PAGE_RETIREMENT_CAUSE_COUNT {
			addresses, ret := d.handle.GetRetiredPages(cause)
			if ret != nvml.SUCCESS {
				return nil, ret
			}
			pages.Retired += len(addresses)
		}
		return &pages, nvml.SUCCESS
	})
	if d.Pages != nil {
		pending, _ := get(d, "nvmlDeviceGetRetiredPagesPendingStatus", d.handle.GetRetiredPagesPendingStatus)
		d.Pages.Pending = pending == nvml.FEATURE_ENABLED
	}
	sram, _ := get(d, "nvmlDeviceGetSramEccErrorStatus", d.handle.GetSramEccErrorStatus)
	d.SRAMWorn = sram.BThresholdExceeded != 0
	repair, _ := get(d, "nvmlDeviceGetRepairStatus", d.handle.GetRepairStatus)
	d.RepairPending = repair.BChannelRepairPending != 0 || repair.BTpcRepairPending != 0
}

func (d *device) readTemperatureAndPower() {
	reasons, ok := get(d, "nvmlDeviceGetCurrentClocksEventReasons", d.handle.GetCurrentClocksEventReasons)
	if !ok {
		reasons, _ = get(d, "nvmlDeviceGetCurrentClocksThrottleReasons", d.handle.GetCurrentClocksThrottleReasons)
	}
	d.ThermalSlowdown = reasons&(nvml.ClocksEventReasonSwThermalSlowdown|nvml.ClocksThrottleReasonHwThermalSlowdown) != 0
	d.PowerBrake = reasons&nvml.ClocksThrottleReasonHwPowerBrakeSlowdown != 0
	d.HardwareSlowdown = reasons&(nvml.ClocksThrottleReasonHwSlowdown|nvml.ClocksThrottleReasonHwThermalSlowdown) != 0 || d.PowerBrake
	d.MildSlowdown = d.ThermalSlowdown && !d.HardwareSlowdown

	if t, ok := get(d, "nvmlDeviceGetTemperatureV", d.handle.GetTemperatureV().V1); ok {
		d.Celsius = new(int(t.Temperature))
	} else if t, ok := get(d, "nvmlDeviceGetTemperature", func() (uint32, nvml.Return) {
		return d.handle.GetTemperature(nvml.TEMPERATURE_GPU)
	}); ok {
		d.Celsius = new(int(t))
	}
	if milliwatts, ok := get(d, "nvmlDeviceGetPowerUsage", d.handle.GetPowerUsage); ok {
		d.Milliwatts = new(int(milliwatts))
	}
}
