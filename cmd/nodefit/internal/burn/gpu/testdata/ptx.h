/* What the stand-in for libcuda asks of the interpreter in ptx.c. */
#include <stddef.h>
#include <stdint.h>

struct kernel;

struct launch {
	unsigned groups, threads, sms;
	void **arguments;
	/* reach returns NULL unless the GPU has allocated all of those bytes. */
	void *(*reach)(uint64_t address, size_t size);
	/* One lane of these SMs gets wrong answers. -1 is none. */
	int wrongFMA, wrongMMA;

	/* The work that was done: 16-byte loads and stores, and floating-point operations. */
	double bytes, fmaOperations, mmaOperations;
};

struct interpreter {
	/* parse returns NULL if the text has no such kernel, or one with an unknown instruction. */
	struct kernel *(*parse)(const char *ptx, const char *name);
	/* run returns 0 if the kernel did something that a GPU forbids. */
	int (*run)(const struct kernel *, struct launch *);
};
