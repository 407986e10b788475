/*
 * The part of CUDA's driver API that nodefit-cuda calls, so that it builds with no toolkit.
 * The tests include this after NVIDIA's cuda.h, where a signature that differs does not compile.
 */
#include <stddef.h>

#ifndef CUDA_VERSION
typedef int CUresult, CUdevice, CUdevice_attribute, CUdevice_P2PAttribute;
typedef unsigned long long CUdeviceptr;
typedef struct CUctx_st *CUcontext;
typedef struct CUmod_st *CUmodule;
typedef struct CUfunc_st *CUfunction;
typedef struct CUevent_st *CUevent;
typedef struct CUstream_st *CUstream;
#endif

/*
 * Each entry is a symbol, its parameters and their names. A symbol without its _v2 is an older
 * function with 32-bit sizes. cuEventElapsedTime has a _v2 too, but only in recent drivers.
 */
#define DRIVER_FUNCTIONS(X) \
	X(cuInit, (unsigned flags), (flags)) \
	X(cuGetErrorName, (CUresult code, const char **name), (code, name)) \
	X(cuDeviceGetByPCIBusId, (CUdevice *device, const char *address), (device, address)) \
	X(cuDeviceGetName, (char *name, int size, CUdevice device), (name, size, device)) \
	X(cuDeviceGetAttribute, (int *value, CUdevice_attribute which, CUdevice device), (value, which, device)) \
	X(cuDeviceGetP2PAttribute, (int *value, CUdevice_P2PAttribute which, CUdevice from, CUdevice to), (value, which, from, to)) \
	X(cuDeviceCanAccessPeer, (int *can, CUdevice device, CUdevice peer), (can, device, peer)) \
	X(cuDevicePrimaryCtxRetain, (CUcontext *context, CUdevice device), (context, device)) \
	X(cuCtxSetCurrent, (CUcontext context), (context)) \
	X(cuCtxEnablePeerAccess, (CUcontext peer, unsigned flags), (peer, flags)) \
	X(cuCtxDisablePeerAccess, (CUcontext peer), (peer)) \
	X(cuModuleLoadData, (CUmodule *module, const void *image), (module, image)) \
	X(cuModuleGetFunction, (CUfunction *function, CUmodule module, const char *name), (function, module, name)) \
	X(cuMemGetInfo_v2, (size_t *unused, size_t *total), (unused, total)) \
	X(cuMemAlloc_v2, (CUdeviceptr *at, size_t size), (at, size)) \
	X(cuMemFree_v2, (CUdeviceptr at), (at)) \
	X(cuMemHostAlloc, (void **at, size_t size, unsigned flags), (at, size, flags)) \
	X(cuMemFreeHost, (void *at), (at)) \
	X(cuMemcpyHtoD_v2, (CUdeviceptr to, const void *from, size_t size), (to, from, size)) \
	X(cuMemcpyDtoH_v2, (void *to, CUdeviceptr from, size_t size), (to, from, size)) \
	X(cuMemcpyHtoDAsync_v2, (CUdeviceptr to, const void *from, size_t size, CUstream stream), (to, from, size, stream)) \
	X(cuMemcpyDtoHAsync_v2, (void *to, CUdeviceptr from, size_t size, CUstream stream), (to, from, size, stream)) \
	X(cuMemcpyPeerAsync, (CUdeviceptr to, CUcontext toContext, CUdeviceptr from, CUcontext fromContext, size_t size, CUstream stream), \
		(to, toContext, from, fromContext, size, stream)) \
	X(cuEventCreate, (CUevent *event, unsigned flags), (event, flags)) \
	X(cuEventRecord, (CUevent event, CUstream stream), (event, stream)) \
	X(cuEventSynchronize, (CUevent event), (event)) \
	X(cuEventElapsedTime, (float *milliseconds, CUevent start, CUevent end), (milliseconds, start, end)) \
	X(cuLaunchKernel, (CUfunction function, unsigned gridX, unsigned gridY, unsigned gridZ, unsigned x, unsigned y, unsigned z, \
		unsigned shared, CUstream stream, void **arguments, void **extra), \
		(function, gridX, gridY, gridZ, x, y, z, shared, stream, arguments, extra))

/* Each entry is one of cuda.h's constants, without its CU_, and its value. */
#define DRIVER_CONSTANTS(X) \
	X(DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 16) \
	X(DEVICE_ATTRIBUTE_INTEGRATED, 18) \
	X(DEVICE_ATTRIBUTE_ECC_ENABLED, 32) \
	X(DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 75) \
	X(DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 76) \
	X(DEVICE_P2P_ATTRIBUTE_PERFORMANCE_RANK, 1) \
	X(DEVICE_P2P_ATTRIBUTE_NATIVE_ATOMIC_SUPPORTED, 3) \
	X(EVENT_BLOCKING_SYNC, 1)
