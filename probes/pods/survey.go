package pods

import (
	"context"
	"fmt"
	"path"
	"slices"
	"time"

	"nodefit.io/nodefit/probes/host"
	"nodefit.io/nodefit/probes/internal/cri"
)

// A survey compares the pods that the kubelet has asked for with the sandboxes that the runtime
// has. It lasts for one check.
type survey struct {
	host    *host.Host
	socket  string
	folders folders
	// now and booted are on the wall clock, like the times of files and sandboxes.
	now, booted time.Time

	sandboxes []cri.Sandbox
	// ready holds the UIDs of the pods that have a ready sandbox.
	ready map[string]bool
	logs  map[string]logFolder
}

func newSurvey(ctx context.Context, h *host.Host, socket string, where folders) (*survey, error) {
	s := &survey{host: h, socket: socket, folders: where, ready: map[string]bool{}}
	var err error
	if s.sandboxes, err = cri.Sandboxes(ctx, h, socket); err != nil {
		return nil, fmt.Errorf("cannot list the sandboxes: %w", err)
	}
	// The clock and the log folders come second, so that no listed sandbox is newer than they are.
	s.now = h.Now()
	s.booted = s.now.Add(-h.Uptime())
	if s.logs, err = logFolders(h, where.podLogs); err != nil {
		return nil, err
	}

	logged := false
	for _, sandbox := range s.sandboxes {
		if sandbox.Ready {
			s.ready[sandbox.PodUID] = true
			logged = logged || s.logs[sandbox.PodUID].path != ""
		}
	}
	if len(s.ready) > 0 && !logged {
		return nil, fmt.Errorf("no running pod has a folder in %s; if their logs are elsewhere, set podLogsDir", where.podLogs)
	}
	return s, nil
}

// progress says how far an active pod has got in this boot.
type progress int

const (
	// preparing means that the kubelet is not known to have asked for its sandbox.
	preparing progress = iota
	waiting
	// started means that it has a sandbox, or had one. A pod that is being stopped loses its
	// sandbox before its cgroup, and may stay so for as long as a volume takes to unmount.
	started
)

// progressOf also describes the pod, if that is waiting.
func (s *survey) progressOf(uid, cgroup string) (progress, waitingPod, error) {
	if s.ready[uid] {
		return started, waitingPod{}, nil
	}
	folder, asked := s.logs[uid]
	if !asked {
		return preparing, waitingPod{}, nil
	}
	times, err := folder.times(s.host)
	if err != nil {
		return preparing, waitingPod{}, err
	}
	if times.lastContainer.After(s.booted) {
		return started, waitingPod{}, nil
	}
	pod := waitingPod{uid: uid, workload: workloadOf(folder.namespace, folder.pod)}
	if times.changed.After(s.booted) {
		pod.since, pod.waited = times.changed, s.now.Sub(times.changed)
		return waiting, pod, nil
	}

	// The pod is from before the reboot, so its log folder does not show when the kubelet asked again.
	if mounted, err := volumesMounted(s.host, path.Join(s.folders.kubeletRoot, "pods", uid)); !mounted {
		return preparing, waitingPod{}, err
	}
	made, err := cgroupMade(s.host, cgroup)
	if err != nil {
		return preparing, waitingPod{}, err
	}
	pod.since, pod.waited = s.booted, s.now.Sub(latest(made, s.booted))
	return waiting, pod, nil
}

// lastStart returns when the newest sandbox with a network of its own started, or zero if none has
// since the given time. One on the host's network proves nothing, since it starts without the CNI.
func (s *survey) lastStart(ctx context.Context, since time.Time) (time.Time, error) {
	newestFirst := func(a, b cri.Sandbox) int { return b.Created.Compare(a.Created) }
	for _, sandbox := range slices.SortedFunc(slices.Values(s.sandboxes), newestFirst) {
		created := sandbox.Created
		if sandbox.Ready {
			created = latest(created, s.booted) // it is of this boot, even if the clock was wrong then
		}
		if created.Before(since) {
			continue
		}
		counts, err := s.hasStarted(sandbox)
		if counts {
			counts, err = cri.HasOwnNetwork(ctx, s.host, s.socket, sandbox.ID)
		}
		if err != nil {
			return time.Time{}, err
		}
		if counts {
			return created, nil
		}
	}
	return time.Time{}, nil
}

// hasStarted tells a sandbox that runs or ran, like a finished Job's, from one that failed and
// could not be removed. Only the first kind is followed by a container.
func (s *survey) hasStarted(sandbox cri.Sandbox) (bool, error) {
	folder, logged := s.logs[sandbox.PodUID]
	if sandbox.Ready || !logged {
		return sandbox.Ready, nil
	}
	times, err := folder.times(s.host)
	if isGone(err) {
		return false, nil
	}
	return times.lastContainer.After(sandbox.Created), err
}
