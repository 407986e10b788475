package facts

import (
	"cmp"
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/host"
)

// firstCPU is the only CPU whose power settings are read. Container runtimes change the settings of
// CPUs that are reserved for a pod, so a label based on all CPUs would change as pods come and go.
const firstCPU = cpuDir + "/cpu0"

func declarePower(res *probes.Result, h *host.Host) error {
	if _, err := h.Stat(firstCPU); err != nil {
		return err
	}
	return cmp.Or(declareGovernor(res, h), declareTurbo(res, h), declareIdleState(res, h))
}

func declareGovernor(res *probes.Result, h *host.Host) error {
	scales, err := exists(h, firstCPU+"/cpufreq")
	var governor string
	if scales {
		governor, err = readNonEmpty(h, firstCPU+"/cpufreq/scaling_governor")
	}
	if err == nil {
		res.Declare("cpu.governor", governor)
	}
	return err
}

func declareTurbo(res *probes.Result, h *host.Host) error {
	for _, control := range []struct {
		path string
		on   uint64
	}{
		{cpuDir + "/intel_pstate/no_turbo", 0},
		{cpuDir + "/cpufreq/boost", 1},
		{firstCPU + "/cpufreq/boost", 1},
	} {
		value, err := h.Uint(control.path)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err == nil {
			res.DeclareBool("cpu.turbo", value == control.on)
		}
		return err
	}
	res.DeclareBool("cpu.turbo", false)
	return nil
}

func declareIdleState(res *probes.Result, h *host.Host) error {
	const dir = firstCPU + "/cpuidle"
	states, err := h.Numbered(dir, "state")
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	var deepest string
	for _, state := range slices.Backward(states) {
		disabled, err := h.Uint(path.Join(dir, state, "disable"))
		if err != nil {
			return err
		}
		if disabled == 0 {
			if deepest, err = readNonEmpty(h, path.Join(dir, state, "name")); err != nil {
				return err
			}
			break
		}
	}
	// intel_idle has named one state "C6", "C6-SKX" and "C3_ACPI".
	if end := strings.IndexAny(deepest, "-_"); end > 1 && deepest[0] == 'C' {
		deepest = deepest[:end]
	}
	res.Declare("cpu.deepest-cstate", deepest)
	return nil
}
