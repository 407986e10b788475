package kernel

import (
	"strings"

	"nodefit.io/nodefit/probes/internal/logmatch"
)

// A storageReport is a record about a block device, which may or may not matter to the node.
type storageReport struct {
	event  storageEvent
	device string
}

type storageEvent int

const (
	fsFailed    storageEvent = iota // the filesystem takes no more writes
	fsError                         // the filesystem still takes writes
	mounted                         // a fresh mount, not a remount
	diskError                       // from the block layer, about a whole disk
	bufferError                     // from the page cache, about any device
)

const (
	blockName = `([\w!.-]{1,32})`
	ext4      = `EXT4-fs \(` + blockName + `\): `
	ext4Error = `EXT4-fs error \(device ` + blockName + `\)`
	xfs       = `XFS \(` + blockName + `\): `
	btrfsName = ` \(device ` + blockName + `(?::? state \w+)?\)`
)

// storagePatterns are tried in order, so a filesystem's failures come before its errors.
var storagePatterns = []struct {
	event storageEvent
	logmatch.Pattern
}{
	{fsFailed, logmatch.WithPrefix("Aborting journal", `Aborting journal on device `+blockName+`-\d+\.$`)},
	{fsFailed, logmatch.WithPrefix("EXT4-fs", ext4+`(?:Remounting filesystem read-only|shut down requested)|`+
		ext4Error+`(?: in \w+:\d+: Journal has aborted|: \w+:\d+: (?:comm (?s:.{0,64}): )?Detected aborted journal)$`)},
	// "error count since last fsck" is a daily reminder of old errors, not a new error.
	{fsError, logmatch.WithPrefix("EXT4-fs", ext4Error+`|`+
		ext4+`(?:(?:previous )?I/O error|failed to convert unwritten extents|Delayed block allocation failed .* with error (?:5|117)$)|`+
		`EXT4-fs warning \(device `+blockName+`\): ext4_end_bio:\d+: I/O error`)},
	{mounted, logmatch.WithPrefix("EXT4-fs", ext4+`mounted filesystem`)},

	{fsFailed, logmatch.WithPrefix("XFS (", xfs+`(?:Filesystem has been shut down|User initiated shutdown|`+
		`(?:(?:Log |Metadata )?I/O Error|Corruption of|All device paths lost|Block device removal).*Shutting down filesystem)`)},
	{fsError, logmatch.WithPrefix("XFS (", xfs+`(?:[Mm]etadata (?:I/O error|corruption detected|CRC error)|log I/O error|`+
		`Corruption detected|Corruption warning|Internal error|writeback error)`)},
	{mounted, logmatch.WithPrefix("XFS (", xfs+`Ending (?:clean mount|recovery)`)},

	{fsFailed, logmatch.WithPrefix("BTRFS", `BTRFS:? \w+`+btrfsName+`: (?:forced readonly|Transaction aborted)|`+
		`BTRFS: error`+btrfsName+` in \w+:\d+: `)},
	// btrfs also logs refused requests as errors, so only damage is named.
	{fsError, logmatch.WithPrefix("BTRFS", `BTRFS (?:critical|error|warning)`+btrfsName+`: (?:bdev \S+ errs: |csum failed|`+
		`checksum (?:error|verify failed)|parent transid verify failed|bad tree block|corrupt (?:leaf|node)|`+
		`unable to fixup|lost (?:page|super block) write|(?:block=\d+ )?(?:read|write) time tree block corruption)`)},
	{mounted, logmatch.WithPrefix("BTRFS", `BTRFS info`+btrfsName+`: first mount of filesystem`)},

	{diskError, logmatch.Containing("error, dev ", `(?:(?:blk_update_request|print_req_error|end_request): )?`+
		`(?:I/O|timeout|protection|device offline|critical (?:medium|target|space allocation)) error, dev `+blockName+`, sector `)},
	{bufferError, logmatch.WithPrefix("Buffer I/O error", `Buffer I/O error on dev(?:ice)? `+blockName+`, logical block `)},
}

var (
	xfsMountBegan    = logmatch.WithPrefix("XFS (", xfs+`(?:Mounting (?:V\d )?[Ff]ilesystem|Starting recovery)`)
	xfsRecoveryEnded = logmatch.WithPrefix("XFS (", xfs+`Ending recovery`)
)

// maxFailedDevices is more than the filesystems of any node.
const maxFailedDevices = 4096

// A storageLog reads the records about block devices, in order. Its zero value is ready for use by one goroutine.
type storageLog struct {
	// failed holds the devices whose filesystems have failed since XFS last began to mount them.
	failed map[string]bool
}

// read leaves out the end of an XFS recovery during which the filesystem failed. XFS logs that
// line whether or not the recovery worked.
func (l *storageLog) read(text string) (storageReport, bool) {
	if device, began := xfsMountBegan.Match(text); began {
		delete(l.failed, device)
		return storageReport{}, false
	}
	report, ok := matchStorage(text)
	switch {
	case !ok:
	case report.event == fsFailed && len(l.failed) < maxFailedDevices:
		if l.failed == nil {
			l.failed = map[string]bool{}
		}
		l.failed[report.device] = true
	case l.failed[report.device] && xfsRecoveryEnded.Matches(text):
		return storageReport{}, false
	}
	return report, ok
}

func matchStorage(text string) (storageReport, bool) {
	for _, p := range storagePatterns {
		if device, ok := p.Match(text); ok {
			return storageReport{p.event, device}, p.event != diskError || !optionalRequest(text)
		}
	}
	return storageReport{}, false
}

// optionalRequest reports whether the failed request is of a type that healthy disks may refuse,
// and that the kernel does not need.
func optionalRequest(text string) bool {
	return strings.Contains(text, ":(DISCARD)") || strings.Contains(text, ":(WRITE_ZEROES)") || strings.Contains(text, ":(WRITE_SAME)")
}
