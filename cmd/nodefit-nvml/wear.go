//go:build cgo

package main

import (
	"encoding/binary"
	"math"
	"time"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"nodefit.io/nodefit/probes/gpu/nvreport"
)

// blackwell is the compute capability from which NVLinks have other counters.
const blackwell = 100

// readWear reads the counters that rise before something breaks.
func (d *device) readWear() {
	if d.Rows != nil {
		banks, _ := get(d, "nvmlDeviceGetRowRemapperHistogram", d.handle.GetRowRemapperHistogram)
		d.Rows.FullBanks = int(banks.None)
	}
	memory, _ := get(d, "nvmlDeviceGetUnrepairableMemoryFlag_v1", d.handle.GetUnrepairableMemoryFlag_v1)
	d.Unrepairable = memory.BUnrepairableMemory != 0

	slowdowns := []uint32{
		nvml.FI_DEV_CLOCKS_EVENT_REASON_SW_THERM_SLOWDOWN, nvml.FI_DEV_CLOCKS_EVENT_REASON_HW_THERM_SLOWDOWN,
		nvml.FI_DEV_CLOCKS_EVENT_REASON_HW_POWER_BRAKE_SLOWDOWN,
	}
	values := d.fields(0, append(slowdowns, nvml.FI_DEV_PCIE_REPLAY_COUNTER)...)
	d.PCIe.Replays = values[nvml.FI_DEV_PCIE_REPLAY_COUNTER]
	// The causes overlap in time, so their sum could be more than the time that has passed.
	for _, id := range slowdowns {
		if nanoseconds, ok := values[id]; ok && (d.SlowedSeconds == nil || nanoseconds/uint64(time.Second) > *d.SlowedSeconds) {
			d.SlowedSeconds = new(nanoseconds / uint64(time.Second))
		}
	}

	for link, up := range d.Links {
		if !up {
			continue
		}
		if counted := d.readLinkErrors(link); counted != (nvreport.LinkErrors{Link: link}) {
			d.LinkErrors = append(d.LinkErrors, counted)
		}
	}
}

func (d *device) readLinkErrors(link int) nvreport.LinkErrors {
	const (
		replays, recoveries, crc = nvml.FI_DEV_NVLINK_ERROR_DL_REPLAY, nvml.FI_DEV_NVLINK_ERROR_DL_RECOVERY, nvml.FI_DEV_NVLINK_ERROR_DL_CRC

		recovered    = nvml.FI_DEV_NVLINK_COUNT_LINK_RECOVERY_SUCCESSFUL_EVENTS
		notRecovered = nvml.FI_DEV_NVLINK_COUNT_LINK_RECOVERY_FAILED_EVENTS
		errorRate    = nvml.FI_DEV_NVLINK_COUNT_EFFECTIVE_BER
	)
	if d.ComputeCapability < blackwell {
		values := d.fields(link, replays, recoveries, crc)
		return nvreport.LinkErrors{Link: link, Recoveries: values[recoveries], Replays: values[replays], CRC: values[crc]}
	}
	values := d.fields(link, recovered, notRecovered, errorRate)
	return nvreport.LinkErrors{Link: link, Recoveries: values[recovered] + values[notRecovered], BitErrorRate: decodeRate(values[errorRate])}
}

// decodeRate reads a negative power of ten from bits 0 to 7, and its factor from bits 8 to 11.
func decodeRate(value uint64) float64 {
	const noErrors = 255
	exponent, factor := value&0xff, value>>8&0xf
	if exponent == noErrors || exponent == 0 {
		return 0
	}
	return float64(factor) * math.Pow10(-int(exponent))
}

// fields returns the values of those whole-number fields that the GPU has. scope is the number of a link.
func (d *device) fields(scope int, ids ...uint32) map[uint32]uint64 {
	fields := make([]nvml.FieldValue, len(ids))
	for i, id := range ids {
		fields[i] = nvml.FieldValue{FieldId: id, ScopeId: uint32(scope)}
	}
	if !d.try("nvmlDeviceGetFieldValues", func() nvml.Return { return d.handle.GetFieldValues(fields) }) {
		return nil
	}
	values := map[uint32]uint64{}
	for i, f := range fields {
		if nvml.Return(f.NvmlReturn) != nvml.SUCCESS {
			continue
		}
		switch nvml.ValueType(f.ValueType) {
		case nvml.VALUE_TYPE_UNSIGNED_INT:
			values[ids[i]] = uint64(binary.NativeEndian.Uint32(f.Value[:]))
		case nvml.VALUE_TYPE_UNSIGNED_LONG, nvml.VALUE_TYPE_UNSIGNED_LONG_LONG:
			values[ids[i]] = binary.NativeEndian.Uint64(f.Value[:])
		}
	}
	return values
}
