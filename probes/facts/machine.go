package facts

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/jaypipes/ghw"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/host"
	"nodefit.io/nodefit/probes/internal/smbios"
)

const dmiDir = "/sys/class/dmi/id"

// A machine is what the firmware says of the whole. A capture stores it.
type machine struct {
	System  nameplate `json:"system"`
	Board   nameplate `json:"board"`
	Chassis nameplate `json:"chassis"`
	BIOS    string    `json:"bios,omitempty"`
}

type nameplate struct {
	Maker  string `json:"maker,omitempty"`
	Model  string `json:"model,omitempty"`
	Serial string `json:"serial,omitempty"`
}

// listMachine lists the machine, and its board and chassis if they have serial numbers of their own.
func (p *probe) listMachine(res *probes.Result) error {
	if p.machine == nil {
		m, err := readMachine(p.host)
		if err != nil {
			return err
		}
		p.machine = &m
	}
	system := p.machine.System.part(probes.PartMachine)
	system.Firmware = smbios.Filled(p.machine.BIOS)
	listIf := func(known bool, part probes.Part) {
		if res.ListParts(part.Kind); known {
			res.ListParts(part.Kind, probes.Installed{Part: part, ID: part.Kind})
		}
	}
	listIf(system != probes.Part{Kind: system.Kind}, system)
	for _, part := range []probes.Part{p.machine.Board.part(probes.PartBoard), p.machine.Chassis.part(probes.PartChassis)} {
		listIf(part.Serial != "" && part.Serial != system.Serial, part)
	}
	return nil
}

// part also drops the "unknown" that ghw gives for what it cannot read.
func (n nameplate) part(kind string) probes.Part {
	return probes.Part{Kind: kind, Serial: smbios.Serial(n.Serial), Model: strings.TrimSpace(smbios.Filled(n.Maker) + " " + smbios.Filled(n.Model))}
}

// readMachine reads a replayed host with no such answer like a live one, so that one written by
// hand can hold the plain files.
func readMachine(h *host.Host) (machine, error) {
	m, err := host.Ask(h, "machine", func() (machine, error) { return askMachine(h) })
	if !errors.Is(err, host.ErrNotRecorded) {
		return m, err
	}
	if !holdsPlainFiles(h) {
		return machine{}, fs.ErrNotExist
	}
	// A capture of this host holds only what was read through it, and ghw reads past it.
	names, _ := h.List(dmiDir)
	for _, name := range names {
		_, _ = h.ReadFile(path.Join(dmiDir, name))
	}
	return askMachine(h)
}

// holdsPlainFiles reports whether ghw, which follows any symlink, would stay within a replayed host.
func holdsPlainFiles(h *host.Host) bool {
	local, err := h.Local(dmiDir)
	if followed, _ := filepath.EvalSymlinks(filepath.Join(h.Root(), dmiDir)); err != nil || !sameFile(local, followed) {
		return false
	}
	entries, err := os.ReadDir(local)
	return err == nil && !slices.ContainsFunc(entries, func(e fs.DirEntry) bool {
		return !e.Type().IsRegular() && !e.IsDir() && e.Name() != "subsystem"
	})
}

func sameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

func askMachine(h *host.Host) (machine, error) {
	root, quiet := ghw.WithChroot(h.Root()), ghw.WithDisableWarnings()
	product, productErr := ghw.Product(root, quiet)
	board, boardErr := ghw.Baseboard(root, quiet)
	chassis, chassisErr := ghw.Chassis(root, quiet)
	bios, biosErr := ghw.BIOS(root, quiet)
	if err := cmp.Or(productErr, boardErr, chassisErr, biosErr); err != nil {
		return machine{}, err
	}
	return machine{
		System:  nameplate{product.Vendor, product.Name, product.SerialNumber},
		Board:   nameplate{board.Vendor, board.Product, board.SerialNumber},
		Chassis: nameplate{Maker: chassis.Vendor, Serial: chassis.SerialNumber},
		BIOS:    bios.Version,
	}, nil
}
