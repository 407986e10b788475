package services

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/host"
	"nodefit.io/nodefit/probes/internal/cri"
	"nodefit.io/nodefit/probes/internal/failed"
	"nodefit.io/nodefit/probes/internal/kubelet"
	"nodefit.io/nodefit/probes/internal/systemd"
)

// facts are what one check read. A source that was not asked is left zero.
type facts struct {
	layout kubelet.Runtime
	// answeredAt is the address at which the kubelet last answered, if it has.
	answeredAt string
	// notTheKubelets is a unit that an earlier check showed not to run the kubelet.
	notTheKubelets string

	kubelet healthz
	runtime cri.Status
	units   []systemd.Unit

	kubeletErr, runtimeErr, unitsErr error
}

// judge takes a daemon's own answer over the state of its unit, since many
// distributions run it some other way. The unit decides when there is no answer.
func judge(f facts, config Config) (probes.Result, error) {
	var res probes.Result
	watched := map[string]systemd.Unit{}
	if unit := judgeKubelet(&res, f, config.KubeletHealthz != ""); unit.Name != "" {
		watched[unit.Name] = unit
	}
	if unit := judgeRuntime(&res, f); unit.Name != "" {
		watched[unit.Name] = unit
	}
	for _, unit := range f.unitsNamed(config.Units...) {
		if !unit.Found() {
			res.Add(unitMissing.On(unit.Name, "%s is not installed", unit.Name))
			res.Measure(activeMetric, 0, unit.Name)
			continue
		}
		requireRunning(&res, unit)
		watched[unit.Name] = unit
	}
	for _, name := range slices.Sorted(maps.Keys(watched)) {
		unit := watched[name]
		res.MeasureBool(activeMetric, unit.Running(), name)
		res.Measure(restartsMetric, float64(unit.Restarts), name)
		// Age stays zero, so that only new restarts count: a kubelet restarts in a loop until its
		// node joins.
		res.Count(probes.Counter{
			Finding: restartLoop.On(name, "systemd keeps restarting %s", name).Over(config.Restarts),
			Value:   uint64(unit.Restarts),
		})
	}

	unitsUnread := f.unitsErr != nil && !errors.Is(f.unitsErr, host.ErrNotRecorded)
	if unitsUnread && (len(config.Units) > 0 || !errors.Is(f.unitsErr, systemd.ErrNotRunning)) {
		res.Unread("systemd", f.unitsErr)
	}
	switch err := cmp.Or(failed.Read(f.kubeletErr), failed.Read(f.runtimeErr), failed.Read(f.unitsErr)); {
	case err != nil:
		return res, err
	case unitsUnread && len(config.Units) > 0:
		return res, f.unitsErr // the user asked for these, and only systemd knows their state
	case len(res.Readings) > 0:
		return res, nil
	case len(res.Findings) > 0:
		return res, errors.New("none of the kubelet, the container runtime and their units can be asked")
	}
	return probes.Result{Absent: true}, nil
}

// judgeKubelet returns the unit that runs the kubelet, if it finds one.
func judgeKubelet(res *probes.Result, f facts, configured bool) systemd.Unit {
	k, unit := f.kubelet, unitInUse(f.unitsNamed(f.layout.KubeletUnits...))
	// No answer is a fault at a configured endpoint, or at one that answered before. But if the
	// unit still runs, the endpoint that answered before has only been moved.
	mustAnswer := configured || f.answeredAt != "" && f.answeredAt == k.Address && !unit.Running()
	switch {
	case f.kubeletErr != nil:
		res.Unread("kubelet", f.kubeletErr)
	case k.Health == "":
		return systemd.Unit{}
	case k.Health == healthy:
		kubeletAddress.Store(res, k.Address)
		res.Measure(healthyMetric, 1, "kubelet")
		if unit.Stopped() || unit.Name == f.notTheKubelets {
			otherUnit.Store(res, unit.Name)
			return systemd.Unit{}
		}
		return unit
	case k.Health == unhealthy, k.Health == silent && mustAnswer:
		res.Add(kubeletUnhealthy.On("kubelet", "the kubelet is not healthy: %s", k.Problem))
		res.Measure(healthyMetric, 0, "kubelet")
	default:
		res.Unread("kubelet", errors.New(k.Problem))
	}
	requireRunning(res, unit)
	return unit
}

// judgeRuntime returns the unit that runs the container runtime, if it finds one.
func judgeRuntime(res *probes.Result, f facts) systemd.Unit {
	r := f.runtime
	names := slices.Sorted(maps.Values(f.layout.Units))
	guessed := r.Reach != cri.Answered && r.Reach != cri.Down && f.layout.Units[r.Socket] == ""
	if !guessed {
		names = []string{f.layout.Units[r.Socket]}
	}
	unit := unitInUse(f.unitsNamed(names...))
	switch {
	case f.runtimeErr != nil:
		res.Unread("runtime", f.runtimeErr)
	case r.Reach == "":
		return systemd.Unit{}
	case r.Reach == cri.Answered:
		runtimeSocket.Store(res, r.Socket)
		ready := r.Runtime == nil || r.Runtime.Ready
		if !ready {
			res.Add(runtimeNotReady.On("runtime", "the container runtime is not ready: %s", r.Runtime.Message))
		}
		res.MeasureBool(healthyMetric, ready, "runtime")
		return unit
	case r.Reach == cri.Down:
		res.Add(runtimeDown.On("runtime", "the container runtime does not answer: %s", r.Problem))
		res.Measure(healthyMetric, 0, "runtime")
	default:
		res.Unread("runtime", errors.New(r.Problem))
	}
	if guessed && f.kubelet.Health == healthy && !unit.Running() {
		return systemd.Unit{} // the kubelet uses some other runtime
	}
	requireRunning(res, unit)
	return unit
}

func requireRunning(res *probes.Result, unit systemd.Unit) {
	reported := func(f probes.Finding) bool { return f.Reason == unitDown && f.Subject == unit.Name }
	switch {
	case unit.Name == "" || unit.Running() || slices.ContainsFunc(res.Findings, reported):
	case unit.Load != "loaded":
		res.Add(unitDown.On(unit.Name, "%s is not active: it is %s", unit.Name, unit.Load))
	default:
		// The message leaves out the state, which changes many times a minute in a unit that keeps
		// failing.
		res.Add(unitDown.On(unit.Name, "%s is not active", unit.Name))
	}
}

// unitsNamed returns each of the named units once, if systemd could be asked.
func (f facts) unitsNamed(names ...string) (units []systemd.Unit) {
	for _, name := range names {
		is := func(u systemd.Unit) bool { return u.Name == systemd.FullName(name) }
		if i := slices.IndexFunc(f.units, is); i >= 0 && !slices.ContainsFunc(units, is) {
			units = append(units, f.units[i])
		}
	}
	return units
}

// unitInUse picks one of several alternative units that may all be installed. It prefers one that
// is running, then one that is not inactive, then one that is loaded. It returns the zero value if
// there is none.
func unitInUse(units []systemd.Unit) systemd.Unit {
	for _, test := range []func(systemd.Unit) bool{
		systemd.Unit.Running,
		func(u systemd.Unit) bool { return u.Found() && u.Active != "inactive" },
		func(u systemd.Unit) bool { return u.Load == "loaded" },
	} {
		if i := slices.IndexFunc(units, test); i >= 0 {
			return units[i]
		}
	}
	return systemd.Unit{}
}
