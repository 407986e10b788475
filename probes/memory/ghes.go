package memory

import (
	"cmp"
	"strings"

	"nodefit.io/nodefit/probes"
)

// A firmwareReader reads the error records that firmware hands to the kernel
// (GHES, and BERT for the last boot's). A record has sections, a line a field:
//
//	event severity: corrected
//	 Error 0, type: corrected
//	 fru_text: A1
//	  section_type: memory error
//	  DIMM location: P0 DIMM_A1
//
// Nothing marks a record's end, so a section is judged as early as it can be.
type firmwareReader struct {
	sawBootRecords bool
	// namesDIMMs says that this firmware ends memory sections with a location.
	namesDIMMs bool
	section    section
}

type section struct {
	severity string
	part     string
	memory   bool
}

// read takes a line without its prefix. Records of this boot are numbered.
func (r *firmwareReader) read(line string, numbered bool, rate probes.Rate) []probes.Finding {
	key, value, _ := strings.Cut(line, ": ")
	if r.sawBootRecords && !numbered {
		if key == "event severity" && (section{severity: value}).lostData() {
			return []probes.Finding{errorBeforeBoot.On("firmware", "the firmware recorded a %s hardware error in the boot before this one", value)}
		}
		return nil
	}
	s := &r.section
	switch {
	case key == "event severity", strings.HasPrefix(key, "Error ") && strings.HasSuffix(key, ", type"):
		*s = section{severity: value}

	case key == "fru_text":
		// Some firmware puts "CorrectedErr" or "UncorrectedErr" here.
		if !strings.Contains(strings.ToLower(value), "corrected") {
			s.part = value
		}

	case key == "section_type" && strings.Contains(value, "processor error"):
		return s.judgeProcessor(rate)

	case key == "section_type" && strings.HasPrefix(value, "memory error"):
		s.memory = true
		// A corrected error can wait a few lines for the name of its DIMM.
		if s.part != "" || s.lostData() || !r.namesDIMMs {
			return s.judgeMemory(rate)
		}

	case key == "DIMM location" && s.memory && s.part == "":
		if !strings.HasPrefix(value, "not present") {
			s.part, r.namesDIMMs = value, true
		}
		if r.namesDIMMs {
			return s.judgeMemory(rate)
		}
	}
	return nil
}

// lostData is also true for "recoverable": the kernel keeps running, but the data is lost.
func (s section) lostData() bool { return s.severity == "recoverable" || s.severity == "fatal" }

func (s section) judgeMemory(rate probes.Rate) []probes.Finding {
	switch part := cmp.Or(s.part, wholeMemory); {
	case s.lostData():
		return []probes.Finding{uncorrected(part)}
	case s.severity == "corrected":
		return []probes.Finding{corrected(part, rate)}
	}
	return nil
}

func (s section) judgeProcessor(rate probes.Rate) []probes.Finding {
	cpu := probes.Part{Kind: probes.PartCPU}
	switch part := cmp.Or(s.part, anyProcessor); {
	case s.lostData():
		return []probes.Finding{uncorrectedMachineCheck.On(part, "the firmware reported an uncorrected processor error").About(cpu)}
	case s.severity == "corrected":
		return []probes.Finding{correctedMachineChecks.On(part, "the firmware is reporting corrected processor errors often").About(cpu).Over(rate)}
	}
	return nil
}
