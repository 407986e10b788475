package cni

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/internal/cri"
	"nodefit.io/nodefit/probes/internal/failed"
)

const feature = "network.cni"

// facts are what one check read.
type facts struct {
	runtime    cri.Status
	runtimeErr error
	files
	// handMadeReplay marks a replayed folder that was put together by hand. No mount can be missing
	// from it, so a folder that is not there is really missing.
	handMadeReplay bool
	daemons        []daemon
	// answeredBefore lists the plugins whose daemons earlier checks have heard from.
	answeredBefore []string
}

func judge(f facts) (probes.Result, error) {
	var res probes.Result
	runtimeRead := judgeRuntime(&res, f)
	filesRead := judgeFiles(&res, f)
	answered := slices.Clone(f.answeredBefore)
	for _, d := range f.daemons {
		judgeDaemon(&res, d, slices.Contains(f.answeredBefore, d.plugin))
		if d.Health == healthy {
			answered = append(answered, d.plugin)
		}
	}
	slices.Sort(answered)
	answeredPlugins.Store(&res, slices.Compact(answered))
	if !runtimeRead && !filesRead {
		return res, errors.New("neither the container runtime nor the CNI config can be read")
	}
	return res, f.failedRead()
}

// failedRead returns the first read that failed for another reason than a missing file or privilege.
func (f facts) failedRead() error {
	errs := []error{f.runtimeErr, f.configErr, f.network.referenceErr, f.binErr}
	for _, d := range f.daemons {
		errs = append(errs, d.err)
	}
	for _, err := range errs {
		if failed.Read(err) != nil {
			return err
		}
	}
	return nil
}

// judgeRuntime judges the runtime's NetworkReady condition. A runtime that is down is no fault
// here: the services probe reports it.
func judgeRuntime(res *probes.Result, f facts) (measured bool) {
	switch r := f.runtime; {
	case f.runtimeErr != nil:
		res.Unread("runtime", f.runtimeErr)
	case r.Reach != cri.Answered:
		res.Unread("runtime", errors.New(r.Problem))
	case r.Network == nil:
		res.Unread("runtime", errors.New("it does not report NetworkReady"))
	default:
		if !r.Network.Ready {
			res.Add(networkNotReady.On("runtime", "the container runtime's network is not ready: %s", r.Network.Message))
		}
		res.MeasureBool(networkMetric, r.Network.Ready)
		return true
	}
	return false
}

func judgeFiles(res *probes.Result, f facts) (measured bool) {
	unreadable := func(err error) bool { return err != nil && (!f.handMadeReplay || !errors.Is(err, fs.ErrNotExist)) }
	// A fault in a guessed folder is not always reported. If the runtime says that its network is
	// ready, the guess is probably wrong. If the runtime is down, it may only be restarting, and
	// can name the right folder when it is back.
	distrustGuess := f.moved || f.runtime.Reach == cri.Down || f.runtime.Network != nil && f.runtime.Network.Ready

	switch fault, faulty := configFault(f.files); {
	case unreadable(f.configErr):
		res.Unread("config", f.configErr)
		return false
	case faulty && f.configGuessed && distrustGuess:
		res.Unread("config", fmt.Errorf("%s; if the runtime reads another folder, set configDir", fault.Message))
		return false
	case faulty:
		res.Add(fault)
		return true
	case !f.network.partial:
		res.Declare(feature, f.network.product())
	}

	switch {
	case unreadable(f.binErr):
		res.Unread("plugins", f.binErr)
	case len(f.broken) > 0 && (f.binGuessed || f.configGuessed) && distrustGuess:
		b := f.broken[0]
		res.Unread("plugins", fmt.Errorf("%s: %s; if the runtime uses other folders, set configDir and binDirs", b.name, b.problem))
	default:
		for _, b := range f.broken {
			res.Add(pluginMissing.On(b.name, "%s needs %s, but %s", path.Base(f.network.file), b.name, b.problem))
		}
		res.Measure(missingMetric, float64(len(f.broken)))
	}
	return true
}

func configFault(f files) (fault probes.Finding, faulty bool) {
	switch n := f.network; {
	case n.file == "" || f.configErr != nil:
		return configMissing.On(f.configDir, "%s holds no CNI config", f.configDir), true
	case n.invalid != nil:
		return configInvalid.On(path.Base(n.file), "%s: %v", n.file, n.invalid), true
	case n.product() == "":
		return configMissing.On(f.configDir, "%s sets up only the loopback interface", n.file), true
	}
	return probes.Finding{}, false
}

// judgeDaemon judges one plugin's daemon. No answer is not enough for a fault, because an endpoint
// can be switched off or moved. It needs more evidence: the daemon's pod is not Ready, the user
// named the endpoint, or it has answered before.
func judgeDaemon(res *probes.Result, d daemon, answeredBefore bool) {
	var problem string
	switch {
	case d.err != nil:
		res.Unread(d.plugin, d.err)
		return
	case d.Health == healthy:
	case d.Health == unhealthy, d.Health == silent && d.configured:
		problem = d.Problem
	case d.podReady:
		if !d.configured {
			res.Unread(d.plugin, fmt.Errorf("%s; judged by the pod of %s", d.Problem, d.pod))
		}
	case d.pod != "":
		problem = "the pod of " + d.pod + " is not Ready"
	case d.podsRead && d.configured:
		problem = "its DaemonSet has no pod on this node"
	case d.Health == silent && answeredBefore:
		problem = d.Problem
	default:
		res.Unread(d.plugin, errors.New(d.Problem))
		return
	}
	if problem != "" {
		res.Add(d.notReady.On(d.plugin, "the daemon behind %s is not ready: %s", d.plugin, problem))
	}
	res.MeasureBool(agentMetric, problem == "", d.plugin)
}
