package reporter

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"nodefit.io/nodefit/internal/nodeapi"
)

const (
	// slotTries is how many slots one attempt tries, whatever the size of the cluster.
	slotTries = 3
	// sizeLife is how long a count of the Nodes is trusted by a node that waits.
	sizeLife = 10 * time.Minute
)

// slots are Leases with numbered names. Creating one takes it, since the API
// server lets only one creator succeed; the Node owns it, so it goes with the Node.
type slots struct {
	api       clients
	namespace string
	// held are this Node's, if known.
	held  []slot
	known bool
	// condemned are those whose deletion got no answer. It may yet happen.
	condemned []slot

	size    int
	counted time.Time
}

type slot struct {
	name, gate, taintKey string
	uid                  types.UID
}

func slotOf(lease *coordinationv1.Lease) slot {
	return slot{lease.Name, lease.Labels[nodeapi.SlotGateLabel], lease.Annotations[nodeapi.SlotTaintAnnotation], lease.UID}
}

// prefix and a number name a slot. No gate's name has a dot, so none collide.
func (t terms) prefix() string {
	if t.budget.PoolLabel == "" {
		return "nodefit." + t.gate + "."
	}
	return fmt.Sprintf("nodefit.%s.%.8x.", t.gate, sha256.Sum256([]byte(t.budget.PoolLabel+"="+t.pool)))
}

// forget drops what may be out of date.
func (s *slots) forget() {
	s.known = false
	s.recount()
}

func (s *slots) recount() { s.counted = time.Time{} }

// find lists this Node's slots. That recovers one that a crash, or a request
// whose answer was lost, has left behind.
func (s *slots) find(ctx context.Context, node *corev1.Node) error {
	if s.known {
		return nil
	}
	var leases coordinationv1.LeaseList
	err := s.api.coordination.get().Namespace(s.namespace).Resource("leases").
		Param("labelSelector", nodeapi.SlotNodeLabel+"="+string(node.UID)).Do(ctx).Into(&leases)
	if err != nil {
		return fmt.Errorf("list this node's Leases in %s: %w", s.namespace, err)
	}
	s.held, s.known = nil, true
	for i := range leases.Items {
		// Another node's token can write our UID into a label, but not our name as the holder.
		if holder := leases.Items[i].Spec.HolderIdentity; holder != nil && *holder == node.Name {
			s.held = append(s.held, slotOf(&leases.Items[i]))
		}
	}
	s.condemned = slices.DeleteFunc(s.condemned, func(c slot) bool { return !slices.Contains(s.held, c) })
	return nil
}

// limit is how many slots there are.
func (s *slots) limit(ctx context.Context, t terms) (int, error) {
	if t.budget.Max.Percent && time.Since(s.counted) > sizeLife {
		var nodes corev1.NodeList
		if err := s.api.core.get().Resource("nodes").Param("limit", "1").Do(ctx).Into(&nodes); err != nil {
			return 0, fmt.Errorf("count the Nodes: %w", err)
		}
		s.size = len(nodes.Items)
		if nodes.RemainingItemCount != nil {
			s.size += int(*nodes.RemainingItemCount)
		} else if nodes.Continue != "" {
			return 0, errors.New("the API server does not count the Nodes; set maxTainted to a number")
		}
		s.counted = time.Now()
	}
	return t.budget.Max.Of(s.size), nil
}

// acquire returns the name of a slot that this Node holds, or "" if those it tried are taken.
func (s *slots) acquire(ctx context.Context, node *corev1.Node, t terms, cursor *int, tries int) (name string, limit int, err error) {
	if err := s.find(ctx, node); err != nil {
		return "", 0, err
	}
	if limit, err = s.limit(ctx, t); err != nil || limit == 0 {
		return "", limit, err
	}
	for _, held := range s.held {
		number, ours := strings.CutPrefix(held.name, t.prefix())
		usable := ours && held.taintKey == t.taintKey && !slices.Contains(s.condemned, held)
		if i, err := strconv.Atoi(number); usable && err == nil && i < limit {
			return held.name, limit, nil
		}
	}
	if *cursor < 0 {
		*cursor = rand.N(limit)
	}
	for range min(tries, limit) {
		*cursor = (*cursor + stride(limit)) % limit
		name := t.prefix() + strconv.Itoa(*cursor)
		if err := s.create(ctx, node, t, name); err == nil {
			return name, limit, nil
		} else if !apierrors.IsAlreadyExists(err) {
			s.known = s.known && !mayHaveSucceeded(err)
			return "", limit, fmt.Errorf("create Lease %s/%s: %w", s.namespace, name, err)
		}
	}
	return "", limit, nil
}

// stride steps through every slot, and spreads successive tries across them:
// neighbours would be taken together far more often than by chance.
func stride(limit int) int {
	for step := max(1, limit*618/1000); ; step++ {
		a, b := step, limit
		for b != 0 {
			a, b = b, a%b
		}
		if a == 1 {
			return step
		}
	}
}

func (s *slots) create(ctx context.Context, node *corev1.Node, t terms, name string) error {
	lease := &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{
			Name:            name,
			Labels:          map[string]string{nodeapi.SlotGateLabel: t.gate, nodeapi.SlotNodeLabel: string(node.UID)},
			Annotations:     map[string]string{nodeapi.SlotTaintAnnotation: t.taintKey},
			OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "Node", Name: node.Name, UID: node.UID}},
		},
		Spec: coordinationv1.LeaseSpec{HolderIdentity: &node.Name, AcquireTime: new(metav1.NowMicro())},
	}
	if t.budget.PoolLabel != "" {
		lease.Annotations[nodeapi.SlotPoolAnnotation] = t.budget.PoolLabel + "=" + t.pool
	}
	err := s.api.coordination.post().Namespace(s.namespace).Resource("leases").Body(lease).Do(ctx).Into(lease)
	if err == nil {
		s.held = append(s.held, slotOf(lease))
	}
	return err
}

// free deletes slots of this Node's.
func (s *slots) free(ctx context.Context, spare []slot) error {
	for _, held := range spare {
		// By now the name may be another node's.
		options := &metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &held.uid}}
		err := s.api.coordination.delete().Namespace(s.namespace).Resource("leases").Name(held.name).Body(options).Do(ctx).Error()
		if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) {
			if mayHaveSucceeded(err) && !slices.Contains(s.condemned, held) {
				s.condemned = append(s.condemned, held)
			}
			return fmt.Errorf("delete Lease %s/%s: %w", s.namespace, held.name, err)
		}
		s.held = slices.DeleteFunc(s.held, func(other slot) bool { return other == held })
	}
	return nil
}
