/*
 * A stand-in for libcuda.so.1, compiled against NVIDIA's own header. Its GPUs are those of the
 * stand-in for NVML, with 1 MiB of memory each. Their clocks move only by the work that they do.
 * Like the real library, it loads its compiler by name. That is the interpreter in ptx.c.
 *
 * cuInit reads the file "scenario" beside the library. Each line is "key number", or
 * "N.key number" for GPU N alone. A function's name, as a key, is the error that it returns,
 * or HANG or CRASH. Each new context adds a line "GPU PID" to the file "contexts" there.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <libgen.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cuda.h"
#include "driver.h"
#include "ptx.h"

/* nodefit-cuda's idea of each signature and constant must be NVIDIA's. */
#undef cuEventElapsedTime
#define DECLARE(name, parameters, arguments) CUresult name parameters;
DRIVER_FUNCTIONS(DECLARE)
#define COMPARE(name, value) _Static_assert(CU_##name == value, #name);
DRIVER_CONSTANTS(COMPARE)
_Static_assert(__builtin_types_compatible_p(typeof(cuEventElapsedTime), typeof(cuEventElapsedTime_v2)), "cuEventElapsedTime");

enum { HANG = -1, CRASH = -2, MAX_GPUS = 8, MEMORY = 1 << 20, PAGE = 4096, PAGES = MEMORY / PAGE };

static struct CUctx_st {
	int number, peers, slowThisTime;
	double seconds;
	char memory[MEMORY];
	/* Each page that is in use knows where its allocation ends. */
	size_t ends[PAGES];
} gpus[MAX_GPUS];
static __thread CUcontext current;

struct CUevent_st { CUcontext context; double seconds; };
struct CUmod_st { CUcontext context; const struct interpreter *interpreter; char *ptx; };
struct CUfunc_st { CUmodule module; struct kernel *kernel; };

static struct { char key[64]; long long value; } scenario[64];
static int settings;

static long long of(int gpu, const char *key, long long value) {
	char own[80];
	snprintf(own, sizeof own, "%d.%s", gpu, key);
	for (int i = 0; i < settings; i++) {
		if (!strcmp(scenario[i].key, own))
			return scenario[i].value;
		if (!strcmp(scenario[i].key, key))
			value = scenario[i].value;
	}
	return value;
}

static CUresult scripted(int gpu, const char *function) {
	long long what = of(gpu, function, CUDA_SUCCESS);
	if (what == CRASH)
		raise(SIGSEGV);
	while (what == HANG)
		pause();
	return what;
}

#define MAY_FAIL(gpu) do { CUresult r = scripted(gpu, __func__); if (r) return r; } while (0)
#define IN_CONTEXT() do { if (!current) return CUDA_ERROR_INVALID_CONTEXT; MAY_FAIL(current->number); } while (0)
#define SETTING(key, otherwise) of(current->number, key, otherwise)

static const char *beside(const char *name) {
	static char path[4096];
	Dl_info info;
	dladdr((void *)beside, &info);
	snprintf(path, sizeof path, "%s/%s", dirname(strdupa(info.dli_fname)), name);
	return path;
}

/* spend moves the current GPU's clock. The key sets the speed, as a percentage of the usual rate. */
static void spend(double work, double rate, const char *key) {
	current->seconds += work / (rate * SETTING(key, 100) / 100) * (current->slowThisTime ? 3 : 1);
}

static CUdeviceptr baseOf(CUcontext c) { return (c->number + 1ull) << 40; }

static void *reachOn(CUcontext c, uint64_t address, size_t size) {
	uint64_t offset = address - baseOf(c);
	return offset < MEMORY && offset + size <= c->ends[offset / PAGE] ? c->memory + offset : NULL;
}

static void *reach(uint64_t address, size_t size) { return reachOn(current, address, size); }

CUresult cuInit(unsigned flags) {
	FILE *f = fopen(beside("scenario"), "r");
	while (f && settings < 64 && fscanf(f, "%63s %lli", scenario[settings].key, &scenario[settings].value) == 2)
		settings++;
	if (f)
		fclose(f);
	return scripted(-1, __func__);
}

CUresult cuGetErrorName(CUresult code, const char **name) {
	*name = code == CUDA_ERROR_ECC_UNCORRECTABLE ? "CUDA_ERROR_ECC_UNCORRECTABLE" : NULL;
	return *name ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuDeviceGetByPCIBusId(CUdevice *d, const char *address) {
	unsigned bus;
	if (sscanf(address, "0000:%x:00.0", &bus) != 1)
		return CUDA_ERROR_INVALID_VALUE;
	*d = (bus - 0x1a) / 0x10;
	MAY_FAIL(*d);
	char uuid[64], *visible = getenv("CUDA_VISIBLE_DEVICES");
	snprintf(uuid, sizeof uuid, "GPU-5c1f0e52-7d3a-4b6e-9a10-%012d", *d);
	return visible && !strstr(visible, uuid) ? CUDA_ERROR_INVALID_DEVICE : CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char *name, int size, CUdevice d) {
	snprintf(name, size, "NVIDIA H100 80GB HBM3%s", of(d, "mig", 0) ? " MIG 1g.10gb" : "");
	return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute which, CUdevice d) {
	switch (which) {
	case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: *value = of(d, "sms", 1); break;
	case CU_DEVICE_ATTRIBUTE_INTEGRATED: *value = of(d, "integrated", 0); break;
	case CU_DEVICE_ATTRIBUTE_ECC_ENABLED: *value = 1; break;
	case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: *value = of(d, "major", 9); break;
	case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: *value = 0; break;
	default: return CUDA_ERROR_INVALID_VALUE;
	}
	return CUDA_SUCCESS;
}

CUresult cuDeviceGetP2PAttribute(int *value, CUdevice_P2PAttribute which, CUdevice from, CUdevice to) {
	*value = which == CU_DEVICE_P2P_ATTRIBUTE_NATIVE_ATOMIC_SUPPORTED && of(from, "nvlink", 1);
	return CUDA_SUCCESS;
}

CUresult cuDeviceCanAccessPeer(int *can, CUdevice d, CUdevice peer) {
	*can = of(d, "peerAccess", 1);
	return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice d) {
	MAY_FAIL(d);
	*context = &gpus[d];
	gpus[d].number = d;
	gpus[d].slowThisTime = of(d, "slowOnce", 0) && open(beside("was-slow"), O_CREAT | O_EXCL, 0600) >= 0;
	FILE *f = fopen(beside("contexts"), "a");
	fprintf(f, "%d %d\n", d, getpid());
	fclose(f);
	return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext context) { current = context; return CUDA_SUCCESS; }

CUresult cuCtxEnablePeerAccess(CUcontext peer, unsigned flags) {
	IN_CONTEXT();
	if (current->peers >> peer->number & 1)
		return CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED;
	current->peers |= 1 << peer->number;
	return CUDA_SUCCESS;
}

CUresult cuCtxDisablePeerAccess(CUcontext peer) {
	IN_CONTEXT();
	current->peers &= ~(1 << peer->number);
	return CUDA_SUCCESS;
}

CUresult cuModuleLoadData(CUmodule *module, const void *image) {
	IN_CONTEXT();
	void *compiler = dlopen("libnvidia-ptxjitcompiler.so.1", RTLD_NOW | RTLD_NOLOAD);
	if (!compiler)
		return CUDA_ERROR_JIT_COMPILER_NOT_FOUND;
	if (atoi(strstr(image, ".target sm_") + strlen(".target sm_")) > 10 * SETTING("major", 9))
		return CUDA_ERROR_INVALID_PTX;
	*module = malloc(sizeof **module);
	**module = (struct CUmod_st){current, dlsym(compiler, "interpreter"), strdup(image)};
	return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name) {
	*function = malloc(sizeof **function);
	**function = (struct CUfunc_st){module, module->interpreter->parse(module->ptx, name)};
	return (*function)->kernel ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

CUresult cuLaunchKernel(CUfunction f, unsigned gridX, unsigned gridY, unsigned gridZ, unsigned x, unsigned y, unsigned z,
		unsigned shared, CUstream stream, void **arguments, void **extra) {
	IN_CONTEXT();
	if (f->module->context != current || gridY * gridZ * y * z != 1 || x % 32)
		return CUDA_ERROR_INVALID_VALUE;
	struct launch l = {gridX, x, SETTING("sms", 1), arguments, reach, SETTING("wrongFMA", -1), SETTING("wrongMMA", -1)};
	if (!SETTING("skipKernels", 0) && !f->module->interpreter->run(f->kernel, &l))
		return CUDA_ERROR_LAUNCH_FAILED;
	/* This byte is near the end of what the memory test should take. */
	char *weak = &current->memory[MEMORY / 8 * 7];
	*weak = (*weak | SETTING("stuckOn", 0)) & ~SETTING("stuckOff", 0);
	/* Products are this slow so that nodefit-cuda asks for little of them. */
	spend(l.bytes, 2000e9, "memoryPercent");
	spend(l.fmaOperations, 50e6, "fmaPercent");
	spend(l.mmaOperations, 100e6, "tensorPercent");
	return CUDA_SUCCESS;
}

CUresult cuMemGetInfo(size_t *unused, size_t *total) {
	IN_CONTEXT();
	*unused = 0, *total = MEMORY + (SETTING("workloadMiB", 0) << 20);
	for (int page = 0; page < PAGES; page++)
		*unused += current->ends[page] ? 0 : PAGE;
	return CUDA_SUCCESS;
}

CUresult cuMemAlloc(CUdeviceptr *at, size_t size) {
	IN_CONTEXT();
	size_t start = 0;
	for (int page = 0; page < PAGES; page++)
		if (current->ends[page])
			start = (page + 1) * PAGE;
	if (start + size > SETTING("allocatablePercent", 100) * MEMORY / 100)
		return CUDA_ERROR_OUT_OF_MEMORY;
	for (size_t offset = start; offset < start + size; offset += PAGE)
		current->ends[offset / PAGE] = start + size;
	*at = baseOf(current) + start;
	return CUDA_SUCCESS;
}

CUresult cuMemFree(CUdeviceptr at) {
	IN_CONTEXT();
	if (!reach(at, 1))
		abort();
	size_t start = at - baseOf(current), end = current->ends[start / PAGE];
	for (size_t offset = start; offset < end; offset += PAGE)
		current->ends[offset / PAGE] = 0;
	return CUDA_SUCCESS;
}

CUresult cuMemHostAlloc(void **at, size_t size, unsigned flags) { IN_CONTEXT(); *at = malloc(size); return CUDA_SUCCESS; }

CUresult cuMemFreeHost(void *at) { IN_CONTEXT(); free(at); return CUDA_SUCCESS; }

/* copy flips the given bits of the last byte. */
static CUresult copy(char *to, const void *from, size_t size, int flip) {
	if (!to || !from)
		return CUDA_ERROR_INVALID_VALUE;
	memcpy(to, from, size);
	to[size - 1] ^= flip;
	return CUDA_SUCCESS;
}

CUresult cuMemcpyHtoD(CUdeviceptr to, const void *from, size_t size) { IN_CONTEXT(); return copy(reach(to, size), from, size, 0); }

CUresult cuMemcpyDtoH(void *to, CUdeviceptr from, size_t size) { IN_CONTEXT(); return copy(to, reach(from, size), size, 0); }

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void *from, size_t size, CUstream stream) {
	IN_CONTEXT();
	spend(size, 55e9, "fromHostPercent");
	return copy(reach(to, size), from, size, SETTING("flipFromHost", 0));
}

CUresult cuMemcpyDtoHAsync(void *to, CUdeviceptr from, size_t size, CUstream stream) {
	IN_CONTEXT();
	spend(size, 52e9, "toHostPercent");
	return copy(to, reach(from, size), size, SETTING("flipToHost", 0));
}

CUresult cuMemcpyPeerAsync(CUdeviceptr to, CUcontext receiver, CUdeviceptr from, CUcontext sender, size_t size, CUstream stream) {
	IN_CONTEXT();
	char key[32];
	snprintf(key, sizeof key, "toPeer%dPercent", receiver->number);
	/* Without peer access, a copy goes through the host. */
	spend(size, sender->peers >> receiver->number & 1 ? 370e9 : 20e9, key);
	return copy(reachOn(receiver, to, size), reachOn(sender, from, size), size, of(receiver->number, "flipFromPeer", 0));
}

CUresult cuEventCreate(CUevent *event, unsigned flags) {
	IN_CONTEXT();
	*event = malloc(sizeof **event);
	(*event)->context = current;
	return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
	IN_CONTEXT();
	event->seconds = current->seconds;
	return event->context == current ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}

CUresult cuEventSynchronize(CUevent event) { IN_CONTEXT(); return CUDA_SUCCESS; }

CUresult cuEventElapsedTime(float *milliseconds, CUevent start, CUevent end) {
	*milliseconds = (end->seconds - start->seconds) * 1000;
	return CUDA_SUCCESS;
}
