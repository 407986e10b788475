package disk

import (
	"cmp"
	"context"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/internal/setting"
	"nodefit.io/nodefit/probes/internal/storage"
)

// inventoryKind lists the worldwide names of the node's own drives.
const inventoryKind = "disks"

// namesSeen holds the worldwide name, or "", of each drive that has been under the node's filesystems or its own in this boot.
var namesSeen = probes.Memory[map[string]string]{Key: "namesSeen", Lifetime: probes.ThisBoot}

// A judgement is the work of one check.
type judgement struct {
	*probe
	res    *probes.Result
	req    probes.Request
	layout layout
	logged loggedFaults

	multipaths []multipath
	// seen is namesSeen, brought up to date.
	seen map[string]string
	// warnings are held back until it is known whose device each is about.
	warnings []warning
	errs     []error
}

// A warning is a finding, or a counter that may raise one.
type warning struct {
	// device is empty for a controller.
	device  string
	finding probes.Finding
	counter *probes.Counter
}

func (j *judgement) warn(device string, f probes.Finding) {
	j.warnings = append(j.warnings, warning{device: device, finding: f})
}

// anyFault reports whether gather found anything wrong.
func (j *judgement) anyFault() bool {
	return slices.ContainsFunc(j.warnings, func(w warning) bool { return w.counter == nil }) || j.anyDriveDown()
}

func (j *judgement) anyDriveDown() bool {
	gone := slices.ContainsFunc(slices.Collect(maps.Keys(j.seen)), func(name string) bool { return !j.layout.has(name) })
	return gone || slices.ContainsFunc(j.layout.drives, func(d drive) bool { return j.isDown(d.name) })
}

// gather reads what is left to read, and notes all that is wrong.
func (j *judgement) gather(ctx context.Context, table *storage.Table) {
	if j.layout.hasMapped() {
		j.readMultipaths(j.layout.hostDevices(table))
	}
	for _, name := range slices.Sorted(maps.Keys(j.logged.Controllers)) {
		if part := (probes.Part{Kind: probes.PartController}); j.logged.Controllers[name].NeverStarted {
			j.warn("", controllerUnstarted.On(name, "its driver could not start it").About(part))
		} else {
			j.warn("", controllerFailed.On(name, "its driver has given up on it").About(part))
		}
	}
	j.gatherDrives(ctx)
	j.trackDrives(table)
	for _, a := range j.layout.arrays {
		j.gatherArray(a)
	}
	for _, m := range j.multipaths {
		j.res.Measure(pathsMetric, float64(len(m.active)), m.name)
		if len(m.active) < m.expected {
			j.warn(m.device, pathLost.On(m.name, "%d of its %d paths work", len(m.active), m.expected))
		}
	}
}

func (j *judgement) gatherDrives(ctx context.Context) {
	var working []drive
	for _, d := range j.layout.drives {
		if !d.own {
			continue
		}
		l, lost := j.driveLoss(d.name)
		j.res.MeasureBool(upMetric, !lost, d.name)
		if !lost {
			working = append(working, d)
		} else if l.subject == d.name { // and not its controller
			j.warn(d.name, driveOffline.On(d.name, "it %s", l.how).About(d.part))
		}
	}
	if j.config.HealthInterval > 0 {
		j.gatherHealth(ctx, working)
	}
}

func (j *judgement) gatherArray(a array) {
	j.res.Measure(missingMembersMetric, float64(a.missing), a.name)
	switch {
	case a.state == "inactive":
		j.warn(a.name, arrayFailed.On(a.name, "it has not started"))
	case a.hasFailed():
		j.warn(a.name, arrayFailed.On(a.name, "the %s array has lost too many members", a.level))
	case a.missing > 0:
		detail, faulty := "", a.members(j.host, "faulty")
		if len(faulty) > 0 {
			detail = "; faulty: " + strings.Join(faulty, ", ")
		} else if action, _ := j.host.Text(path.Join(blockDir, a.name, "md/sync_action")); action == "recover" {
			detail = "; it is being rebuilt"
		}
		j.warn(a.name, arrayDegraded.On(a.name, "the %s array has %d of its %d members%s", a.level, a.size-a.missing, a.size, detail).About(j.driveOf(faulty)))
	}
}

// driveOf returns the drive that some partitions are on, if that is a single one of the probe's.
func (j *judgement) driveOf(members []string) probes.Part {
	for _, d := range j.layout.drives {
		if len(members) > 0 && !slices.ContainsFunc(members, func(m string) bool { return strings.TrimRight(m, "0123456789") != d.name }) {
			return d.part
		}
	}
	return probes.Part{}
}

// trackDrives notices drives that have gone, in this boot or across a reboot.
func (j *judgement) trackDrives(table *storage.Table) {
	j.seen = map[string]string{}
	maps.Copy(j.seen, namesSeen.Recall(j.req))
	var present []string
	for _, d := range j.layout.drives {
		if _, needed := table.FilesystemAbove(d.name); needed || d.own {
			j.seen[d.name] = d.id
		}
		if d.own && d.id != "" {
			present = append(present, d.id)
		}
	}
	namesSeen.Store(j.res, j.seen)

	// Each new drive takes the place of one that has gone.
	known := j.req.Known[inventoryKind]
	gone := slices.DeleteFunc(slices.Clone(known), func(id string) bool { return slices.Contains(present, id) })
	added := slices.DeleteFunc(slices.Clone(present), func(id string) bool { return slices.Contains(known, id) })
	gone = gone[min(len(added), len(gone)):]
	if len(present)+len(known) > 0 {
		j.res.Remember(inventoryKind, slices.Concat(present, gone))
	}
	if len(j.logged.Controllers) > 0 {
		return // that explains it
	}
	for _, id := range gone {
		name := ""
		for seenName, seenID := range j.seen {
			if seenID == id {
				name = max(name, seenName)
			}
		}
		j.warn(name, driveMissing.On(cmp.Or(name, id), "the drive %s has gone", id))
	}
}

func (j *judgement) isDown(device string) bool {
	_, lost := j.driveLoss(device)
	return lost
}

// driveLoss says how a drive is lost, if it is.
func (j *judgement) driveLoss(name string) (loss, bool) {
	i := slices.IndexFunc(j.layout.drives, func(d drive) bool { return d.name == name })
	if i < 0 {
		_, wasHere := j.seen[name]
		return loss{subject: name, how: "has gone", part: probes.Part{Kind: probes.PartDrive}}, wasHere
	}
	d := j.layout.drives[i]
	for _, controller := range d.controller {
		if _, failed := j.logged.Controllers[controller]; failed {
			return loss{subject: controller, how: "has failed", part: probes.Part{Kind: probes.PartController}}, true
		}
	}
	if slices.Contains(j.logged.DisabledDrives, d.ataName) {
		return loss{subject: name, how: "was disabled after errors", part: d.part}, true
	}
	return loss{subject: name, how: "is offline", part: d.part}, d.isDown()
}

// judge fails the node for what it has lost, and passes on the warnings that are its own.
func (j *judgement) judge(table *storage.Table) {
	var failed []string
	w := walker{layout: j.layout, multipaths: j.multipaths, driveLoss: j.driveLoss}
	for _, f := range table.Needed {
		l, lost := j.vanished(f)
		if !lost && j.anyFault() {
			l, lost = w.filesystemLoss(f)
		}
		if lost && !slices.Contains(failed, l.subject) {
			failed = append(failed, l.subject)
			j.res.Add(storageLost.On(l.subject, "it %s, and holds %s", l.how, f.FolderList()).About(l.part))
		}
	}
	forPods := sync.OnceValue(func() []string { return j.layout.podDevices(table) })
	for _, w := range j.warnings {
		if slices.Contains(failed, w.finding.Subject) || w.device != "" && setting.Matches(j.config.Ignore, w.device) {
			continue
		}
		if w.device != "" && (w.counter == nil || w.counter.Value > 0) && slices.Contains(forPods(), w.device) {
			continue
		}
		if w.counter != nil {
			j.res.Count(*w.counter)
		} else {
			j.res.Add(w.finding)
		}
	}
}

// vanished finds a filesystem whose drive went before the probe first saw it. That sysfs lacks
// the drive is not enough, since a replay may hold only a part of sysfs.
func (j *judgement) vanished(f storage.Filesystem) (loss, bool) {
	device := f.Devices[0]
	if len(f.Devices) > 1 || !strings.HasPrefix(device, "sd") || j.layout.has(device) {
		return loss{}, false
	}
	for _, name := range slices.Sorted(maps.Keys(j.logged.Controllers)) {
		if !j.logged.Controllers[name].NeverStarted {
			return loss{subject: name, how: "has failed", part: probes.Part{Kind: probes.PartController}}, true
		}
	}
	stillMounted := j.host.Exists(path.Join("/sys/fs", f.Kind, device))
	lost := stillMounted || len(j.layout.devices) > 0 && len(j.logged.DisabledDrives) > 0
	return loss{subject: strings.TrimRight(device, "0123456789"), how: "has gone", part: probes.Part{Kind: probes.PartDrive}}, lost
}
