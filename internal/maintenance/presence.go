package maintenance

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodefit.io/nodefit/internal/cluster"
	"nodefit.io/nodefit/internal/fleet"
	"nodefit.io/nodefit/internal/nodeapi"
)

// A command shows that it is alive on one of its Nodes: a label says where, and an annotation of
// the same key keeps changing. A Lease would need a namespace, and a right that operators lack.
const (
	presenceInterval = 3 * time.Second
	presenceTimeout  = 12 * time.Second
)

// NewCommand returns the owner for one process of the plugin.
func NewCommand() fleet.Owner {
	return fleet.Owner{Kind: fleet.ByCommand, ID: strings.ToLower(rand.Text()[:12])}
}

// Announce shows that a command is alive, on the first of the nodes that exists, until end is called.
func Announce(ctx context.Context, c *cluster.Client, command fleet.Owner, nodes []string) (end func(), err error) {
	p := &presence{client: c, key: nodeapi.RunPrefix + command.ID, nodes: nodes}
	if err := p.renew(ctx); err != nil {
		return nil, fmt.Errorf("%s: %w", p.nodes[0], err)
	}
	// It outlasts ctx, since an interrupted command still has to stop its work.
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		p.keep(ctx)
	}()
	return func() {
		cancel()
		<-ended
	}, nil
}

type presence struct {
	client *cluster.Client
	key    string
	nodes  []string
}

// keep ignores errors. If they last, another run may take the nodes, and then this one's next write fails.
func (p *presence) keep(ctx context.Context) {
	for {
		select {
		case <-time.After(presenceInterval):
			_ = p.renew(ctx)
		case <-ctx.Done():
			ctx, cancel := cleanupContext(ctx)
			defer cancel()
			if len(p.nodes) > 0 {
				_ = removePresence(ctx, p.client, p.nodes[0], p.key)
			}
			return
		}
	}
}

func (p *presence) renew(ctx context.Context) error {
	for ; len(p.nodes) > 0; p.nodes = p.nodes[1:] {
		err := p.client.EditNode(ctx, p.nodes[0], func(node *corev1.Node) {
			metav1.SetMetaDataLabel(&node.ObjectMeta, p.key, "")
			metav1.SetMetaDataAnnotation(&node.ObjectMeta, p.key, time.Now().UTC().Format(time.RFC3339))
		})
		if !apierrors.IsNotFound(err) {
			return err
		}
	}
	return nil
}

func removePresence(ctx context.Context, c *cluster.Client, name, key string) error {
	return c.EditNode(ctx, name, func(node *corev1.Node) {
		delete(node.Labels, key)
		delete(node.Annotations, key)
	})
}

// Owners finds out which runs are still at work. It asks about each only once.
type Owners struct {
	client *cluster.Client
	alive  map[fleet.Owner]bool
	// dead has the node on which each dead command has left its label, by the label's key.
	dead map[string]string
}

// NewOwners sends no request.
func NewOwners(c *cluster.Client) Owners {
	return Owners{c, map[fleet.Owner]bool{}, map[string]string{}}
}

// Check returns an OwnedError if a node belongs to a run that is still at work. A command that was
// killed cannot be told from a live one at once, so this may take as long as presenceTimeout.
func (o Owners) Check(ctx context.Context, t Target) (err error) {
	m := t.Record
	if !m.InProgress() || m.Owner.Kind == "" || m.LeftToAPerson() {
		return nil
	}
	alive, known := o.alive[m.Owner]
	if !known {
		if alive, err = o.isAlive(ctx, m.Owner); err != nil {
			return err
		}
		o.alive[m.Owner] = alive
	}
	if alive {
		return &OwnedError{Node: t.Name, Record: m}
	}
	return nil
}

// isAlive watches for a change, and does not read the time, because two people's clocks may differ.
func (o Owners) isAlive(ctx context.Context, owner fleet.Owner) (alive bool, err error) {
	if owner.Kind != fleet.ByCommand {
		return true, nil // the controller carries on whenever it runs
	}
	key := nodeapi.RunPrefix + owner.ID
	var where, last string
	err = cluster.Poll(ctx, presenceTimeout, func(ctx context.Context) (bool, error) {
		var latest string
		_, err := o.client.EachNode(ctx, key, func(node *corev1.Node) { where, latest = node.Name, node.Annotations[key] })
		alive = last != "" && latest != "" && latest != last
		last = latest
		return alive || latest == "", err
	})
	if errors.Is(err, cluster.ErrTimeout) {
		o.dead[key] = where
		return false, nil
	}
	return alive, err
}

// RemoveDead removes what the dead commands that Check has found left behind.
func (o Owners) RemoveDead(ctx context.Context) {
	for key, node := range o.dead {
		_ = removePresence(ctx, o.client, node, key) // it only saves the next caller the wait
	}
}
