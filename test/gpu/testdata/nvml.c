/*
 * A stand-in for libnvidia-ml.so.1: a board of eight H100s, compiled against
 * NVIDIA's own header so that signatures and layouts are the real ones.
 *
 * nvmlInit reads the file "scenario" beside the library, and adds its process
 * id to the file "sessions" there. Each line of a scenario is "key number",
 * or "N.key number" for GPU N alone. A function's name, as a key, is the error
 * that it returns.
 *
 * With -DOLD it has only the functions of a driver from before Ampere.
 */
#define _GNU_SOURCE
#define NVML_NO_UNVERSIONED_FUNC_DEFS
#include <dlfcn.h>
#include <libgen.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <unistd.h>

#include "nvml.h"

static struct { char key[64]; long long value; } scenario[64];
static int settings;

static long long setting(const char *key, long long otherwise) {
	for (int i = 0; i < settings; i++)
		if (!strcmp(scenario[i].key, key))
			return scenario[i].value;
	return otherwise;
}

static int number(nvmlDevice_t d) { return (int)(intptr_t)d.handle - 1; }

static long long of(nvmlDevice_t d, const char *key, long long otherwise) {
	char own[80];
	snprintf(own, sizeof own, "%d.%s", number(d), key);
	return setting(own, setting(key, otherwise));
}

#define MAY_FAIL(d) do { nvmlReturn_t r = of(d, __func__, 0); if (r) return r; } while (0)
#define MAY_BE_LOST(d) do { if (of(d, "lost", 0)) return NVML_ERROR_GPU_IS_LOST; MAY_FAIL(d); } while (0)

static const char *beside(const char *name) {
	static char path[4096];
	char self[2048];
	Dl_info info;
	dladdr((void *)beside, &info);
	snprintf(self, sizeof self, "%s", info.dli_fname);
	snprintf(path, sizeof path, "%s/%s", dirname(self), name);
	return path;
}

/*
 * A traced process cannot be reaped until its tracer lets go, which to its
 * parent looks like one that is stuck in the kernel. The tracer lets go when
 * the file "stuck" is removed.
 */
static void stick(void) {
	pid_t self = getpid();
	const char *stuck = beside("stuck");
	prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
	if (fork())
		return;
	setsid(); /* or the tracer would be killed with the process group */
	if (!ptrace(PTRACE_ATTACH, self, 0, 0))
		fclose(fopen(stuck, "w"));
	while (!access(stuck, F_OK))
		usleep(10000);
	_exit(0);
}

nvmlReturn_t nvmlInit_v2(void) {
	FILE *f = fopen(beside("scenario"), "r");
	while (f && settings < 64 && fscanf(f, "%63s %lli", scenario[settings].key, &scenario[settings].value) == 2)
		settings++;
	if (f)
		fclose(f);
	if ((f = fopen(beside("sessions"), "a"))) {
		fprintf(f, "%d\n", getpid());
		fclose(f);
	}
	if (setting("needsDev", 0) && access("/dev/nvidiactl", F_OK))
		return NVML_ERROR_DRIVER_NOT_LOADED;
	if (setting("crash", 0))
		*(volatile int *)0 = 0;
	if (setting("stick", 0))
		stick();
	while (setting("hang", 0))
		pause();
	return setting(__func__, NVML_SUCCESS);
}

nvmlReturn_t nvmlShutdown(void) { return NVML_SUCCESS; }

const char *nvmlErrorString(nvmlReturn_t r) {
	static char text[32];
	snprintf(text, sizeof text, "NVML error %d", r);
	return text;
}

nvmlReturn_t nvmlSystemGetCudaDriverVersion(int *version) { *version = 12080; return NVML_SUCCESS; }

nvmlReturn_t nvmlDeviceGetCount_v2(unsigned *count) { *count = setting("count", 8); return NVML_SUCCESS; }

nvmlReturn_t nvmlDeviceGetHandleByIndex_v2(unsigned i, nvmlDevice_t *d) {
	d->handle = (void *)(intptr_t)(i + 1);
	MAY_FAIL(*d);
	return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetPciInfo_v3(nvmlDevice_t d, nvmlPciInfo_t *pci) {
	MAY_FAIL(d);
	*pci = (nvmlPciInfo_t){.bus = 0x1a + 0x10 * number(d)};
	return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetUUID(nvmlDevice_t d, char *uuid, unsigned size) {
	snprintf(uuid, size, "GPU-5c1f0e52-7d3a-4b6e-9a10-%012d", number(d));
	return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetName(nvmlDevice_t d, char *name, unsigned size) {
	MAY_BE_LOST(d);
	snprintf(name, size, "NVIDIA H100 80GB HBM3");
	return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetSerial(nvmlDevice_t d, char *serial, unsigned size) {
	MAY_BE_LOST(d);
	snprintf(serial, size, "165292300000%d", number(d));
	return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetVbiosVersion(nvmlDevice_t d, char *version, unsigned size) {
	MAY_BE_LOST(d);
	snprintf(version, size, "96.00.74.00.%02lld", of(d, "vbios", 1));
	return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMemoryInfo(nvmlDevice_t d, nvmlMemory_t *memory) {
	MAY_BE_LOST(d);
	memory->total = of(d, "memoryMiB", 81559) << 20;
	return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetCudaComputeCapability(nvmlDevice_t d, int *major, int *minor) {
	MAY_BE_LOST(d);
	*major = of(d, "major", 9), *minor = 0;
	return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetTotalEccErrors(nvmlDevice_t d, nvmlMemoryErrorType_t type, nvmlEccCounterType_t counter, unsigned long long *n) {
	MAY_BE_LOST(d);
	if (counter == NVML_AGGREGATE_ECC)
		*n = 3; /* mended long ago */
	else
		*n = type == NVML_MEMORY_ERROR_TYPE_CORRECTED ? 17 : of(d, "uncorrected", 0);
	return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetRetiredPages(nvmlDevice_t d, nvmlPageRetirementCause_t cause, unsigned *count, unsigned long long *addresses) {
	MAY_BE_LOST(d);
	long long pages = of(d, "retiredPerCause", -1), room = *count;
	if (pages < 0)
		return NVML_ERROR_NOT_SUPPORTED;
	*count = pages;
	return room < pages ? NVML_ERROR_INSUFFICIENT_SIZE : NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetRetiredPagesPendingStatus(nvmlDevice_t d, nvmlEnableState_t *pending) {
	MAY_BE_LOST(d);
	*pending = of(d, "retirementPending", 0);
	return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetNvLinkState(nvmlDevice_t d, unsigned link, nvmlEnableState_t *up) {
	MAY_BE_LOST(d);
	if (of(d, "mig", 0))
		return NVML_ERROR_NOT_SUPPORTED;
	if (link >= 18)
		return NVML_ERROR_INVALID_ARGUMENT;
	*up = !(of(d, "linksDown", 0) >> link & 1);
	return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetFieldValues(nvmlDevice_t d, int count, nvmlFieldValue_t *fields) {
	MAY_BE_LOST(d);
	for (int i = 0; i < count; i++) {
		fields[i].nvmlReturn = NVML_ERROR_INVALID_ARGUMENT;
		fields[i].value.uiVal = 1; /* garbage that looks like a request for a reset */
#ifndef OLD
		if (fields[i].fieldId == NVML_FI_DEV_GET_GPU_RECOVERY_ACTION) {
			fields[i].nvmlReturn = NVML_SUCCESS;
			fields[i].value.uiVal = of(d, "recovery", NVML_GPU_RECOVERY_ACTION_NONE);
		} else { /* the key "field162.3" sets the value of field 162 for link 3 */
			char key[32];
			snprintf(key, sizeof key, "field%u.%u", fields[i].fieldId, fields[i].scopeId);
			fields[i].nvmlReturn = NVML_SUCCESS;
			fields[i].valueType = NVML_VALUE_TYPE_UNSIGNED_LONG_LONG;
			fields[i].value.ullVal = of(d, key, fields[i].fieldId == NVML_FI_DEV_NVLINK_COUNT_EFFECTIVE_BER ? 0xfff : 0);
		}
#endif
	}
	return NVML_SUCCESS;
}

#define SETTING(function, key, usual) \
	nvmlReturn_t function(nvmlDevice_t d, unsigned *value) { MAY_BE_LOST(d); *value = of(d, key, usual); return NVML_SUCCESS; }

SETTING(nvmlDeviceGetEnforcedPowerLimit, "powerLimit", 700000)
SETTING(nvmlDeviceGetCurrPcieLinkWidth, "lanes", 16)
SETTING(nvmlDeviceGetMaxPcieLinkWidth, "maxLanes", 16)
SETTING(nvmlDeviceGetCurrPcieLinkGeneration, "generation", 5)
SETTING(nvmlDeviceGetMaxPcieLinkGeneration, "maxGeneration", 5)

nvmlReturn_t nvmlDeviceGetEccMode(nvmlDevice_t d, nvmlEnableState_t *current, nvmlEnableState_t *pending) {
	MAY_BE_LOST(d);
	*current = *pending = of(d, "ecc", NVML_FEATURE_ENABLED);
	return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetPowerUsage(nvmlDevice_t d, unsigned *milliwatts) {
	MAY_BE_LOST(d);
	*milliwatts = 71500;
	return NVML_SUCCESS;
}

#ifdef OLD

nvmlReturn_t nvmlDeviceGetCurrentClocksThrottleReasons(nvmlDevice_t d, unsigned long long *reasons) {
	*reasons = of(d, "clocks", nvmlClocksEventReasonGpuIdle);
	return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetTemperature(nvmlDevice_t d, nvmlTemperatureSensors_t sensor, unsigned *celsius) {
	*celsius = 41;
	return NVML_SUCCESS;
}

#else

nvmlReturn_t nvmlDeviceGetCurrentClocksEventReasons(nvmlDevice_t d, unsigned long long *reasons) {
	MAY_BE_LOST(d);
	*reasons = of(d, "clocks", nvmlClocksEventReasonGpuIdle);
	return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetTemperatureV(nvmlDevice_t d, nvmlTemperature_t *t) {
	MAY_BE_LOST(d);
	if (t->version != nvmlTemperature_v1)
		return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
	t->temperature = 41;
	return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMigMode(nvmlDevice_t d, unsigned *current, unsigned *pending) {
	MAY_BE_LOST(d);
	*current = *pending = of(d, "mig", 0);
	return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetRemappedRows(nvmlDevice_t d, unsigned *corrected, unsigned *uncorrected, unsigned *pending, unsigned *failed) {
	MAY_BE_LOST(d);
	if (of(d, "mig", 0))
		return NVML_ERROR_NOT_SUPPORTED;
	*corrected = 0, *uncorrected = 1, *pending = of(d, "remapPending", 0), *failed = of(d, "remapFailed", 0);
	return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetRowRemapperHistogram(nvmlDevice_t d, nvmlRowRemapperHistogramValues_t *banks) {
	MAY_BE_LOST(d);
	*banks = (nvmlRowRemapperHistogramValues_t){.max = 2559, .high = 1, .none = of(d, "fullBanks", 0)};
	return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetUnrepairableMemoryFlag_v1(nvmlDevice_t d, nvmlUnrepairableMemoryStatus_v1_t *status) {
	MAY_BE_LOST(d);
	status->bUnrepairableMemory = of(d, "unrepairable", 0);
	return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetSramEccErrorStatus(nvmlDevice_t d, nvmlEccSramErrorStatus_t *status) {
	MAY_BE_LOST(d);
	if (status->version != nvmlEccSramErrorStatus_v1)
		return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
	status->bThresholdExceeded = of(d, "sramWorn", 0);
	return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMemoryInfo_v2(nvmlDevice_t d, nvmlMemory_v2_t *memory) {
	MAY_BE_LOST(d);
	memory->total = of(d, "memoryMiB", 81559) << 20;
	memory->reserved = 551 << 20;
	memory->used = memory->reserved + (of(d, "workloadMiB", 4) << 20);
	memory->free = memory->total - memory->used;
	return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetComputeRunningProcesses(nvmlDevice_t d, unsigned *count, nvmlProcessInfo_v1_t *processes) {
	MAY_BE_LOST(d);
	unsigned room = *count;
	*count = of(d, "processes", 0);
	return room < *count ? NVML_ERROR_INSUFFICIENT_SIZE : NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetRepairStatus(nvmlDevice_t d, nvmlRepairStatus_t *status) {
	MAY_BE_LOST(d);
	if (status->version != nvmlRepairStatus_v1)
		return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
	status->bChannelRepairPending = of(d, "channelRepair", 0);
	return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetGpuFabricInfoV(nvmlDevice_t d, nvmlGpuFabricInfoV_t *info) {
	MAY_BE_LOST(d);
	int v3 = info->version == nvmlGpuFabricInfo_v3 && !setting("fabricV2", 0);
	if (!v3 && info->version != nvmlGpuFabricInfo_v2)
		return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
	info->state = of(d, "fabricState", NVML_GPU_FABRIC_STATE_COMPLETED);
	info->status = of(d, "fabricStatus", NVML_SUCCESS);
	info->healthMask = of(d, "fabricMask", 0x1aa); /* every flag false, and correctly configured */
	if (v3)
		info->healthSummary = of(d, "fabricSummary", NVML_GPU_FABRIC_HEALTH_SUMMARY_HEALTHY);
	return NVML_SUCCESS;
}

#endif
