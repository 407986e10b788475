package gpu

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/gpu/nvreport"
)

// Limits on the memory that a corrupt log can use up. No real node comes near them.
const (
	maxDevices = 256
	maxXidKeys = 1024
)

// resetsRequested holds, by address, the uptime at which NVML first showed that
// the driver wants a GPU reset. An entry stays until the reset is proven. The
// rest of a history is rebuilt from the log when the agent restarts, and this cannot be.
var resetsRequested = probes.Memory[map[string]time.Duration]{Key: "resetsRequested", Lifetime: probes.ThisBoot}

// A history joins what the kernel log and NVML have said of each GPU in this boot. Its main job is
// to tell a GPU that was reset from one whose driver never noticed the fault. NVML says "needs no
// action" for both, so that proves a reset only if the driver asked for one before.
type history struct {
	mu      sync.Mutex
	gpus    map[string]*gpuState
	counts  map[xidKey]uint64
	xids    episodeLog
	unnamed unnamedFault
}

// An xidKey is one Xid code on one device.
type xidKey struct {
	address string
	code    int
}

// A gpuState is what is known of one GPU's faults and resets.
type gpuState struct {
	uuid string
	// lastEcho is the latest line that named no GPU, and was taken for part of this one's fault.
	lastFault, lastEcho time.Duration
	// resets counts the times that the GPU was seen to have been initialised anew. Tries do not
	// count while failsToStart is set, which it is until NVML reaches the GPU.
	resets       int
	failsToStart bool
	// resetRequested says that the driver has asked for a reset, in the log or through NVML.
	resetRequested bool
	// seenInNVML says that NVML has shown that request since the last fault.
	seenInNVML bool
	// resetDone says that the reset is over, so that the request does not cover the next fault.
	resetDone bool
}

// stateOf returns a GPU's state, and creates it if needed. The caller must hold h.mu.
func (h *history) stateOf(address string) *gpuState {
	s := h.gpus[address]
	if s == nil {
		s = &gpuState{}
		if h.gpus == nil {
			h.gpus = map[string]*gpuState{}
		}
		if len(h.gpus) < maxDevices {
			h.gpus[address] = s
		}
	}
	return s
}

// name is how messages refer to a GPU.
func (h *history) name(address string) string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return gpuName(address, h.stateOf(address).uuid)
}

func gpuName(address, uuid string) string {
	if uuid == "" {
		return "GPU " + address
	}
	return "GPU " + address + " (" + uuid + ")"
}

// recordUUID notes the line with a GPU's UUID. The driver logs it before the
// first Xid that follows each initialisation, so it also marks a reset.
func (h *history) recordUUID(address, uuid string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	s := h.stateOf(address)
	s.uuid = uuid
	s.noteReset()
}

func (s *gpuState) noteReset() {
	if !s.resetDone && !s.failsToStart {
		s.resets++
	}
	s.resetDone = true
}

// recordAction notes an Xid 154, in which the driver names the recovery that it wants.
func (h *history) recordAction(address string, action nvreport.Action, at time.Duration) {
	h.mu.Lock()
	defer h.mu.Unlock()
	switch s := h.stateOf(address); {
	case needsReset(action):
		s.resetRequested, s.resetDone, s.lastFault = true, false, at
	case action == nvreport.NoAction:
		s.noteReset()
	}
}

// recordFault notes a log line whose finding stands until a reboot or a repair.
func (h *history) recordFault(address string, at time.Duration, didNotStart bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.unnamed.named = h.unnamed.named || h.unnamed.last > 0 && at-h.unnamed.last <= sameFault
	s := h.stateOf(address)
	s.failsToStart = s.failsToStart || didNotStart
	s.resetRequested = s.resetRequested && !s.resetDone
	s.lastFault, s.seenInNVML, s.resetDone = at, false, false
}

// findRepairs notes what NVML said, and adds the repairs that this proves.
func (h *history) findRepairs(res *probes.Result, req probes.Request, a answer) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, s := range h.gpus {
		if duringWork(req, s.lastFault) {
			s.noteReset() // the agent has not counted that fault
		}
	}
	requested := map[string]time.Duration{}
	for address, at := range resetsRequested.Recall(req) {
		// Restore the request only if NVML showed it after the last fault.
		if s := h.stateOf(address); at > s.lastFault {
			s.resetRequested, s.seenInNVML, requested[address] = true, true, at
		}
	}
	for _, g := range a.GPUs {
		s := h.stateOf(g.Address)
		for _, reason := range s.observe(g, a.began()) {
			res.Repairs = append(res.Repairs, probes.Repair{Reason: reason, Subject: g.Address})
		}
		if s.seenInNVML && !s.resetDone && a.began() > s.lastFault {
			requested[g.Address] = cmp.Or(requested[g.Address], a.began())
		} else if s.resetDone {
			delete(requested, g.Address)
		}
	}
	resetsRequested.Store(res, requested)
}

// observe takes what NVML said of the GPU in a session that began at the given
// uptime, and returns the reasons that this proves to be repaired.
func (s *gpuState) observe(g nvreport.GPU, began time.Duration) (repaired []*probes.Reason) {
	s.uuid = cmp.Or(g.UUID, s.uuid)
	if g.Lost {
		return nil
	}
	afterFault := began > s.lastFault
	if afterFault {
		repaired, s.failsToStart = append(repaired, initFailed), false
	}
	switch {
	case g.Recovery == nil:
	case needsReset(*g.Recovery):
		if afterFault || began == 0 {
			s.resetRequested, s.seenInNVML, s.resetDone = true, true, false
		}
	case *g.Recovery == nvreport.NoAction && s.resetRequested && (afterFault || s.seenInNVML):
		repaired = append(repaired, xidNeedsReset, recoveryRequested, gpuLost, gpuNeedsReset)
		s.noteReset()
	}
	return repaired
}

func (h *history) countXid(address string, code int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.counts == nil {
		h.counts = map[xidKey]uint64{}
	}
	if key := (xidKey{address, code}); h.counts[key] > 0 || len(h.counts) < maxXidKeys {
		h.counts[key]++
	}
}

func (h *history) recordEpisode(e episode) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.xids.add(e, h.stateOf(e.address).resets)
}

func (h *history) episodes() []episode {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clone(h.xids.episodes)
}

// knownUUIDs holds the GPUs' UUIDs by address. A GPU that is lost no longer tells its own.
var knownUUIDs = probes.Memory[map[string]string]{Key: "uuids", Lifetime: probes.ThisBoot}

// uuids returns an entry for each GPU that the node has or should have, empty if its UUID is not known.
func (h *history) uuids(res *probes.Result, req probes.Request, cards []card) map[string]string {
	h.mu.Lock()
	defer h.mu.Unlock()
	addresses, stored, uuids := slices.Clone(req.Known[gpusKind]), knownUUIDs.Recall(req), map[string]string{}
	for _, c := range cards {
		addresses = append(addresses, c.Address)
	}
	for _, address := range addresses {
		uuids[address] = cmp.Or(h.stateOf(address).uuid, stored[address])
	}
	known := maps.Clone(uuids)
	maps.DeleteFunc(known, func(_, uuid string) bool { return uuid == "" })
	knownUUIDs.Store(res, known)
	return uuids
}

func (h *history) hasLogged(address string, code int) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.counts[xidKey{address, code}] > 0
}

func (h *history) measure(res *probes.Result) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, key := range slices.SortedFunc(maps.Keys(h.counts), func(a, b xidKey) int {
		return cmp.Or(cmp.Compare(a.address, b.address), cmp.Compare(a.code, b.code))
	}) {
		res.Measure(xidMetric, float64(h.counts[key]), key.address, strconv.Itoa(key.code))
	}
}
