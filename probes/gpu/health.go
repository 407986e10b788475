package gpu

import (
	"errors"
	"fmt"
	"strings"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/gpu/nvreport"
)

// maxRetiredPages is just short of the 64 that a GPU can retire.
const maxRetiredPages = 60

func needsReset(a nvreport.Action) bool {
	return a == nvreport.Reset || a == nvreport.DrainAndReset || a == nvreport.BusReset
}

func needsReboot(a nvreport.Action) bool { return a == nvreport.Reboot || a == nvreport.SystemReboot }

func describeAction(a nvreport.Action) string {
	switch a {
	case nvreport.NoAction:
		return "no action"
	case nvreport.Reset:
		return "a GPU reset"
	case nvreport.Reboot:
		return "a reboot"
	case nvreport.DrainPeers:
		return "an end to all traffic between GPUs"
	case nvreport.DrainAndReset:
		return "a drain and a GPU reset"
	case nvreport.RecoverIMEX:
		return "recovery of the IMEX domain"
	case nvreport.BusReset:
		return "a bus reset"
	case nvreport.SystemReboot:
		return "a reboot of the whole system"
	}
	return fmt.Sprintf("recovery action %d", a)
}

// judgeHealth judges one NVIDIA GPU, apart from its error counts and links.
func judgeHealth(res *probes.Result, g nvreport.GPU) {
	name := gpuName(g.Address, g.UUID)
	note := func(found bool, reason *probes.Reason, text string) {
		if found {
			res.Add(confined(reason.On(g.Address, "%s %s", name, text)))
		}
	}
	note(g.Lost, gpuUnreachable, "is lost to its driver")
	if len(g.Errors) > 0 {
		res.Unread(g.Address, errors.New(strings.Join(g.Errors, "; ")))
	}

	action := nvreport.NoAction
	if g.Recovery != nil {
		action = *g.Recovery
	}
	switch {
	case needsReset(action) || needsReboot(action):
		res.Add(withAction(recoveryRequired.On(g.Address, "%s needs %s", name, describeAction(action)), action))
	case action != nvreport.NoAction:
		res.Add(recoveryAdvised.On(g.Address, "%s needs %s", name, describeAction(action)))
	}

	if rows := g.Rows; rows != nil {
		note(rows.Failed, rowRemapFailed, "could not remap a row of memory")
		note(rows.Pending, rowRemapPending, "will remap a row of memory at its next reset")
	}
	worn := g.Pages != nil && g.Pages.Retired >= maxRetiredPages
	note(worn, memoryWorn, fmt.Sprintf("has retired %d or more pages of memory", maxRetiredPages))
	note(g.SRAMWorn && !worn, memoryWorn, "has passed its threshold of SRAM errors")
	retiring := g.Pages != nil && g.Pages.Pending
	note(retiring, repairPending, "will retire a page of memory at its next reset")
	note(g.RepairPending && !retiring, repairPending, "will replace a memory channel or processor cluster at its next reset")

	if g.ThermalSlowdown {
		f := confined(thermalSlowdown.On(g.Address, "%s is slowed by heat", name))
		f.NoEscalation = g.MildSlowdown // many small GPUs run like this under any steady load
		res.Add(f)
	}
	note(g.PowerBrake, powerBrake, "is slowed by the chassis's power brake")
	note(g.HardwareSlowdown && !g.ThermalSlowdown && !g.PowerBrake, hardwareSlowdown, "has cut its clocks to half or less")
}

// confined marks a fault that leaves the node's other GPUs at work.
func confined(f probes.Finding) probes.Finding {
	f.Confined = true
	return f
}

// withAction fits a finding to what the driver asks for. Only a reboot concerns the whole node.
func withAction(f probes.Finding, action nvreport.Action) probes.Finding {
	f.Milder, f.Confined = needsReset(action), needsReset(action)
	return f
}
