package retire

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/maintain"
	"nodefit.io/nodefit/internal/cluster"
	"nodefit.io/nodefit/internal/maintenance"
	"nodefit.io/nodefit/internal/nodeapi"
)

// lookShare keeps the lists of VolumeAttachments, which cannot be narrowed to one node, to about a tenth of the time.
const lookShare = 10

// An attachment is a volume that is attached to the node.
type attachment struct {
	// volume is the PersistentVolume's name, if there is one.
	volume string
	// detachError is the driver's, or "".
	detachError string
}

// attachedVolumes joins the node's VolumeAttachments with its status.volumesAttached, in order of name.
func (r *retirement) attachedVolumes(ctx context.Context) (attached []attachment, err error) {
	_, err = cluster.Each(ctx, r.client.StorageV1().VolumeAttachments().List, metav1.ListOptions{}, func(v *storagev1.VolumeAttachment) {
		if v.Spec.NodeName != r.name {
			return
		}
		a := attachment{volume: v.Name}
		if name := v.Spec.Source.PersistentVolumeName; name != nil {
			a.volume = *name
		}
		if v.Status.DetachError != nil {
			a.detachError = nodeapi.Clean(v.Status.DetachError.Message)
		}
		attached = append(attached, a)
	})
	if err != nil {
		return nil, fmt.Errorf("list VolumeAttachments: %w", err)
	}
	for _, v := range r.node.Status.VolumesAttached {
		attached = append(attached, attachment{volume: cmp.Or(r.storage.names[v.Name], nodeapi.Clean(string(v.Name)))})
	}
	slices.SortStableFunc(attached, func(a, b attachment) int { return cmp.Compare(a.volume, b.volume) })
	return slices.CompactFunc(attached, func(a, b attachment) bool { return a.volume == b.volume }), nil
}

// attachmentHazards finds the volumes that will still be attached when the command runs. A wipe could reach them.
func (r *retirement) attachmentHazards(attached []attachment, evicted []string) (hazards []maintain.Hazard) {
	for _, a := range attached {
		subject, flag, accepted := "volume "+a.volume, "--leave-attached "+a.volume, slices.Contains(r.LeaveAttached, a.volume)
		users := r.storage.users[a.volume]
		// On a machine that is off, the taint may remove a DaemonSet's pod as well.
		if i := slices.IndexFunc(users, func(pod string) bool { return !slices.Contains(evicted, pod) }); i >= 0 && !r.MachineIsOff {
			hazards = append(hazards, unlessAccepted(accepted, flag, subject, "stays attached, since a drain leaves pod "+users[i]+" running"))
		} else if accepted {
			hazards = append(hazards, unlessAccepted(accepted, flag, subject, "may stay attached"))
		}
	}
	return hazards
}

// awaitDetach waits until no volume is attached but those of --leave-attached.
func (r *retirement) awaitDetach(ctx context.Context) error {
	deadline := time.Now().Add(r.VolumeTimeout)
	var nextLook time.Time
	var waited bool
	return r.repeat(ctx, func() (bool, error) {
		start := time.Now()
		if start.Before(nextLook) && start.Before(deadline) {
			return false, nil
		}
		if err := r.refresh(ctx); err != nil {
			return false, err
		}
		attached, err := r.attachedVolumes(ctx)
		if err != nil {
			return false, err
		}
		nextLook = time.Now().Add(lookShare * time.Since(start))
		attached = slices.DeleteFunc(attached, func(a attachment) bool { return slices.Contains(r.LeaveAttached, a.volume) })
		if len(attached) == 0 {
			if waited {
				r.say(VolumesDetached, "the volumes have detached")
			}
			return true, nil
		}
		names, text := describeAttachments(attached)
		if start.After(deadline) {
			return false, fmt.Errorf("after %s, still attached: %s. %s. --leave-attached %s goes on without waiting",
				r.VolumeTimeout, text, r.adviceAfterTimeout(), strings.Join(names, ","))
		}
		waited = true
		r.sayWaiting(maintenance.Wait{For: ForVolumes, Names: names}, "volumes to detach: "+text)
		return false, nil
	})
}

func describeAttachments(attached []attachment) (names []string, text string) {
	var texts []string
	for _, a := range attached {
		names = append(names, a.volume)
		if a.detachError == "" {
			texts = append(texts, a.volume)
		} else {
			texts = append(texts, fmt.Sprintf("%s (%s)", a.volume, a.detachError))
		}
	}
	return names, strings.Join(texts, ", ")
}
