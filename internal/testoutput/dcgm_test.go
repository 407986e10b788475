package testoutput

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/internal/testreport"
)

// dcgm4 is the output of DCGM 4 for two GPUs, of which the second has no serial number.
func dcgm4(software string, hardware ...string) string {
	return `{
	"DCGM Diagnostic" :
	{
		"test_categories" :
		[
			{ "category" : "Deployment", "tests" : [ ` + software + ` ] },
			{ "category" : "Hardware", "tests" : [ ` + strings.Join(hardware, ", ") + ` ] }
		]
	},
	"entity_groups" :
	[
		{
			"entities" :
			[
				{ "device_id" : "2330", "entity_id" : 0, "serial_num" : "1650123000111" },
				{ "device_id" : "2330", "entity_id" : 1, "serial_num" : "<<<NOT_SUPPORTED>>>" }
			],
			"entity_group" : "GPU", "entity_group_id" : 1
		}
	],
	"metadata" : { "Driver Version Detected" : "580.65.06", "version" : "4.4.1" }
}
`
}

// test4 takes the fields of GPU 0's result, of GPU 1's and of the summary.
func test4(name, gpu0, gpu1, summary string) string {
	return fmt.Sprintf(`{ "name" : %q, "results" : [
		{ "entity_group" : "GPU", "entity_group_id" : 1, "entity_id" : 0, %s },
		{ "entity_group" : "GPU", "entity_group_id" : 1, "entity_id" : 1, %s } ],
		"test_summary" : { %s } }`, name, gpu0, gpu1, summary)
}

func withError(status string, id, category, severity int, message string) string {
	return fmt.Sprintf(`"status" : %q, "warnings" : [ { "error_category" : %d, "error_id" : %d, "error_severity" : %d, "warning" : %q } ]`,
		status, category, id, severity, message)
}

// gpu0Fails is a run in which GPU 0 has one error, which the summary repeats.
func gpu0Fails(id, category, severity int, message string) string {
	result := withError("Fail", id, category, severity, message)
	return dcgm4(softwarePasses, test4("memory", result, pass, result))
}

func dcgm3(deployment, hardware string) string {
	return `{
	"DCGM GPU Diagnostic" :
	{
		"test_categories" :
		[
			{ "category" : "Deployment", "tests" : [ { "name" : "Denylist", "results" : [ { "status" : "Pass" } ] }, ` + deployment + ` ] },
			{ "category" : "Integration", "tests" : [ { "name" : "PCIe", "results" : [ null, ` + hardware + ` ] } ] }
		]
	},
	"Driver Version Detected" : "535.161.08",
	"GPU Device IDs" : [ "20B2", "20B2" ],
	"GPU Device Serials" : { "0" : "1320000000100", "1" : "1320000000101" },
	"version" : "3.3.5"
}
`
}

func iterations(overall string, runs ...string) string {
	return "{\n\t" + overall + ",\n\t\"iterations\" : [\n\t" + strings.ReplaceAll(strings.Join(runs, ","), "\n", "\n\t") + "]\n}\n"
}

const (
	pass  = `"status" : "Pass"`
	fail  = `"status" : "Fail"`
	skip  = `"status" : "Skip"`
	pass3 = `{ "gpu_id" : "1", "status" : "Pass" }`
)

var (
	softwarePasses = test4("software", pass, pass, pass)
	memoryPasses   = test4("memory", pass, pass, pass)
	gpu0Unknown    = []string{"CouldNotTest info none GPU 0"}
	dcgmUnknown    = []string{"CouldNotTest info none dcgmi"}
)

var dcgmExamples = []example{
	{"a pass", dcgm4(softwarePasses, memoryPasses), nodeapi.OK, nil, ""},
	{"level 1", dcgm4(softwarePasses), nodeapi.OK, nil, ""},
	{"bad memory", gpu0Fails(58, 10, 2, "A mismatch on GPU 0"), nodeapi.Fail, []string{"DataCorrupted fail replace GPU 0"}, "memory test, DCGM error 58: A mismatch"},
	{"a failed remap outranks DCGM's reset", gpu0Fails(80, 10, 6, "no spare row"), nodeapi.Fail, []string{"MemoryWornOut fail replace GPU 0"}, ""},
	{"a pending remap", gpu0Fails(85, 10, 6, "remappings are pending"), nodeapi.Fail, []string{"NeedsReset fail reset GPU 0"}, ""},
	{"off the bus", gpu0Fails(120, 15, 2, "GPU 0 is gone"), nodeapi.Fail, []string{"NeedsReboot fail reboot GPU 0"}, ""},
	{"a narrow link is no setting", gpu0Fails(46, 13, 5, "width 4X"), nodeapi.Fail, []string{"SlowLink fail inspect GPU 0"}, ""},
	{"an error of a later release", gpu0Fails(900, 11, 2, "a new fault"), nodeapi.Fail, []string{"TestFailed fail inspect GPU 0"}, ""},
	{"heat is to be watched", gpu0Fails(40, 9, 1, "thermal violations"), nodeapi.Warn, []string{"TestWarned warn inspect GPU 0"}, ""},
	{"persistence mode", gpu0Fails(29, 8, 5, "Persistence mode is off"), nodeapi.Unknown, gpu0Unknown, "Persistence mode"},
	{"a low power limit", gpu0Fails(72, 14, 5, "limit too low"), nodeapi.Unknown, gpu0Unknown, ""},
	{"a bad library is no reason to isolate", gpu0Fails(24, 4, 2, "no such symbol"), nodeapi.Unknown, gpu0Unknown, ""},
	{"a GPU in use is no reason to reset", gpu0Fails(25, 8, 6, "graphics processes"), nodeapi.Unknown, gpu0Unknown, ""},
	{"CUDA is out of memory", gpu0Fails(51, 6, 1, "cuMemAlloc: 'out of memory'"), nodeapi.Unknown, gpu0Unknown, ""},
	{"CUDA meets an ECC error", gpu0Fails(51, 6, 1, "cuCtxSynchronize: 'uncorrectable ECC error encountered'"), nodeapi.Fail, []string{"ErrorUnderLoad fail inspect GPU 0"}, ""},
	{"its NCCL test does not start", gpu0Fails(129, 15, 6, "nccl_tests exited with code 127"), nodeapi.Unknown, gpu0Unknown, ""},
	{"its NCCL test finds wrong values", gpu0Fails(129, 15, 6, "# Out of bounds values : 2 FAILED"), nodeapi.Fail, []string{"WrongValues fail inspect GPU 0"}, ""},
	{"an error in a test that passed", dcgm4(softwarePasses, test4("memory", withError("Pass", 56, 8, 4, "only 40% allocated"), pass, pass)),
		nodeapi.Warn, []string{"TestWarned warn inspect GPU 0"}, ""},
	{"a hardware error that DCGM only warns of", dcgm4(softwarePasses, test4("pcie", withError("Warn", 30, 13, 4, "slow"), pass, `"status" : "Warn"`)),
		nodeapi.Warn, []string{"SlowLink warn inspect GPU 0"}, ""},
	{"one GPU's error fails both", dcgm4(softwarePasses, test4("diagnostic", withError("Fail", 52, 10, 2, "9 faulty elements"), fail, fail)),
		nodeapi.Fail, []string{"WrongResult fail replace GPU 0", "CouldNotTest info none GPU 1"}, ""},
	{"an error of no GPU", dcgm4(softwarePasses, test4("pcie", pass, pass, withError("Fail", 109, 5, 2, "a fatal SXID"))),
		nodeapi.Fail, []string{"TestFailed fail inspect GPUs"}, "SXID"},
	{"a set-up error of no GPU", dcgm4(softwarePasses, test4("pcie", fail, fail, withError("Fail", 22, 4, 4, "no libcublas"))),
		nodeapi.Unknown, []string{"CouldNotTest info none GPU 0", "CouldNotTest info none GPU 1", "CouldNotTest info none GPUs"}, ""},
	{"only the summary fails", dcgm4(softwarePasses, test4("pcie", pass, pass, fail)), nodeapi.Fail, []string{"TestFailed fail inspect GPUs"}, "does not say why"},
	{"one test is skipped", dcgm4(softwarePasses, test4("memory", `"info" : [ "ECC is off" ], `+skip, pass, pass), test4("pcie", pass, pass, pass)),
		nodeapi.OK, []string{"TestNote info none GPU 0"}, "memory test was skipped. ECC is off"},
	{"one GPU skips every test", dcgm4(softwarePasses, test4("memory", skip, pass, pass)),
		nodeapi.Unknown, []string{"CouldNotTest info none GPU 0", "TestNote info none GPU 0"}, "skipped every test"},
	{"everything is skipped", dcgm4(test4("software", skip, `"status" : "Not Run"`, skip)),
		nodeapi.Unknown, []string{"CouldNotTest info none dcgmi", "TestNote info none GPU 0", "TestNote info none GPU 1"}, "no test that ran"},
	{"stopped by a signal", dcgm4(softwarePasses, memoryPasses, test4("pcie", withError("Skip", 47, 8, 5, "aborted"), pass, pass)),
		nodeapi.Unknown, []string{"CouldNotTest info none GPU 0", "TestNote info none GPU 0"}, ""},
	{"an unknown status", dcgm4(test4("software", `"status" : "Fine"`, pass, pass)), nodeapi.Unknown, gpu0Unknown, `"Fine"`},
	{"a runtime error", "{\n\t\"DCGM Diagnostic\" : { \"runtime_error\" : \"Error: already running\\n\", \"version\" : \"4.4.1\" }\n}\n",
		nodeapi.Unknown, dcgmUnknown, "already running"},
	{"no connection", "Error: unable to establish a connection to the specified host: localhost\n", nodeapi.Unknown, dcgmUnknown, "establish a connection"},
	{"a fault before the cut", strings.Split(gpu0Fails(58, 10, 2, "A mismatch"), `"test_summary" : { "status" : "Fail"`)[0],
		nodeapi.Fail, []string{"DataCorrupted fail replace GPU 0", "CouldNotTest info none dcgmi"}, ""},

	{"iterations pass", iterations(`"Overall Result" : "Pass"`, dcgm4(softwarePasses), dcgm4(softwarePasses)), nodeapi.OK, nil, ""},
	{"an iteration fails", iterations(`"Overall Result" : "Fail"`, dcgm4(softwarePasses), gpu0Fails(85, 10, 6, "pending")),
		nodeapi.Fail, []string{"NeedsReset fail reset GPU 0"}, ""},
	{"an iteration cannot run", iterations(`"Overall Result" : "Fail", "Warning" : "Timeout"`, dcgm4(softwarePasses), "null"), nodeapi.Unknown, dcgmUnknown, "Timeout"},

	{"DCGM 3 passes", dcgm3("null", pass3), nodeapi.OK, nil, ""},
	{"DCGM 3 fails", dcgm3("null", `{ "gpu_id" : "1", `+withError("Fail", 30, 13, 4, "3.1 GB/s")+` }`), nodeapi.Fail, []string{"SlowLink fail inspect GPU 1"}, ""},
	{"DCGM 3 numbers only the last GPU", dcgm3(`{ "name" : "Page Retirement/Row Remap", "results" : [ { "gpu_id" : 1, "status" : "Fail", "warnings" : [
		{ "error_category" : 10, "error_id" : 80, "error_severity" : 2, "warnings" : "GPU 0 could not remap a row" },
		{ "error_category" : 10, "error_id" : 85, "error_severity" : 6, "warnings" : "GPU 1 has a pending row" } ] } ] }`, pass3),
		nodeapi.Fail, []string{"MemoryWornOut fail replace GPU 0", "NeedsReset fail reset GPU 1"}, "could not remap"},
	{"DCGM 3.1 has a setting wrong", dcgm3(`{ "name" : "Graphics Processes", "results" : [ { "status" : "Fail", "warnings" : "Xorg runs" } ] }`, pass3),
		nodeapi.Unknown, []string{"CouldNotTest info none GPUs"}, "Xorg"},
	{"DCGM 3.1 finds a bad InfoROM", dcgm3(`{ "name" : "Inforom", "results" : [ { "status" : "Fail", "warnings" : "corrupt in GPU 1" } ] }`, pass3),
		nodeapi.Fail, []string{"TestFailed fail inspect GPU 1"}, ""},
	{"DCGM 3.1 cannot use CUDA", dcgm3("null", `{ "gpu_ids" : "0", "status" : "Fail", "warnings" : "Error using CUDA API cuInit" }`), nodeapi.Unknown, gpu0Unknown, ""},
}

func TestDCGM(t *testing.T) { check(t, DCGMI, dcgmExamples) }

func TestDCGMNamesThePart(t *testing.T) {
	for output, want := range map[string]nodeapi.Part{
		gpu0Fails(58, 10, 2, "A mismatch"):                       {Kind: "gpu", Serial: "1650123000111", Model: "10de:2330"},
		dcgm4(softwarePasses, test4("memory", pass, fail, fail)): {Kind: "gpu", Model: "10de:2330"},
		dcgm3("null", `{ "gpu_id" : "1", "status" : "Fail" }`):   {Kind: "gpu", Serial: "1320000000101", Model: "10de:20b2"},
		dcgm3("null", `{ "cpu_id" : "1", "status" : "Fail" }`):   {Kind: "cpu"},
	} {
		assert.Equal(t, want, Read(DCGMI, []byte(output))[0].Findings[0].Part)
	}
}

func TestDCGMFigures(t *testing.T) {
	output := dcgm4(softwarePasses, test4("diagnostic", `"info" : [ "GPU 0 calculated at approximately 901.25 gigaflops during this test" ], `+pass, pass, pass))
	assert.Equal(t, []testreport.Figure{{
		Name: "dcgm-compute", Subject: "GPU 0", Part: nodeapi.Part{Kind: "gpu", Serial: "1650123000111", Model: "10de:2330"},
		Model: "10de:2330, DCGM 4.4.1", Value: 901.25, Unit: "GFLOPS", WarnOnly: true,
	}}, Read(DCGMI, []byte(output))[0].Figures)

	output = dcgm3("null", `{ "gpu_id" : "1", "info" : "GPU 1 GPU to Host bandwidth:\t\t23.50 GB/s, GPU 1 Host to GPU bandwidth:\t\t24.75 GB/s, `+
		`GPU 1 bidirectional bandwidth:\t37.00 GB/s, GPU 1 GPU to Host latency:\t\t2.900 us", "status" : "Pass" }`)
	values := map[string]float64{}
	for _, f := range Read(DCGMI, []byte(output))[0].Figures {
		values[f.Name] = f.Value
	}
	assert.Equal(t, map[string]float64{"dcgm-gpu-to-host": 23.5, "dcgm-host-to-gpu": 24.75, "dcgm-bidirectional": 37}, values)
}
