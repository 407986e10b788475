package filesystem

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"syscall"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/host"
	"nodefit.io/nodefit/probes/internal/source"
)

// seeKernel ends the message of a fault that the kernel probe may have seen first.
const seeKernel = "; if the kernel logged why, see the kernel probe's FilesystemFailed"

// A filesystem with less than this left is full. None can hand out its last few blocks or inodes.
const (
	lastBytes  = 256 << 10
	lastInodes = 4
)

// faults are the errors that say that a filesystem is broken. Others say that the agent may not, or cannot, try it.
var faults = []syscall.Errno{
	syscall.EIO, syscall.EUCLEAN, syscall.EBADMSG, syscall.ESTALE, syscall.ENOTCONN, syscall.ECONNABORTED,
	syscall.ECONNREFUSED, syscall.ETIMEDOUT, syscall.EHOSTDOWN, syscall.EHOSTUNREACH, syscall.ESHUTDOWN,
}

// judgeState judges what can be read without touching the filesystem. told says that it has failed, and need not be tried.
func judgeState(res *probes.Result, h *host.Host, t target, trouble troubles) (told bool, err error) {
	if !t.needed() {
		return false, nil
	}
	if pool := t.pool(); pool != "" {
		if told, err = judgePool(res, h, pool, trouble); told {
			return true, nil
		}
	}
	// An error makes the filesystem read-only under a mount that is still meant for writing.
	// Since Linux 6.15, ext4 shows that with an option of its own.
	stopped := t.SuperOptions.Has("emergency_ro") || t.SuperOptions.Has("shutdown") || t.SuperOptions.Has("ro") && !t.Options.Has("ro")
	switch {
	case t.isImage():
	case stopped:
		res.Add(readOnly.On(t.Point, "%s has stopped taking writes"+seeKernel, t))
		return true, err
	case t.written && t.Options.Has("ro"):
		res.Add(readOnly.On(t.Point, "%s is mounted read-only", t))
		return true, err
	}
	return false, err
}

func judgePool(res *probes.Result, h *host.Host, pool string, trouble troubles) (suspended bool, err error) {
	state, err := h.Text(path.Join("/proc/spl/kstat/zfs", pool, "state"))
	if err != nil && trouble.pools[pool] { // before ZFS 0.8 there is only the log
		state = "SUSPENDED"
	}
	switch state {
	case "SUSPENDED", "FAULTED", "UNAVAIL":
		res.Add(poolSuspended.On(pool, "the pool is %s", state))
		return true, nil
	case "DEGRADED":
		res.Add(poolDegraded.On(pool, "the pool is %s", state))
	}
	return false, source.Broken(err)
}

func (p *probe) judgeTrial(res *probes.Result, t target, got tried, trouble troubles) error {
	dead := func(reason *probes.Reason, format string, args ...any) {
		if !t.needed() {
			reason = otherMountDead
		}
		res.Add(reason.On(t.Point, format, args...))
	}
	errs := []syscall.Errno{got.LookErr, got.SyncErr, got.WriteErr}
	fault := slices.IndexFunc(errs, func(e syscall.Errno) bool { return slices.Contains(faults, e) })
	switch {
	case got.Late && got.Busy:
		res.Add(slow.On(t.Point, "%s took more than %s to answer", t, p.config.AnswerWithin))
	case got.Late:
		dead(hung, "%s did not answer within %s", t, p.config.AnswerWithin)
	case fault >= 0 && t.IsRemote():
		dead(broken, "%s answers %q", t, errs[fault])
	case fault >= 0:
		dead(broken, "%s answers %q"+seeKernel, t, errs[fault])
	case got.err != nil || got.LookErr != 0 || got.Elsewhere:
		if len(trouble.serversOf(t.Mount)) > 0 {
			dead(hung, "%s does not answer, by the kernel's log", t)
		}
		if got.err != nil && !errors.Is(got.err, host.ErrNotRecorded) {
			return fmt.Errorf("cannot try %s: %w", t.Point, got.err)
		}
		if got.Elsewhere {
			got.err = errors.New("the agent sees another filesystem there than the host does")
		}
		res.Unread(t.Point, cmp.Or[error](got.err, got.LookErr))
	default:
		p.log.forget(trouble.serversOf(t.Mount))
		if t.needed() {
			p.judgeAnswer(res, t, got.outcome)
		}
	}
	return nil
}

func (p *probe) judgeAnswer(res *probes.Result, t target, o outcome) {
	res.Measure(answerMetric, o.Seconds, t.Point)
	if t.isImage() || t.Options.Has("ro") {
		return // an image is as large as what it holds
	}
	space, inodes := usedRatio(o.FreeBytes, o.Bytes), usedRatio(o.FreeInodes, o.Inodes)
	res.Measure(spaceMetric, space, t.Point)
	res.Measure(inodesMetric, inodes, t.Point)
	whenFull := nearlyFull
	if t.roomNeeded {
		whenFull = full
	}
	switch enough := float64(p.config.WarnPercent) / 100; {
	case o.SyncErr == syscall.EROFS || o.WriteErr == syscall.EROFS:
		res.Add(readOnly.On(t.Point, "%s has stopped taking writes"+seeKernel, t))
	case o.Inodes > 0 && o.FreeInodes < lastInodes:
		res.Add(whenFull.On(t.Point, "%s has no inodes left", t))
	case o.Bytes > 0 && o.FreeBytes < lastBytes || o.WriteErr == syscall.ENOSPC:
		res.Add(whenFull.On(t.Point, "%s has no space left", t))
	case inodes >= enough:
		res.Add(nearlyFull.On(t.Point, "%s has used %d%% of its inodes or more", t, p.config.WarnPercent))
	case space >= enough:
		res.Add(nearlyFull.On(t.Point, "%s has used %d%% of its space or more", t, p.config.WarnPercent))
	case o.WriteErr != 0:
		res.Unread(t.writeIn, fmt.Errorf("cannot write a file there: %w", o.WriteErr))
	}
}

// usedRatio is zero for a filesystem that states no total.
func usedRatio(free, total uint64) float64 {
	if total == 0 {
		return 0
	}
	return 1 - float64(min(free, total))/float64(total)
}
