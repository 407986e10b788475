//go:build cgo

package main

/*
#cgo LDFLAGS: -ldl
#include <dlfcn.h>
#include <stdint.h>
#include <stdlib.h>
#include "driver.h"

#define CONSTANT(name, value) name = value,
enum { DRIVER_CONSTANTS(CONSTANT) };

// Go cannot call a C pointer, so each of the library's functions gets a wrapper of the same name.
#define WRAPPER(name, parameters, arguments) \
	static CUresult (*name##_pointer) parameters; \
	static CUresult name parameters { return name##_pointer arguments; }
DRIVER_FUNCTIONS(WRAPPER)

// load returns the loader's explanation if it fails.
#define LOOK_UP(name, parameters, arguments) if (!(name##_pointer = dlsym(library, #name))) return dlerror();
static const char *load(const char *path) {
	void *library = dlopen(path, RTLD_NOW);
	if (!library)
		return dlerror();
	DRIVER_FUNCTIONS(LOOK_UP)
	return NULL;
}

// On a little-endian machine, a pointer to a 64-bit value serves for a 32-bit parameter too.
static CUresult launch(CUfunction function, unsigned groups, unsigned threads, uint64_t *values, int count) {
	void *arguments[count];
	for (int i = 0; i < count; i++)
		arguments[i] = &values[i];
	return cuLaunchKernel(function, groups, 1, 1, threads, 1, 1, 0, NULL, arguments, NULL);
}
*/
import "C"

import (
	"cmp"
	"fmt"
	"time"
	"unsafe"

	"nodefit.io/nodefit/internal/cudatask"
)

// This file is the only one that calls C. All work goes to CUDA's default stream, which does it in order.

// check turns the result of a call into an error.
func check(call string, result C.CUresult) error {
	if result == 0 {
		return nil
	}
	var name *C.char
	C.cuGetErrorName(result, &name) // leaves it nil for a code that it does not know
	return &cudatask.Failure{
		Code: cudatask.Code(result),
		Text: fmt.Sprintf("%s: %s (%d)", call, cmp.Or(C.GoString(name), "unknown error"), result),
	}
}

// withCString calls use with a copy of text that ends in a zero.
func withCString[T any](text string, use func(*C.char) T) T {
	copied := C.CString(text)
	defer C.free(unsafe.Pointer(copied))
	return use(copied)
}

// loadDriver loads libcuda, after the compilers that it will ask for by name. Their folder cannot
// go on the loader's path instead, since it may hold the host's own C library.
func loadDriver(library string, compilers []string) error {
	for _, path := range compilers {
		// If one that is needed does not load, CUDA says so when it is given a kernel.
		withCString(path, func(path *C.char) unsafe.Pointer { return C.dlopen(path, C.RTLD_LAZY) })
	}
	if problem := withCString(library, func(path *C.char) *C.char { return C.load(path) }); problem != nil {
		return cudatask.Failf("%s", C.GoString(problem))
	}
	return nil
}

func initDriver() error { return check("cuInit", C.cuInit(0)) }

// A device is a GPU. Asking about one does not disturb it.
type device C.CUdevice

func findDevice(address string) (device, error) {
	var d C.CUdevice
	result := withCString(address, func(address *C.char) C.CUresult { return C.cuDeviceGetByPCIBusId(&d, address) })
	return device(d), check("cuDeviceGetByPCIBusId", result)
}

type properties struct {
	name string
	sms  int
	// capability 7.5 is 75.
	capability      int
	ecc, integrated bool
}

func (d device) properties() (properties, error) {
	var name [256]C.char
	err := check("cuDeviceGetName", C.cuDeviceGetName(&name[0], C.int(len(name)-1), C.CUdevice(d)))
	get := func(which C.CUdevice_attribute) int {
		var value C.int
		err = cmp.Or(err, check("cuDeviceGetAttribute", C.cuDeviceGetAttribute(&value, which, C.CUdevice(d))))
		return int(value)
	}
	p := properties{
		name:       C.GoString(&name[0]),
		sms:        get(C.DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT),
		capability: 10*get(C.DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) + get(C.DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR),
		ecc:        get(C.DEVICE_ATTRIBUTE_ECC_ENABLED) != 0,
		integrated: get(C.DEVICE_ATTRIBUTE_INTEGRATED) != 0,
	}
	return p, err
}

// routeTo returns nil unless each of the two GPUs can reach the other's memory.
func (d device) routeTo(peer device) (*cudatask.Route, error) {
	from, to := C.CUdevice(d), C.CUdevice(peer)
	var there, back, rank, atomics C.int
	err := check("cuDeviceCanAccessPeer", cmp.Or(C.cuDeviceCanAccessPeer(&there, from, to), C.cuDeviceCanAccessPeer(&back, to, from)))
	if err != nil || there == 0 || back == 0 {
		return nil, err
	}
	err = check("cuDeviceGetP2PAttribute", cmp.Or(
		C.cuDeviceGetP2PAttribute(&rank, C.DEVICE_P2P_ATTRIBUTE_PERFORMANCE_RANK, from, to),
		C.cuDeviceGetP2PAttribute(&atomics, C.DEVICE_P2P_ATTRIBUTE_NATIVE_ATOMIC_SUPPORTED, from, to),
	))
	return &cudatask.Route{NVLink: atomics != 0, Rank: int(rank)}, err
}

// A context is this process's hold on a GPU. CUDA acts on whichever one the thread has made
// current, so every method does that first.
type context struct {
	handle     C.CUcontext
	start, end C.CUevent
}

func (d device) newContext() (*context, error) {
	var handle C.CUcontext
	if err := check("cuDevicePrimaryCtxRetain", C.cuDevicePrimaryCtxRetain(&handle, C.CUdevice(d))); err != nil {
		return nil, err
	}
	c := &context{handle: handle}
	// To wait for these events is to sleep. Spinning would use up the cgroup's share of the CPU.
	return c, c.call("cuEventCreate", func() C.CUresult {
		return cmp.Or(C.cuEventCreate(&c.start, C.EVENT_BLOCKING_SYNC), C.cuEventCreate(&c.end, C.EVENT_BLOCKING_SYNC))
	})
}

func (c *context) call(name string, call func() C.CUresult) error {
	if err := check("cuCtxSetCurrent", C.cuCtxSetCurrent(c.handle)); err != nil {
		return err
	}
	return check(name, call())
}

// timed waits for the work that queue gives the GPU, and returns how long it took by the GPU's clock.
func (c *context) timed(queue func() error) (time.Duration, error) {
	if err := c.call("cuEventRecord", func() C.CUresult { return C.cuEventRecord(c.start, nil) }); err != nil {
		return 0, err
	}
	if err := queue(); err != nil {
		return 0, err
	}
	if err := c.wait(); err != nil {
		return 0, err
	}
	var milliseconds C.float
	err := check("cuEventElapsedTime", C.cuEventElapsedTime(&milliseconds, c.start, c.end))
	return max(time.Duration(float64(milliseconds)*float64(time.Millisecond)), time.Nanosecond), err
}

// wait returns once the GPU has done all that it was given.
func (c *context) wait() error {
	if err := c.call("cuEventRecord", func() C.CUresult { return C.cuEventRecord(c.end, nil) }); err != nil {
		return err
	}
	return check("cuEventSynchronize", C.cuEventSynchronize(c.end))
}

// A kernel is a function that a GPU runs in many threads at once.
type kernel struct{ handle C.CUfunction }

// compile has the driver compile PTX, and returns the kernels of the given names.
func (c *context) compile(ptx string, names ...string) ([]kernel, error) {
	var module C.CUmodule
	err := c.call("cuModuleLoadData", func() C.CUresult {
		return withCString(ptx, func(ptx *C.char) C.CUresult { return C.cuModuleLoadData(&module, unsafe.Pointer(ptx)) })
	})
	kernels := make([]kernel, len(names))
	for i := 0; i < len(names) && err == nil; i++ {
		err = check("cuModuleGetFunction", withCString(names[i], func(name *C.char) C.CUresult {
			return C.cuModuleGetFunction(&kernels[i].handle, module, name)
		}))
	}
	return kernels, err
}

// launch queues a kernel in some groups of threads.
func (c *context) launch(k kernel, groups, threads int, arguments ...uint64) error {
	return c.call("cuLaunchKernel", func() C.CUresult {
		return C.launch(k.handle, C.uint(groups), C.uint(threads), (*C.uint64_t)(&arguments[0]), C.int(len(arguments)))
	})
}

// A buffer is memory on a GPU.
type buffer struct{ address, size uint64 }

func (c *context) memory() (free, total uint64, err error) {
	var unused, all C.size_t
	err = c.call("cuMemGetInfo", func() C.CUresult { return C.cuMemGetInfo_v2(&unused, &all) })
	return uint64(unused), uint64(all), err
}

func (c *context) allocate(size uint64) (buffer, error) {
	var address C.CUdeviceptr
	err := c.call("cuMemAlloc", func() C.CUresult { return C.cuMemAlloc_v2(&address, C.size_t(size)) })
	return buffer{uint64(address), size}, err
}

// free has no error to return: a context that is broken fails its next call too.
func (c *context) free(b buffer) {
	_ = c.call("cuMemFree", func() C.CUresult { return C.cuMemFree_v2(C.CUdeviceptr(b.address)) })
}

// write copies a value, which must hold no pointers, into a buffer of its size.
func write[T any](c *context, to buffer, value *T) error {
	return c.call("cuMemcpyHtoD", func() C.CUresult {
		return C.cuMemcpyHtoD_v2(C.CUdeviceptr(to.address), unsafe.Pointer(value), C.size_t(unsafe.Sizeof(*value)))
	})
}

// read is the reverse of write. It waits for the work that is queued.
func read[T any](c *context, from buffer, value *T) error {
	return c.call("cuMemcpyDtoH", func() C.CUresult {
		return C.cuMemcpyDtoH_v2(unsafe.Pointer(value), C.CUdeviceptr(from.address), C.size_t(unsafe.Sizeof(*value)))
	})
}

// A hostBuffer is host memory that a GPU can copy with no help from the CPU.
type hostBuffer []uint32

func (c *context) allocateOnHost(size uint64) (hostBuffer, error) {
	var start unsafe.Pointer
	if err := c.call("cuMemHostAlloc", func() C.CUresult { return C.cuMemHostAlloc(&start, C.size_t(size), 0) }); err != nil {
		return nil, err
	}
	return unsafe.Slice((*uint32)(start), size/4), nil
}

func (c *context) freeOnHost(b hostBuffer) {
	_ = c.call("cuMemFreeHost", func() C.CUresult { return C.cuMemFreeHost(unsafe.Pointer(&b[0])) }) // as in free
}

func (c *context) queueFromHost(to buffer, from hostBuffer) error {
	return c.call("cuMemcpyHtoDAsync", func() C.CUresult {
		return C.cuMemcpyHtoDAsync_v2(C.CUdeviceptr(to.address), unsafe.Pointer(&from[0]), C.size_t(to.size), nil)
	})
}

func (c *context) queueToHost(to hostBuffer, from buffer) error {
	return c.call("cuMemcpyDtoHAsync", func() C.CUresult {
		return C.cuMemcpyDtoHAsync_v2(unsafe.Pointer(&to[0]), C.CUdeviceptr(from.address), C.size_t(from.size), nil)
	})
}

func (c *context) queueToPeer(peer *context, to, from buffer) error {
	return c.call("cuMemcpyPeerAsync", func() C.CUresult {
		return C.cuMemcpyPeerAsync(C.CUdeviceptr(to.address), peer.handle, C.CUdeviceptr(from.address), c.handle, C.size_t(from.size), nil)
	})
}

// connect lets copies go straight to a peer. Without it they go through the host's memory.
func (c *context) connect(peer *context) error {
	return c.call("cuCtxEnablePeerAccess", func() C.CUresult { return C.cuCtxEnablePeerAccess(peer.handle, 0) })
}

// disconnect makes room for another peer, since a GPU without an NVSwitch can have only eight.
func (c *context) disconnect(peer *context) {
	_ = c.call("cuCtxDisablePeerAccess", func() C.CUresult { return C.cuCtxDisablePeerAccess(peer.handle) }) // as in free
}
