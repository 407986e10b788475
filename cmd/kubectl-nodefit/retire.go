package main

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/maintain"
	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/retire"
	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/screen"
	"nodefit.io/nodefit/internal/cluster"
	"nodefit.io/nodefit/internal/nodeapi"
)

func (p *plugin) retireCommand() *cobra.Command {
	var (
		o      retire.Options
		format screen.Format
	)
	cmd := &cobra.Command{
		Use:   "retire NODE --reason TEXT",
		Short: "Take a node out of the cluster for good",
		Long: `Retire names what would block or be lost, drains the node, waits for its volumes
to detach, and saves its parts and history to a file. Then it runs your command,
deletes the Node, and frees its slots of the budget. To carry on after a stop,
run the same command again.

Unless told, it refuses the last healthy node of a pool, a control-plane node,
and a node with a bound local PersistentVolume.`,
		Example: `  kubectl nodefit retire gpu-07 --dry-run
  kubectl nodefit retire gpu-07 --reason "end of lease" --run './wipe-and-power-off "$NODE"'
  kubectl nodefit retire gpu-07 --reason "dead board" --machine-is-off`,
		Args:              exactArgs("node"),
		ValidArgsFunction: p.completeEach(nodeNames),
		PreRunE: func(cmd *cobra.Command, _ []string) error {
			o.Drain.Reason = nodeapi.Clean(o.Drain.Reason)
			if min(o.Drain.Timeout, o.VolumeTimeout, o.RunTimeout, o.DeleteTimeout) <= 0 || o.Drain.WaitForJobs < 0 {
				return usageError(cmd, errors.New("every timeout must be more than 0"))
			}
			// An unset shell variable must not turn a wipe into nothing.
			if cmd.Flags().Changed("run") && nodeapi.Clean(o.Run) == "" {
				return usageError(cmd, errors.New("the command of --run is empty"))
			}
			return nil
		},
		RunE: p.withCluster(func(ctx context.Context, c *cluster.Client, args []string) error {
			return retire.Run(ctx, c, maintain.Printer{Screen: p.out, Format: format}, args[0], o)
		}),
	}
	outputFlag(cmd, &format)
	poolLabelFlag(cmd, &o.PoolLabel)
	flags := cmd.Flags()
	flags.StringVar(&o.Drain.Reason, "reason", "", "why (default: the reason for which the node is in maintenance)")
	flags.BoolVar(&o.DryRun, "dry-run", false, "only name what would refuse, block or be lost")
	flags.BoolVar(&o.TakeOver, "take-over", false, "take the node from a run that is at work on it")
	flags.StringVar(&o.Save, "save", "", "the `file` for the node's parts and history (default NODE.retired.json)")

	flags.BoolVar(&o.AllowLastNode, "allow-last-node", false, "retire the last healthy node of a pool")
	flags.BoolVar(&o.AllowControlPlane, "allow-control-plane", false, "retire a control-plane node")
	flags.BoolVar(&o.DeleteLocalData, "delete-local-data", false, "lose the data in bound local PersistentVolumes; the volumes and claims are not deleted")
	flags.BoolVar(&o.MachineIsOff, "machine-is-off", false, "you have made sure that the machine is off: let Kubernetes delete its pods and detach its volumes by force")

	flags.Var(newDuration(&o.Drain.Timeout, 15*time.Minute), "timeout", "how long the evictions may take")
	flags.Var(newDuration(&o.Drain.WaitForJobs, 0), "wait-for-jobs", "let Jobs finish first, for up to this long")
	flags.BoolVar(&o.Drain.Force, "force", false, "evict pods that no controller will replace")
	flags.BoolVar(&o.Drain.DeleteEmptyDirData, "delete-emptydir-data", false, "evict pods that have an emptyDir, and lose its data")

	flags.Var(newDuration(&o.VolumeTimeout, 10*time.Minute), "volume-timeout", "how long the volumes may take to detach")
	flags.StringSliceVar(&o.LeaveAttached, "leave-attached", nil, "do not wait for these `volumes` to detach")
	flags.StringVar(&o.Run, "run", "", "a shell `command` to run here before the Node is deleted, with its name in $NODE")
	flags.Var(newDuration(&o.RunTimeout, time.Hour), "run-timeout", "how long the command may take")
	flags.Var(newDuration(&o.DeleteTimeout, 5*time.Minute), "delete-timeout", "how long a finalizer may hold the deleted Node")
	must(cmd.MarkFlagFilename("save", "json"))
	return cmd
}
