package retire

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/maintain"
	"nodefit.io/nodefit/internal/maintenance"
)

// recordTimeout limits the write of a command's success after an interrupt.
const recordTimeout = 15 * time.Second

// runCommand saves the archive, and then runs the operator's command unless it has succeeded before.
func (r *retirement) runCommand(ctx context.Context) error {
	alreadyRun := r.readProgress(r.node).Command == Succeeded
	stage := Running
	if alreadyRun || r.Run == "" {
		stage = Deleting
	}
	if err := r.refresh(ctx); err != nil {
		return err
	}
	if err := r.save(ctx, stage); err != nil {
		return err
	}
	r.say(Saved, "saved its parts and history to %s", r.Save)
	if alreadyRun {
		r.say(CommandSkipped, "the command has succeeded before, and is not run again")
	}
	if stage == Deleting {
		return nil
	}

	if err := r.editNode(ctx, func(p *progress, _ *corev1.Node) { p.Command = Started }); err != nil {
		return err
	}
	shell := maintain.NewShell(ctx, r.Run, r.RunTimeout, r.out.CommandOutput)
	err := r.repeat(ctx, func() (bool, error) { return r.worker.Work(ctx, recordingShell{shell, r}) })
	shell.Stop()
	// The command may have succeeded just before an interrupt. A stopped Shell starts nothing.
	succeeded, _ := shell.Run(ctx, r.name, maintenance.LocalWork)
	switch {
	case !succeeded && maintenance.IsLost(err):
		return err
	case !succeeded:
		return fmt.Errorf("%w. The Node is not deleted. Run this again to repeat the command, or without --run if its work is done", err)
	case ctx.Err() != nil:
		limited, cancel := context.WithTimeout(context.WithoutCancel(ctx), recordTimeout)
		defer cancel()
		return errors.Join(ctx.Err(), r.recordSuccess(limited))
	case maintenance.IsLost(err): // a cloud deletes the Node of a machine that the command has ended, and deleteNode finds out
		return nil
	}
	return err
}

// A recordingShell records its command's success before it reports it.
type recordingShell struct {
	*maintain.Shell
	retirement *retirement
}

func (s recordingShell) Run(ctx context.Context, node, name string) (done bool, err error) {
	if done, err := s.Shell.Run(ctx, node, name); !done {
		return false, err
	}
	return true, s.retirement.recordSuccess(ctx)
}

// recordSuccess writes both the archive and the Node, since either keeps the command from being repeated.
func (r *retirement) recordSuccess(ctx context.Context) error {
	r.archive.Stage, r.archive.Command = Deleting, Succeeded
	saveErr := writeArchive(r.Save, r.archive)
	return errors.Join(saveErr, r.editNode(ctx, func(p *progress, _ *corev1.Node) { p.Command = Succeeded }))
}
