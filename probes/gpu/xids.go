package gpu

import (
	"slices"

	"nodefit.io/nodefit/probes"
)

// A class says what a code means for the node.
type class string

const (
	ignore  class = "ignore"
	app     class = "app"
	info    class = "info"
	warn    class = "warn"
	reset   class = "reset"
	reboot  class = "reboot"
	service class = "service"

	// The rest are only for the tables. For these two, the rest of the line decides.
	ifFatal          class = "reset if the line says Fatal, else info"
	byRecoveryAction class = "by the action that the line names"
	// newerReset is for codes that the first release did not know, and so let pass.
	newerReset class = "reset, from ruleset 2"
)

// reason is nil for a class that raises no finding of its own.
func (c class) reason() *probes.Reason {
	switch c {
	case app:
		return applicationXid
	case info:
		return driverNotice
	case warn:
		return xidWarning
	case reset:
		return xidNeedsReset
	case reboot:
		return xidNeedsReboot
	case service:
		return xidNeedsService
	}
	return nil
}

// Codes that are treated specially.
const (
	xidNVLink          = 74
	xidOffBus          = 79
	xidContained       = 94
	xidFirmwareTimeout = 119
	xidLinkTraining    = 136
	xidLinkEvent       = 149
)

// isFabricXid reports whether a code is about the links between GPUs, and so about more than one.
func isFabricXid(code int) bool {
	return entry{codes: []span{{xidNVLink, xidNVLink}, {xidLinkTraining, 137}, {144, 150}, {155, 155}}}.has(code)
}

// A span is a run of codes, both ends included.
type span struct{ first, last int }

// An entry describes codes that mean the same.
type entry struct {
	codes   []span
	class   class
	meaning string
}

func (e entry) has(code int) bool {
	return slices.ContainsFunc(e.codes, func(s span) bool { return s.first <= code && code <= s.last })
}

// A table is searched in order.
type table []entry

func (t table) lookup(code int) entry {
	for _, e := range t {
		if e.has(code) {
			return e
		}
	}
	return entry{class: info, meaning: "unknown code"}
}

func codes(each ...int) []span {
	spans := make([]span, len(each))
	for i, code := range each {
		spans[i] = span{code, code}
	}
	return spans
}

// xids follows the immediate actions of NVIDIA's Xid catalog, except that 109
// is blamed on the workload, as NVIDIA's own device plugin does.
var xids = table{
	{codes(8), app, "channel idle timeout"},
	{codes(11, 25, 32), app, "bad push buffer"},
	{codes(13), app, "graphics engine exception"},
	{codes(31), app, "GPU page fault"},
	{codes(37, 38), info, "driver firmware error"},
	{[]span{{39, 41}, {70, 72}, {75, 77}, {85, 85}, {126, 135}}, app, "copy engine error"},
	{codes(43), app, "channel stopped"},
	{codes(44), info, "fault in a context switch"},
	{codes(45), app, "clean-up after an earlier error"},
	{codes(46), reset, "GPU stopped processing"},
	{codes(47, 65, 73, 142), info, "video encoder error"},
	{codes(48), reset, "double-bit ECC error"},
	{codes(54), service, "auxiliary power is not connected"},
	{[]span{{60, 60}, {68, 68}, {82, 84}, {86, 86}, {88, 89}, {96, 105}, {139, 139}}, app, "video, JPEG or optical-flow engine error"},
	{codes(61), info, "microcontroller breakpoint"},
	{codes(62), reset, "microcontroller halted"},
	{codes(63), info, "row remap or page retirement recorded"},
	{codes(64), service, "row remap or page retirement failed"},
	{codes(66, 67), info, "illegal access by the driver"},
	{codes(69), app, "graphics engine class error"},
	{codes(xidNVLink), reset, "NVLink error"},
	{codes(78), info, "vGPU did not start"},
	{codes(xidOffBus), reboot, "GPU has fallen off the bus"},
	{codes(80), app, "corrupt data sent to the GPU"},
	{codes(92), info, "high rate of single-bit ECC errors"},
	{codes(93), info, "InfoROM wear limit"},
	{codes(xidContained), app, "contained memory error"},
	{codes(95), reset, "uncontained memory error"},
	{codes(106, 107), info, "test message"},
	{codes(109), app, "context switch timeout"},
	{codes(110), reset, "security fault"},
	{codes(119), reset, "GSP firmware timeout"},
	{codes(120), reset, "GSP firmware error"},
	{codes(121), info, "corrected chip-to-chip link error"},
	{codes(xidLinkTraining), reset, "link training failed"},
	{codes(137), app, "NVLink privilege error"},
	{codes(140), reset, "unrecovered ECC error"},
	{codes(141), info, "fast path error"},
	{codes(143), reset, "GPU initialisation error"},
	{[]span{{144, 150}}, ifFatal, "NVLink 5 error"},
	{codes(151), reboot, "key rotation error"},
	{codes(152, 153), info, "deep learning accelerator error"},
	{codes(154), byRecoveryAction, "recovery action changed"},
	{codes(155), reset, "software-defined NVLink error"},
	{codes(156), reset, "resource retired"},
	{codes(157), info, "resource retirement failed"},
	{codes(158), reset, "fatal timeout"},
	{codes(159), info, "coherent interconnect error"},
	{codes(160), info, "memory channel retired"},
	{codes(161), info, "memory channel retirement failed"},
	{[]span{{162, 165}}, info, "power smoothing event"},
	{codes(166, 170), info, "NVLink encryption error"},
	{codes(167), info, "PCIe timeout"},
	{codes(168), info, "memory capacity reduced"},
	{codes(169), info, "security microcontroller halted"},
	{codes(171, 172), info, "DRAM or SRAM detail of an Xid 48"},
	{codes(173), newerReset, "fatal chip-to-chip link failure"},
	{codes(174), app, "process ended with its channel"},
	{codes(175), newerReset, "firmware timeout caused by the memory system"},
	{codes(176), info, "correctable PCIe error"},
}

// sxids covers the NVSwitch driver's codes. Each unit of the switch has its own range of a thousand
// codes.
var sxids = table{
	{[]span{{12020, 12020}, {22003, 22003}, {22011, 22011}, {23001, 23017}}, reboot, "error that stops the whole switch"},
	{codes(10004, 10005), info, "start or end of a thermal event"},
	{[]span{{10000, 10999}}, ifFatal, "host interface error"},
	{[]span{{11000, 16999}, {24000, 24999}, {29000, 30999}}, ifFatal, "port error"},
	{[]span{{17000, 20999}, {22000, 22999}, {25000, 25999}}, ifFatal, "link error"},
	{[]span{{21000, 21999}, {23000, 23999}}, ifFatal, "crossbar error"},
	{[]span{{26000, 28999}}, ifFatal, "controller or cable error"},
}
