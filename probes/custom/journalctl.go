package custom

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"nodefit.io/nodefit/probes/host"
)

const (
	// journalctlPath has NixOS's folder too.
	journalctlPath = searchPath + ":/run/current-system/sw/bin"
	// maxJournalBacklog is how many entries are read of those that a source has already logged.
	maxJournalBacklog = 10_000
	// A page is what is taken from one run of journalctl.
	maxPageEntries = 2000
	maxPageBytes   = 1 << 20
)

var errJournalEmpty = errors.New("journalctl shows nothing that root logged in this boot: journald stores nothing, or its files cannot be read")

// A journalReader follows one source through this boot's journal. Nothing runs between reads.
type journalReader struct {
	source Journal
	bootID string
	// journalctl returns up to maxPageBytes of what that program prints.
	journalctl func(ctx context.Context, args []string) ([]byte, error)
	// cursor names the last entry read. It is empty until there is one.
	cursor string
}

// read passes each entry that is new to visit. After an error, the next read goes on from the last entry passed.
func (r *journalReader) read(ctx context.Context, visit func(journalEntry)) error {
	// The first page starts at the last entry read, and not after it. If journald has deleted that
	// entry since, the --after-cursor of older versions skips the next one.
	start, limit := []string{"--cursor=" + r.cursor}, maxPageEntries
	if r.cursor == "" {
		start, limit = nil, maxJournalBacklog
	}
	for firstPage := true; ; firstPage = false {
		entries, full, err := r.page(ctx, limit, append(start, r.source.matches()...))
		if err != nil {
			return err
		}
		if firstPage && len(entries) == 0 {
			return r.confirmReadable(ctx)
		}
		for _, entry := range entries {
			if entry.cursor != r.cursor && !entry.fromContainer {
				visit(entry)
			}
			r.cursor = entry.cursor
		}
		if !full {
			return nil
		}
		start, limit = []string{"--after-cursor=" + r.cursor}, maxPageEntries
	}
}

// confirmReadable tells a source that has logged nothing from a journal that cannot be read.
// For both, journalctl may print nothing and exit 0.
func (r *journalReader) confirmReadable(ctx context.Context) error {
	entries, _, err := r.page(ctx, 1, []string{"_UID=0"})
	if err == nil && len(entries) == 0 {
		return errJournalEmpty
	}
	return err
}

// page returns up to limit entries: the first ones from a cursor, or without one the latest.
// If the page is full, more may follow.
func (r *journalReader) page(ctx context.Context, limit int, selection []string) (_ []journalEntry, full bool, _ error) {
	args := []string{"--no-pager", "--output=export", "--output-fields=MESSAGE,CONTAINER_ID", "--lines=" + strconv.Itoa(limit)}
	args = append(append(args, selection...), "_BOOT_ID="+strings.ReplaceAll(r.bootID, "-", ""))
	output, err := r.journalctl(ctx, args)
	if err != nil {
		return nil, false, err
	}
	cut := len(output) >= maxPageBytes
	entries, err := parseExport(output, cut)
	return entries, cut || len(entries) >= limit, err
}

// hostJournalctl runs the host's own journalctl, which is the one program sure to understand the host's journal files.
type hostJournalctl struct {
	host  *host.Host
	child host.Child
}

func (j *hostJournalctl) run(ctx context.Context, args []string) ([]byte, error) {
	program, err := lookPath("journalctl", journalctlPath, j.host.Stat)
	if err != nil {
		return nil, errors.New("the host has no journalctl, or the agent does not see the host's programs")
	}
	cmd := host.Command{Path: program, Args: append([]string{"journalctl"}, args...), Dir: "/"}
	if j.host.Root() != "/" {
		cmd.Chroot = j.host.Root()
	}
	return j.output(ctx, cmd)
}

func (j *hostJournalctl) output(ctx context.Context, cmd host.Command) ([]byte, error) {
	cmd.MaxStdout, cmd.MaxStderr = maxPageBytes, maxOutput
	exit, err := j.child.Run(ctx, cmd)
	switch {
	case err != nil:
		return nil, fmt.Errorf("journalctl: %w", err)
	case exit.Code != 0:
		return nil, fmt.Errorf("journalctl: %s: %.400s", exit.Status, strings.TrimSpace(string(exit.Stderr)))
	}
	return exit.Stdout, nil
}
