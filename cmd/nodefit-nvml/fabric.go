//go:build cgo

package main

import (
	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"nodefit.io/nodefit/probes/gpu/nvreport"
)

// readLinks reports no links at all if one cannot be read, so that it is not taken to be down.
func (d *device) readLinks() {
	var links [nvml.NVLINK_MAX_LINKS]bool
	supported, errorsBefore := 0, len(d.Errors)
	for i := range links {
		state, ok := get(d, "nvmlDeviceGetNvLinkState", func() (nvml.EnableState, nvml.Return) {
			return d.handle.GetNvLinkState(i)
		})
		if d.Lost || len(d.Errors) > errorsBefore {
			return
		}
		if ok {
			links[i], supported = state == nvml.FEATURE_ENABLED || d.isAsleep(i), i+1
		}
	}
	d.Links = links[:supported]
}

// isAsleep reports whether a link is only saving power.
func (d *device) isAsleep(link int) (asleep bool) {
	d.optionally(func() {
		asleep = d.fields(link, nvml.FI_DEV_NVLINK_GET_STATE)[nvml.FI_DEV_NVLINK_GET_STATE] == nvml.NVLINK_STATE_SLEEP
	})
	return asleep
}

func (d *device) readFabric() {
	info, ok := d.fabricInfo()
	if !ok || info.State == nvml.GPU_FABRIC_STATE_NOT_SUPPORTED {
		return
	}
	f := &nvreport.Fabric{Registered: info.State == nvml.GPU_FABRIC_STATE_COMPLETED}
	d.Fabric = f
	if !f.Registered {
		return
	}
	switch status := nvml.Return(info.Status); status {
	case nvml.SUCCESS:
	case nvml.ERROR_NOT_SUPPORTED:
		f.LeftOut = true
	default:
		f.Error = status.Error()
	}

	field := func(shift, mask uint32) uint32 { return info.HealthMask >> shift & mask }
	if field(nvml.GPU_FABRIC_HEALTH_MASK_SHIFT_ROUTE_UNHEALTHY, nvml.GPU_FABRIC_HEALTH_MASK_WIDTH_ROUTE_UNHEALTHY) ==
		nvml.GPU_FABRIC_HEALTH_MASK_ROUTE_UNHEALTHY_TRUE {
		f.Faults = append(f.Faults, "an unhealthy route")
	}
	if field(nvml.GPU_FABRIC_HEALTH_MASK_SHIFT_INCORRECT_CONFIGURATION, nvml.GPU_FABRIC_HEALTH_MASK_WIDTH_INCORRECT_CONFIGURATION) >
		nvml.GPU_FABRIC_HEALTH_MASK_INCORRECT_CONFIGURATION_NONE {
		f.Faults = append(f.Faults, "an incorrect configuration")
	}
	if info.HealthSummary == nvml.GPU_FABRIC_HEALTH_SUMMARY_UNHEALTHY && len(f.Faults) == 0 {
		f.Faults = append(f.Faults, "that it is unhealthy")
	}
	if field(nvml.GPU_FABRIC_HEALTH_MASK_SHIFT_DEGRADED_BW, nvml.GPU_FABRIC_HEALTH_MASK_WIDTH_DEGRADED_BW) ==
		nvml.GPU_FABRIC_HEALTH_MASK_DEGRADED_BW_TRUE {
		f.Limits = append(f.Limits, "degraded bandwidth")
	}
	if field(nvml.GPU_FABRIC_HEALTH_MASK_SHIFT_GFM_STATE, nvml.GPU_FABRIC_HEALTH_MASK_WIDTH_GFM_STATE) ==
		nvml.GPU_FABRIC_HEALTH_MASK_GFM_STATE_DISCONNECTED {
		f.Limits = append(f.Limits, "no connection to Fabric Manager")
	}
	if info.HealthSummary == nvml.GPU_FABRIC_HEALTH_SUMMARY_LIMITED_CAPACITY && len(f.Limits) == 0 {
		f.Limits = append(f.Limits, "limited capacity")
	}
}

// fabricInfo asks for the newest form that the driver knows.
func (d *device) fabricInfo() (nvml.GpuFabricInfo_v3, bool) {
	versions := d.handle.GetGpuFabricInfoV()
	if info, ok := get(d, "nvmlDeviceGetGpuFabricInfoV", versions.V3); ok {
		return info, true
	}
	if info, ok := get(d, "nvmlDeviceGetGpuFabricInfoV", versions.V2); ok {
		return nvml.GpuFabricInfo_v3{State: info.State, Status: info.Status, HealthMask: info.HealthMask}, true
	}
	info, ok := get(d, "nvmlDeviceGetGpuFabricInfo", versions.V1)
	return nvml.GpuFabricInfo_v3{State: info.State, Status: info.Status}, ok
}
