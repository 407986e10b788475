package testoutput

import (
	"slices"
	"strings"

	"nodefit.io/nodefit/internal/testreport"
)

// The numbers in this file are those of DCGM's dcgm_errors.h.

// Values of error_severity.
const (
	dcgmMonitor = 1
	dcgmConfig  = 5
	dcgmReset   = 6
)

// Values of error_id that need more than a row in dcgmReasons.
const (
	dcgmAborted = 47  // a signal stopped the test
	dcgmNCCL    = 129 // anything at all went wrong with nccl-tests, which DCGM can run
)

// dcgmSoftware has the values of error_category that blame no hardware: configuration, a library,
// CUDA, running the extended diagnostic, other software, and DCGM itself.
var dcgmSoftware = []int{3, 4, 6, 7, 8, 16}

// dcgmReasons has the values of error_id that say more than their severity and category do.
var dcgmReasons = map[int]testreport.Reason{
	52:  testreport.WrongResult,   // wrong elements in a matrix product
	111: testreport.WrongResult,   // NaN in a matrix product
	58:  testreport.DataCorrupted, // memory gave back another pattern
	79:  testreport.DataCorrupted, // the L1 cache did

	7:   testreport.MemoryWornOut, // too many retired pages
	8:   testreport.MemoryWornOut, // too many, for double-bit errors
	80:  testreport.MemoryWornOut, // a row could not be remapped
	118: testreport.MemoryWornOut, // too many SRAM errors
	132: testreport.MemoryWornOut, // too many remapped rows

	4:   testreport.NeedsReset,  // a double-bit error since the driver was loaded
	57:  testreport.NeedsReset,  // one that CUDA reported
	103: testreport.NeedsReset,  // one during the test
	106: testreport.NeedsReset,  // more of them than allowed
	81:  testreport.NeedsReset,  // an uncontained error
	120: testreport.NeedsReboot, // fallen off the bus
	126: testreport.NeedsReboot, // the driver asks for it

	30:  testreport.SlowLink, // low PCIe bandwidth
	31:  testreport.SlowLink, // high PCIe latency
	45:  testreport.SlowLink, // a low PCIe generation
	46:  testreport.SlowLink, // too few PCIe lanes, which DCGM counts as configuration
	50:  testreport.SlowPart, // the target load was not reached
	62:  testreport.SlowPart, // low memory bandwidth
	110: testreport.SlowPart, // fewer GFLOPS than the other GPUs

	95: testreport.TestFailed, // the extended diagnostic ran and failed, which DCGM counts as software
}

var (
	// dcgmSetUpWords recognises a set-up error that comes with no number.
	dcgmSetUpWords = compileOnUse(`(?i)error (using|calling) \w+ API|API call .* failed|CUDA context|corresponding CUDA device|` +
		`(cannot|couldn't) (allocate|open)|out of memory|permission|persistence mode|could not (connect|query)|enforced power limit|internal error|aborted`)
	// dcgmHardwareChecks matches the only deployment tests that look at the hardware.
	dcgmHardwareChecks = compileOnUse(`(?i)page retirement|inforom`)
)

// reason says what an error means in a test that failed. The zero error stands for a failure
// that comes with no explanation.
func (e dcgmError) reason(test string, isDeployment bool) testreport.Reason {
	if reason, ok := dcgmReasons[e.id]; ok {
		return reason
	}
	switch {
	case cudaFault().MatchString(e.message):
		return testreport.ErrorUnderLoad
	case e.id == dcgmNCCL && strings.Contains(e.message, "Out of bounds"):
		return testreport.WrongValues
	case e.id == dcgmNCCL && strings.Contains(e.message, "Avg bus bandwidth"):
		return slowCollective
	case e.id == dcgmNCCL, e.severity == dcgmConfig, slices.Contains(dcgmSoftware, e.category):
		return testreport.CouldNotTest
	case e.severity == dcgmReset:
		return testreport.NeedsReset
	case e.severity == dcgmMonitor:
		return testreport.TestWarned
	case e.category != 0:
		return testreport.TestFailed
	case dcgmSetUpWords().MatchString(e.message), isDeployment && !dcgmHardwareChecks().MatchString(test):
		return testreport.CouldNotTest
	}
	return testreport.TestFailed
}
