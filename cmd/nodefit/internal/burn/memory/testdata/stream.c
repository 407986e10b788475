// Copy and triad by the rules of STREAM: arrays far larger than the cache, bytes counted as the
// source reads and writes them, and the best of many runs. It prints both in GB/s.
//
//     stream BYTES-PER-ARRAY SECONDS
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

// The arrays get huge pages, as nodefit's buffers do.
static double *array(size_t bytes) {
	void *p = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (p == MAP_FAILED) {
		perror("mmap");
		exit(1);
	}
	madvise(p, bytes, MADV_HUGEPAGE);
	return p;
}

int main(int argc, char **argv) {
	if (argc != 3)
		return 2;
	size_t bytes = strtoull(argv[1], NULL, 10), n = bytes / sizeof(double);
	double *restrict a = array(bytes), *restrict b = array(bytes), *restrict c = array(bytes);
#pragma omp parallel for
	for (size_t i = 0; i < n; i++)
		a[i] = 1, b[i] = 2, c[i] = 0;

	double copy = 1e9, triad = 1e9;
	for (double end = omp_get_wtime() + atof(argv[2]); omp_get_wtime() < end;) {
		double t0 = omp_get_wtime();
#pragma omp parallel for
		for (size_t i = 0; i < n; i++)
			c[i] = a[i];
		double t1 = omp_get_wtime();
#pragma omp parallel for
		for (size_t i = 0; i < n; i++)
			a[i] = b[i] + 0.5 * c[i];
		double t2 = omp_get_wtime();
		copy = t1 - t0 < copy ? t1 - t0 : copy;
		triad = t2 - t1 < triad ? t2 - t1 : triad;
	}
	printf("%f %f\n", 2 * bytes / copy / 1e9, 3 * bytes / triad / 1e9);
	return a[n / 2] < 1; // so that the compiler must keep the work
}
