package testoutput

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"nodefit.io/nodefit/internal/nodeapi"
)

const (
	ncclStart = `# nccl-tests version 2.17.6 nccl-headers=22803 nccl-library=22803
# Collective test starting: all_reduce_perf
# nThread 1 nGpus 2 minBytes 1048576 maxBytes 1073741824 step: 1024(factor) warmup iters: 1 iters: 20 agg iters: 1 validation: 1 graph: 0
#
# Using devices
#  Rank  0 Group  0 Pid     41 on     node-7 device  0 [0000:18:00] NVIDIA H200
#  Rank  1 Group  0 Pid     41 on     node-7 device  1 [0000:2a:00] NVIDIA H200
#
#                                                              out-of-place                       in-place
#       size         count      type   redop    root     time   algbw   busbw  #wrong     time   algbw   busbw  #wrong
#        (B)    (elements)                               (us)  (GB/s)  (GB/s)             (us)  (GB/s)  (GB/s)
     1048576        262144     float     sum      -1    18.20   57.61   57.61       0    18.00   58.25   58.25       0
`
	ncclNew = ncclStart + `  1073741824     268435456     float     sum      -1   3200.0  335.54  335.50       0   3210.0  334.50  334.50       0
# Out of bounds values : 0 OK
# Avg bus bandwidth    : 196.465
#
# Collective test concluded: all_reduce_perf
`
	ncclOld = `# nThread 1 nGpus 1 minBytes 4096 maxBytes 4096 step: 2(factor) warmup iters: 5 iters: 20 validation: 1
# Using devices
#   Rank  0 Pid    900 on      gpu-a device  0 [0x07] Tesla V100
#   Rank  1 Pid    901 on      gpu-b device  0 [0x07] Tesla V100
#       size         count    type   redop     time   algbw   busbw  error     time   algbw   busbw  error
        4096          1024   float     sum    20.48    0.20    0.21  2e-07    20.50    0.20    0.20  2e-07
# Out of bounds values : 0 OK
# Avg bus bandwidth    : 0.205
`
	newFigure = "NVIDIA H200, all_reduce with 2 ranks, float sum, 1073741824 bytes: 335.5"
	oldFigure = "Tesla V100, run 1 with 2 ranks on 2 hosts, float sum, 4096 bytes: 0.21 (only warns)"
)

// edited returns text with each old string replaced by the one after it.
func edited(text string, oldAndNew ...string) string {
	return strings.NewReplacer(oldAndNew...).Replace(text)
}

func labelled(label, text string) string {
	return label + strings.ReplaceAll(strings.TrimSuffix(text, "\n"), "\n", "\n"+label) + "\n"
}

var (
	ncclUnchecked = edited(ncclNew, "validation: 1", "validation: 0", "       0", "     N/A")
	ncclUnknown   = []string{"CouldNotTest info none GPUs"}
	ncclWrong     = []string{"WrongValues fail inspect GPUs"}
)

var ncclExamples = []example{
	{"a pass", ncclNew, nodeapi.OK, nil, ""},
	{"rounding errors pass", ncclOld, nodeapi.OK, nil, ""},
	{"only one half is checked", edited(ncclNew, "       0\n", "     N/A\n"), nodeapi.OK, nil, ""},
	{"a harmless warning", "node-7:41:41 [0] misc/ibvwrap.cc:94 NCCL WARN Cuda failure 1 'invalid argument'\n" + ncclNew, nodeapi.OK, nil, ""},
	{"one GPU", edited(ncclNew, "#  Rank  1", "# no"), nodeapi.OK, []string{"TestNote info none GPUs"}, "no link was tested"},
	{"wrong values", edited(ncclNew, "334.50       0", "334.50 1.2e+06", "0 OK", "1 FAILED"), nodeapi.Fail, ncclWrong, "first with 1073741824 bytes of float sum"},
	{"wrong values in an old release", edited(ncclOld, "2e-07", "1e+00", "0 OK", "2 FAILED"), nodeapi.Fail, ncclWrong, "out of bounds"},
	{"wrong values, and then a crash", ncclStart + "  2097152  524288  float  sum  -1  30.0  69.9  69.9  12 node-7: Test CUDA failure common.cu:389 'unspecified launch failure'\n",
		nodeapi.Fail, []string{"WrongValues fail inspect GPUs", "CouldNotTest info none GPUs"}, ""},
	{"above the user's minimum", edited(ncclNew, "196.465", "196.465 OK"), nodeapi.OK, nil, ""},
	{"below the user's minimum", edited(ncclNew, "196.465", "196.465 FAILED"), nodeapi.Fail, []string{"SlowLink fail inspect GPUs"}, "196.465 GB/s"},
	{"checking is off", ncclUnchecked, nodeapi.Unknown, ncclUnknown, "--check 1"},
	{"an ECC error", ncclStart + "node-7: Test CUDA failure common.cu:422 'uncorrectable ECC error encountered'\n .. node-7 pid 41: Test failure common.cu:600\n",
		nodeapi.Fail, []string{"ErrorUnderLoad fail inspect GPUs"}, "all_reduce with 2 ranks: node-7: Test CUDA failure"},
	{"an NVLink error inside NCCL", ncclStart + "node-7:41:58 [1] enqueue.cc:1451 NCCL WARN Cuda failure 'uncorrectable NVLink error detected during the execution'\n" +
		"node-7: Test NCCL failure all_reduce.cu:44 'unhandled cuda error / '\n", nodeapi.Fail, []string{"ErrorUnderLoad fail inspect GPUs"}, "NVLink"},
	{"an old driver", "node-7: Test CUDA failure common.cu:941 'CUDA driver version is insufficient for CUDA runtime version'\n .. node-7 pid 41: Test failure common.cu:850\n",
		nodeapi.Unknown, ncclUnknown, "driver version is insufficient"},
	{"a system error", ncclStart + "[2026-03-01 10:00:00] node-7:41:58 [0] misc/shmutils.cc:72 NCCL WARN No space left on device\n" +
		"node-7: Test NCCL failure common.cu:1005 'unhandled system error / '\n", nodeapi.Unknown, ncclUnknown, "last warning is: No space left"},
	{"it hangs", ncclStart, nodeapi.Unknown, ncclUnknown, "cut short; the last line is: 1048576 262144 float"},
	{"no rows", edited(ncclOld, "        4096          1024", "skipping"), nodeapi.Unknown, ncclUnknown, "no row"},
	{"the second run fails", ncclNew + edited(ncclOld, "0 OK", "2 FAILED"), nodeapi.Fail, ncclWrong, "run 2 with 2 ranks on 2 hosts"},
	{"the second run breaks off", ncclNew + ncclStart, nodeapi.Unknown, ncclUnknown, "cut short"},
	{"the first run breaks off", ncclStart + ncclNew, nodeapi.Unknown, ncclUnknown, "cut short"},
}

func TestNCCL(t *testing.T) { check(t, NCCL, ncclExamples) }

func TestNCCLFigures(t *testing.T) {
	const debug = "node-7:41:41 [0] NCCL INFO Connected all rings\n"
	for name, c := range map[string]struct {
		output string
		want   []string
	}{
		"the largest size":     {ncclNew, []string{newFigure}},
		"checking is off":      {ncclUnchecked, []string{newFigure}},
		"mpirun's labels":      {labelled("[1,0]<stdout>:", ncclNew), []string{newFigure}},
		"srun's labels":        {labelled(" 0: ", ncclNew), []string{newFigure}},
		"timestamps":           {edited(ncclNew, "#wrong\n", "#wrong  timestamp\n", " 0\n ", " 0  2026-03-01 10:00:00\n ", "334.50       0", "334.50       0  2026-03-01 10:00:01"), []string{newFigure}},
		"debug lines":          {edited(ncclNew, "\n", "\n"+debug), []string{newFigure}},
		"debug inside a row":   {edited(ncclNew, "-1   3200.0", "-1"+debug+debug+"   3200.0"), []string{newFigure}},
		"no root column":       {ncclOld, []string{oldFigure}},
		"a blank redop column": {edited(ncclOld, "sum", "   "), []string{edited(oldFigure, " sum", "")}},
		"two runs":             {ncclOld + ncclNew, []string{oldFigure, newFigure}},
		"two types": {edited(ncclNew, "262144     float", "524288      half"),
			[]string{"NVIDIA H200, all_reduce with 2 ranks, half sum, 1048576 bytes: 57.61", newFigure}},
		"split into groups":     {edited(ncclNew, "1 Group  0", "1 Group  1"), []string{edited(newFigure, "ranks", "ranks in 2 groups")}},
		"a rank's line is lost": {edited(ncclNew, "#  Rank  0", "# no"), nil},
		"cut short":             {ncclStart, nil},
	} {
		var got []string
		for _, f := range Read(NCCL, []byte(c.output))[0].Figures {
			text := fmt.Sprintf("%s: %v", f.Model, f.Value)
			if f.WarnOnly {
				text += " (only warns)"
			}
			got = append(got, text)
		}
		assert.Equal(t, c.want, got, name)
	}
}
