package reporter

import (
	"sync"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"nodefit.io/nodefit/probes"
)

// These are the usual process_ metrics of a Go program.
var (
	processCPU      = metric("cpu_seconds_total", "Total user and system CPU time spent in seconds.")
	processFiles    = metric("open_fds", "Number of open file descriptors.")
	processMaxFiles = metric("max_fds", "Maximum number of open file descriptors.")
	processVirtual  = metric("virtual_memory_bytes", "Virtual memory size in bytes.")
	processMaxSize  = metric("virtual_memory_max_bytes", "Maximum amount of virtual memory available in bytes.")
	processResident = metric("resident_memory_bytes", "Resident memory size in bytes.")
	processStart    = metric("start_time_seconds", "Start time of the process since unix epoch in seconds.")
	processReceived = metric("network_receive_bytes_total", "Number of bytes received by the process over the network.")
	processSent     = metric("network_transmit_bytes_total", "Number of bytes sent by the process over the network.")
)

// A processMeter does the job of Prometheus's process collector. That one parses /proc/stat at every
// scrape, only to learn when the process started, and the file grows with the host's CPUs and interrupts.
type processMeter struct {
	mu sync.Mutex
	// started is zero until it has been read.
	started float64
}

// measure leaves out what it cannot read.
func (m *processMeter) measure() []probes.Reading {
	var r probes.Result
	for resource, metric := range map[int]*probes.Metric{unix.RLIMIT_NOFILE: processMaxFiles, unix.RLIMIT_AS: processMaxSize} {
		var limit unix.Rlimit
		if unix.Getrlimit(resource, &limit) == nil {
			r.Measure(metric, float64(limit.Cur))
		}
	}
	self, err := procfs.Self()
	if err != nil {
		return r.Readings
	}
	if stat, err := self.Stat(); err == nil {
		r.Measure(processCPU, stat.CPUTime())
		r.Measure(processVirtual, float64(stat.VirtualMemory()))
		r.Measure(processResident, float64(stat.ResidentMemory()))
		if started := m.startTime(stat); started > 0 {
			r.Measure(processStart, started)
		}
	}
	if files, err := self.FileDescriptorsLen(); err == nil {
		r.Measure(processFiles, float64(files))
	}
	if traffic, err := self.Netstat(); err == nil && traffic.InOctets != nil && traffic.OutOctets != nil {
		r.Measure(processReceived, *traffic.InOctets)
		r.Measure(processSent, *traffic.OutOctets)
	}
	return r.Readings
}

func (m *processMeter) startTime(stat procfs.ProcStat) float64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.started == 0 {
		m.started, _ = stat.StartTime()
	}
	return m.started
}
