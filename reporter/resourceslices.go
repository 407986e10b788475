package reporter

import (
	"cmp"

	resourcev1 "k8s.io/api/resource/v1"

	"nodefit.io/nodefit/probes"
)

// addressAttribute is the standard name for a device's PCI address. A driver need not publish it.
const addressAttribute = "resource.kubernetes.io/pciBusID"

// A deviceSlice is what the agent keeps of a ResourceSlice.
type deviceSlice struct {
	pool       poolName
	generation int64
	devices    []probes.DRADevice
}

type poolName struct{ driver, name string }

func readSlice(slice *resourcev1.ResourceSlice) deviceSlice {
	spec := slice.Spec
	s := deviceSlice{pool: poolName{spec.Driver, spec.Pool.Name}, generation: spec.Pool.Generation}
	for _, d := range spec.Devices {
		text := func(name string) string {
			// A name with no domain stands for one with the driver's.
			short, long := d.Attributes[resourcev1.QualifiedName(name)], d.Attributes[resourcev1.QualifiedName(spec.Driver+"/"+name)]
			return *cmp.Or(short.StringValue, long.StringValue, new(""))
		}
		device := probes.DRADevice{
			Driver: spec.Driver, Pool: spec.Pool.Name, Name: d.Name,
			Address: text(addressAttribute), UUID: cmp.Or(text("parentUUID"), text("uuid")),
		}
		for _, taint := range d.Taints {
			if taint.Effect == resourcev1.DeviceTaintEffectNoSchedule || taint.Effect == resourcev1.DeviceTaintEffectNoExecute {
				device.Taint = taint.Key
			}
		}
		s.devices = append(s.devices, device)
	}
	return s
}

// currentDevices leaves out the slices that a newer generation of their pool has replaced.
func currentDevices(all []deviceSlice) (devices []probes.DRADevice) {
	newest := map[poolName]int64{}
	for _, s := range all {
		newest[s.pool] = max(newest[s.pool], s.generation)
	}
	for _, s := range all {
		if s.generation == newest[s.pool] {
			devices = append(devices, s.devices...)
		}
	}
	return devices
}
