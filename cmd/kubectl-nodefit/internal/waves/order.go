package waves

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"

	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/screen"
	"nodefit.io/nodefit/internal/fleet"
	"nodefit.io/nodefit/internal/maintenance"
	"nodefit.io/nodefit/internal/wave"
	"nodefit.io/nodefit/internal/words"
)

// An Order pauses, resumes or cancels a wave. It is its own report.
type Order struct {
	// Wave is the wave's name. The user may give its reason instead.
	Wave string `json:"wave"`
	// Wanted is wave.Paused, wave.Running or wave.Cancelled.
	Wanted wave.State `json:"wanted"`
	// Expect names further changes that the work is meant to make.
	Expect []string `json:"expect,omitempty"`
	DryRun bool     `json:"dryRun,omitempty"`

	// Retried are the failed nodes that get another attempt, and CalledOff those that are no longer planned.
	Retried   []string `json:"retried,omitempty"`
	CalledOff []string `json:"calledOff,omitempty"`
	// StayOut are the failed nodes of a cancelled wave, which are left for a person to release.
	StayOut []string `json:"stayOut,omitempty"`
	Warning string   `json:"warning,omitempty"`
}

// Give carries out an order, and fills in what it did. It may be repeated if it is cut short.
func (c *Controller) Give(ctx context.Context, o *Order) error {
	d, err := c.find(ctx, o.Wave)
	if err != nil {
		return err
	}
	o.Wave, o.Warning = wave.NameOf(d.Spec.Reason), c.Warning
	if d.Status.State == wave.Complete || d.Wanted == wave.Cancelled && o.Wanted != wave.Cancelled {
		return fmt.Errorf("the wave %s is %s; start a new one", o.Wave, d.Status.State)
	}
	switch o.Wanted {
	case wave.Running:
		// The failures go first, or the controller would halt at them again.
		if err := c.eachNode(ctx, d, o.retry); err != nil {
			return err
		}
		return c.save(ctx, d, o)
	case wave.Cancelled:
		if err := c.save(ctx, d, o); err != nil {
			return err
		}
		return c.eachNode(ctx, d, o.callOff)
	}
	return c.save(ctx, d, o)
}

func (c *Controller) find(ctx context.Context, nameOrReason string) (*wave.Detached, error) {
	report, err := c.List(ctx)
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(report.Waves, func(w Row) bool { return w.Name == nameOrReason || w.Reason == nameOrReason })
	if i < 0 {
		return nil, fmt.Errorf(`there is no wave %q; "kubectl nodefit waves" lists them`, nameOrReason)
	}
	d, _, err := c.get(ctx, report.Waves[i].Reason)
	return d, err
}

func (c *Controller) get(ctx context.Context, reason string) (*wave.Detached, *corev1.ConfigMap, error) {
	configMap, err := c.configMaps().Get(ctx, wave.ConfigMapName(reason), metav1.GetOptions{})
	if err != nil {
		return nil, nil, err
	}
	d, err := wave.Decode(configMap)
	return d, configMap, err
}

func (c *Controller) save(ctx context.Context, d *wave.Detached, o *Order) error {
	if o.DryRun {
		return nil
	}
	return retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		latest, configMap, err := c.get(ctx, d.Spec.Reason)
		if err != nil {
			return err
		}
		if latest.Wanted = o.Wanted; o.Wanted == wave.Running {
			latest.Resumes++
			latest.Spec.Release.Expect = append(latest.Spec.Release.Expect, o.Expect...)
		}
		if err := latest.Encode(configMap); err != nil {
			return err
		}
		_, err = c.configMaps().Update(ctx, configMap, metav1.UpdateOptions{})
		return err
	})
}

// eachNode calls change for each of the wave's own nodes.
func (c *Controller) eachNode(ctx context.Context, d *wave.Detached, change func(context.Context, *maintenance.Worker, maintenance.Target) error) error {
	targets, err := d.ReadTargets(ctx, c.client)
	if err != nil {
		return err
	}
	for _, t := range slices.DeleteFunc(targets, func(t maintenance.Target) bool { return !d.Owns(t) }) {
		if err := change(ctx, maintenance.NewWorker(c.client, t.Name, t.Record.Owner, nil), t); err != nil && !maintenance.IsLost(err) {
			return &wave.NodeError{Node: t.Name, Err: err}
		}
	}
	return nil
}

func (o *Order) retry(ctx context.Context, w *maintenance.Worker, t maintenance.Target) error {
	if t.Record.Failure == "" {
		return nil
	}
	o.Retried = append(o.Retried, t.Name)
	if o.DryRun {
		return nil
	}
	return w.EditRecord(ctx, func(m *fleet.Maintenance, _ *corev1.Node) error {
		if m.Failure != "" { // someone else may be resuming too
			m.Retry()
		}
		return nil
	})
}

func (o *Order) callOff(ctx context.Context, w *maintenance.Worker, t maintenance.Target) error {
	switch {
	case t.Record.Phase == fleet.Planned:
		o.CalledOff = append(o.CalledOff, t.Name)
		if !o.DryRun {
			return w.CallOff(ctx)
		}
	case t.Record.Failure != "", t.Record.NeedsTurn(t.Cordoned):
		o.StayOut = append(o.StayOut, t.Name)
		if !o.DryRun {
			return w.Disown(ctx)
		}
	}
	return nil
}

// Print says what the order means.
func (o *Order) Print(s *screen.Screen, wide bool) {
	is := "is"
	if o.DryRun {
		is = "would be"
	}
	if o.Wanted == wave.Running {
		s.Line("The wave %s %s resumed.", o.Wave, is)
	} else {
		s.Line("The wave %s %s %s. No further node starts, and those under way are finished.", o.Wave, is, o.Wanted)
	}
	for _, group := range []struct {
		label string
		nodes []string
	}{{"To be tried again", o.Retried}, {"No longer planned", o.CalledOff}, {`Failed, and left for "kubectl nodefit release"`, o.StayOut}} {
		if len(group.nodes) > 0 {
			s.Line("%s: %s", group.label, words.Names(group.nodes, wide))
		}
	}
	if o.Warning != "" {
		s.Line("%s", o.Warning)
	}
}
