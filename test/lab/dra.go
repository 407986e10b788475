package lab

import (
	"context"

	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// GPUDriver is the name of NVIDIA's DRA driver.
const GPUDriver = "gpu.nvidia.com"

// Device returns a DRA device with string attributes, given as name, value, name, value.
func Device(name string, attributes ...string) resourcev1.Device {
	d := resourcev1.Device{Name: name, Attributes: map[resourcev1.QualifiedName]resourcev1.DeviceAttribute{}}
	for i := 0; i < len(attributes); i += 2 {
		d.Attributes[resourcev1.QualifiedName(attributes[i])] = resourcev1.DeviceAttribute{StringValue: &attributes[i+1]}
	}
	return d
}

// OfferGPUs publishes a node's devices as NVIDIA's DRA driver does, in place of any earlier ones.
// With none, it removes them as the kubelet does when the driver has gone.
func (c *Cluster) OfferGPUs(ctx context.Context, node string, devices ...resourcev1.Device) error {
	api := c.Client.ResourceV1().ResourceSlices()
	if len(devices) == 0 {
		return api.Delete(ctx, node, metav1.DeleteOptions{})
	}
	spec := resourcev1.ResourceSliceSpec{
		Driver: GPUDriver, NodeName: &node, Pool: resourcev1.ResourcePool{Name: node, Generation: 1, ResourceSliceCount: 1}, Devices: devices,
	}
	slice, err := api.Get(ctx, node, metav1.GetOptions{})
	if err != nil {
		_, err = api.Create(ctx, &resourcev1.ResourceSlice{ObjectMeta: metav1.ObjectMeta{Name: node}, Spec: spec}, metav1.CreateOptions{})
		return err
	}
	spec.Pool.Generation += slice.Spec.Pool.Generation
	slice.Spec = spec
	_, err = api.Update(ctx, slice, metav1.UpdateOptions{})
	return err
}
