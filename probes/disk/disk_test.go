package disk

import (
	"fmt"
	"math/rand/v2"
	"path"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"nodefit.io/nodefit/probes/probetest"
)

type files = probetest.Files

const (
	hba  = "0000:02:00.0"
	ahci = "0000:00:17.0"
)

// block lays out a block device in a folder under /sys/devices.
func block(dir, number string, own files) files {
	dir = "devices/" + dir
	all := files{"sys/class/block/" + path.Base(dir): "-> ../../" + dir, "sys/dev/block/" + number: "-> ../../" + dir, "sys/" + dir + "/dev": number}
	for name, content := range own {
		all["sys/"+dir+"/"+name] = content
	}
	return all
}

func driveDir(n int, controller string) (hostDir, dir string) {
	hostDir = "pci0000:00/" + controller + "/host0"
	if controller == ahci {
		hostDir = fmt.Sprintf("pci0000:00/%s/ata%d/host%d", controller, n+1, n)
	}
	return hostDir, fmt.Sprintf("%s/target0:0:%d/0:0:%[2]d:0", hostDir, n)
}

// sd is the nth drive, with one partition.
func sd(n int, controller, state string) files {
	name := "sd" + string(rune('a'+n))
	hostDir, dir := driveDir(n, controller)
	scsiHost := "sys/devices/" + hostDir + "/scsi_host/" + path.Base(hostDir)
	return block(dir+"/block/"+name, fmt.Sprint("8:", n*16), files{"device": "-> ../.."}).With(
		block(dir+"/block/"+name+"/"+name+"1", fmt.Sprint("8:", n*16+1), files{"partition": "1"}),
		files{
			"sys/devices/" + dir + "/state": state, "sys/devices/" + dir + "/wwid": "naa.500" + name, "sys/devices/" + dir + "/model": "ST4000NM",
			scsiHost + "/proc_name": map[string]string{hba: "mpt3sas", ahci: "ahci"}[controller], scsiHost + "/unique_id": "0",
		})
}

// md is an array with members written as "sda1=in_sync".
func md(level string, size int, members ...string) files {
	own := files{"md/array_state": "clean", "md/level": level, "md/raid_disks": fmt.Sprint(size)}
	for _, member := range members {
		name, state, _ := strings.Cut(member, "=")
		own["md/dev-"+name+"/state"], own["slaves/"+name+"/"] = state, ""
		if state == "in_sync" {
			size--
		}
	}
	if level != "raid0" {
		own["md/degraded"] = fmt.Sprint(size)
	}
	return block("virtual/block/md0", "9:0", own)
}

func dm(n int, name, uuid string, beneath ...string) files {
	own := files{"dm/name": name, "dm/uuid": uuid}
	for _, device := range beneath {
		own["slaves/"+device+"/"] = ""
	}
	return block(fmt.Sprint("virtual/block/dm-", n), fmt.Sprint("253:", n), own)
}

// mounted is a mount table. Each entry is "number device point".
func mounted(entries ...string) files {
	var text string
	for _, entry := range entries {
		f := strings.Fields(entry)
		text += fmt.Sprintf("1 1 %s / %s rw - ext4 /dev/%s rw\n", f[0], f[2], f[1])
	}
	return files{"proc/1/mountinfo": text}
}

const (
	rootOnSDA   = "8:1 sda1 /"
	rootOnArray = "9:0 md0 /"
	rootOnDM    = "253:0 dm-0 /"
	forPod      = " /var/lib/kubelet/pods/a/volumes/v"
)

var threeDrives = sd(0, hba, "running").With(sd(1, hba, "running"), sd(2, hba, "running"))

func verdict(o probetest.Outcome) string {
	return strings.TrimSpace(string(o.Status) + " " + strings.Join(o.Problems(), ", "))
}

func TestOneLook(t *testing.T) {
	mirror := md("raid1", 2, "sda1=in_sync", "sdb1=in_sync")
	twoPaths := mounted(rootOnDM).With(dm(0, "mpatha", "mpath-36", "sda", "sdb"))
	state := func(s string) files { return files{"sys/devices/virtual/block/md0/md/array_state": s} }
	for name, tc := range map[string]struct {
		files files
		log   []string
		want  string
	}{
		"healthy":                {files: mounted(rootOnSDA), want: "ok"},
		"the root's drive":       {files: mounted(rootOnSDA).With(sd(0, hba, "offline")), want: "fail SystemStorageLost sda"},
		"another drive":          {files: mounted(rootOnSDA).With(sd(1, hba, "offline")), want: "warn DiskOffline sdb"},
		"a pod's drive":          {files: mounted(rootOnSDA, "8:17 sdb1"+forPod).With(sd(1, hba, "offline")), want: "ok"},
		"a drive in recovery":    {files: mounted(rootOnSDA).With(sd(0, hba, "blocked")), want: "ok"},
		"gone before the agent":  {files: mounted("8:49 sdd1 /").With(files{"sys/fs/ext4/sdd1/": ""}), want: "fail SystemStorageLost sdd"},
		"left out of the replay": {files: mounted("8:49 sdd1 /"), want: "ok"},

		"a check":                    {files: mounted(rootOnArray).With(mirror, files{"sys/devices/virtual/block/md0/md/sync_action": "check"}), want: "ok"},
		"half a mirror":              {files: mounted(rootOnArray).With(md("raid1", 2, "sda1=faulty", "sdb1=in_sync")), want: "warn ArrayDegraded md0"},
		"half, not noticed by md":    {files: mounted(rootOnArray).With(mirror, sd(0, hba, "offline")), want: "warn DiskOffline sda"},
		"the other half too":         {files: mounted(rootOnArray).With(md("raid1", 2, "sda1=faulty", "sdb1=in_sync"), sd(1, hba, "offline")), want: "fail SystemStorageLost sdb, ArrayDegraded md0"},
		"RAID 5 without two":         {files: mounted(rootOnArray).With(md("raid5", 3, "sdc1=in_sync")), want: "fail SystemStorageLost md0"},
		"RAID 6 without two":         {files: mounted(rootOnArray).With(md("raid6", 4, "sdb1=in_sync", "sdc1=in_sync")), want: "warn ArrayDegraded md0"},
		"RAID 10 without two":        {files: mounted(rootOnArray).With(md("raid10", 4, "sdb1=in_sync", "sdc1=in_sync")), want: "warn ArrayDegraded md0"},
		"RAID 10 without three":      {files: mounted(rootOnArray).With(md("raid10", 4, "sdc1=in_sync")), want: "fail SystemStorageLost md0"},
		"and with four copies":       {files: mounted(rootOnArray).With(md("raid10", 4, "sdc1=in_sync"), files{"sys/devices/virtual/block/md0/md/layout": "260"}), want: "warn ArrayDegraded md0"},
		"a broken stripe":            {files: mounted(rootOnArray).With(md("raid0", 2), state("broken")), want: "fail SystemStorageLost md0"},
		"a lost array of data":       {files: mounted(rootOnSDA, "9:0 md0 /srv").With(md("raid5", 3, "sdc1=in_sync")), want: "warn ArrayFailed md0"},
		"a lost array of a pod's":    {files: mounted(rootOnSDA, "9:0 md0"+forPod).With(md("raid5", 3, "sdc1=in_sync")), want: "ok"},
		"an array that never began":  {files: mounted(rootOnSDA).With(md("raid1", 2), state("inactive")), want: "warn ArrayFailed md0"},
		"a firmware set's container": {files: mounted(rootOnSDA).With(md("", 0), state("inactive"), files{"sys/devices/virtual/block/md0/md/metadata_version": "external:imsm"}), want: "ok"},

		"LVM over two drives": {files: mounted(rootOnDM).With(dm(0, "vg-root", "LVM-1", "sda1", "sdb1"), sd(1, hba, "offline")), want: "fail SystemStorageLost sdb"},
		"an LVM mirror": {
			files: mounted(rootOnDM).With(dm(0, "vg-root", "LVM-1", "dm-1", "dm-2"), dm(1, "vg-root_rimage_0", "", "sda1"), dm(2, "vg-root_rimage_1", "", "sdb1"), sd(1, hba, "offline")),
			want:  "warn DiskOffline sdb",
		},
		"one path of two":     {files: twoPaths.With(files{"answers/multipath/dm-0.json": `{"value": ["8:16"]}`}), want: "warn PathLost mpatha"},
		"both paths":          {files: twoPaths.With(files{"answers/multipath/dm-0.json": `{"value": ["8:0", "8:16"]}`}), want: "fail SystemStorageLost mpatha"},
		"a path, by the log":  {files: twoPaths, log: []string{"device-mapper: multipath: 253:0: Failing path 8:16."}, want: "warn PathLost mpatha"},
		"a path that is back": {files: twoPaths, log: []string{"device-mapper: multipath: Failing path 8:16.", "device-mapper: multipath: Reinstating path 8:16."}, want: "ok"},
		"a pod's paths": {
			files: mounted("8:33 sdc1 /", "253:0 dm-0"+forPod).With(dm(0, "mpatha", "mpath-36", "sda", "sdb")),
			log:   []string{"device-mapper: multipath: Failing path 8:16."}, want: "ok",
		},

		"a dead controller under a mirror": {files: mounted(rootOnArray).With(mirror), log: []string{"mpt3sas_cm0: SAS host is non-operational !!!!"}, want: "fail SystemStorageLost mpt3sas0"},
		"and its drives removed":           {files: mounted("8:49 sdd1 /"), log: []string{"smartpqi 0000:5c:00.0: controller offline"}, want: "fail SystemStorageLost 0000:5c:00.0"},
		"a reset that worked after all":    {files: mounted(rootOnSDA), log: []string{"mpt3sas_cm0: diag reset: FAILED", "mpt3sas_cm0: diag reset: SUCCESS"}, want: "ok"},
		"a pod's drive that resets":        {files: mounted(rootOnSDA, "8:17 sdb1"+forPod), log: []string{"sd 0:0:1:0: attempting task abort!scmd(0x1)"}, want: "ok"},
		"a volume that was detached":       {files: mounted(rootOnSDA), log: []string{"sd 7:0:0:3: [sdx] tag#1 timing out command, waited 180s"}, want: "ok"},
	} {
		t.Run(name, func(t *testing.T) {
			a := probetest.Start(t, Definition, "", threeDrives.With(tc.files))
			a.Log(tc.log...)
			assert.Equal(t, tc.want, verdict(a.Check()))
		})
	}
	assert.Equal(t, probetest.Absent, probetest.Start(t, Definition, "", nil).Check().Status)
}

func TestRecords(t *testing.T) {
	host := mounted("254:1 vda1 /").With(sd(0, ahci, "running"), sd(1, hba, "running"),
		block("pci0000:00/"+ahci+"/ata5/host4/target4:0:0/4:0:0:0/block/sr0", "11:0", nil))
	for want, records := range map[string][]string{
		"warn DiskLinkErrors sda": {
			"ata1.00: exception Emask 0x0 SAct 0x1 SErr 0x0 action 0x6 frozen",
			"ata1.00: exception Emask 0x10 SAct 0x0 SErr 0x280100 action 0xe frozen",
			"ata1: exception Emask 0x10 SAct 0x0 SErr 0x4050000 action 0xe frozen",
			"ata1: limiting SATA link speed to 3.0 Gbps",
		},
		"warn DiskLinkErrors sdb":                  {"sd 0:0:1:0: attempting task abort! scmd(ffff8801)", "smartpqi 0000:02:00.0: resetting scsi 0:0:1:0 due to cmd 0x2a"},
		"warn DiskMediaErrors sda":                 {"ata1.00: error: { UNC }", "sd 0:0:0:0: [sda] tag#7 Sense Key : Medium Error [current] "},
		"warn DiskMediaErrors sdb":                 {"sd 0:0:1:0: [sdb] tag#7 Sense Key : Hardware Error [current] ", "sd 0:0:1:0: [sdb] Add. Sense: Failure prediction threshold exceeded"},
		"warn ControllerFailed megaraid_sas":       {"megaraid_sas: Reset failed, killing adapter."},
		"warn StorageControllerReset megaraid_sas": {"megaraid_sas: resetting fusion adapter scsi0.", "megasas: FW in FAULT state!!"},
		"warn DiskOffline sda":                     {"ata1.00: disabled", "ata1.00: disable device"},
		"warn ControllerFailed " + hba: {
			"megaraid_sas 0000:02:00.0: Reset failed, killing adapter scsi0.",
			"smartpqi 0000:02:00.0: controller offline: reason code 0x4 (no controller heartbeat detected)",
			"hpsa 0000:02:00.0: Controller lockup detected: 0x00130000 after 30",
		},
		"warn ControllerFailed mpi3mr0":           {"mpi3mr0: controller is unrecoverable"},
		"warn ControllerFailed aacraid":           {"aacraid: Host adapter is dead (or got a PCI error) -1"},
		"warn ControllerDidNotStart 0000:5c:00.0": {"megaraid_sas 0000:5c:00.0: Failed to init firmware", "ahci: probe of 0000:5c:00.0 failed with error -5"},
		"warn ControllerDidNotStart mpt3sas1":     {"mpt3sas_cm1: failure at drivers/scsi/mpt3sas/mpt3sas_scsih.c:12348/_scsih_probe()!"},
		"warn StorageControllerReset mpt2sas0":    {"mpt2sas0: fault_state(0x2622)!", "mpt2sas_cm0: sending diag reset !!"},
		"warn StorageControllerReset " + hba:      {"megaraid_sas 0000:02:00.0: resetting fusion adapter scsi0.", "aacraid 0000:02:00.0: Issuing IOP reset"},
		"warn ControllerAlert " + hba:             {"megaraid_sas 0000:02:00.0: 4711 (618253241s/0x0001/CRIT) - VD 00/0 is now DEGRADED"},
		"ok": {
			"ata1.00: exception Emask 0x0 SAct 0x0 SErr 0x0 action 0x0",
			"ata3: exception Emask 0x10 SAct 0x0 SErr 0x4040000 action 0xe frozen",
			"ata1.01: disabled",
			"ata5.00: exception Emask 0x0 SAct 0x0 SErr 0x0 action 0x6 frozen",
			"ata3: SATA link down (SStatus 0 SControl 300)",
			"megaraid_sas 0000:02:00.0: FW now in Ready state",
			"megaraid_sas 0000:02:00.0: 9 (boot + 35s/0x0004/CRIT) - Enclosure PD 20(c None/p1) phy bad for slot 7",
			"mpt3sas_cm0: log_info(0x31110d00): originator(PL), code(0x11), sub_code(0x0d00)",
		},
	} {
		for _, record := range records {
			a := probetest.Start(t, Definition, "", host)
			a.Log(record)
			assert.Equal(t, want, verdict(a.Check()), record)

			a = probetest.Start(t, Definition, "", host)
			a.Log(probetest.Forgeries(record)...)
			assert.Equal(t, "ok", verdict(a.Check()), "forged: %s", record)
		}
	}
}

func TestResetsFailOnlyTheControllerThatTheNodeNeeds(t *testing.T) {
	for root, want := range map[string]probetest.Status{"8:17 sdb1 /": probetest.Fail, rootOnSDA: probetest.Warn} {
		a := probetest.Start(t, Definition, "", mounted(root).With(sd(0, ahci, "running"), sd(1, hba, "running")))
		for range 3 {
			a.Advance(10 * time.Minute)
			a.Log("mpt3sas_cm0: fault_state(0x2622)!", "mpt3sas_cm0: sending diag reset !!", "mpt3sas_cm0: diag reset: SUCCESS")
		}
		assert.Equal(t, want, a.Check().Status, root)
	}
}

func TestOnlyTheControllerThatARecordNamesIsBlamed(t *testing.T) {
	adapter := func(n int) files {
		host := fmt.Sprintf("pci0000:00/0000:0%d:00.0/host%[1]d", n)
		scsiHost := fmt.Sprintf("sys/devices/%s/scsi_host/host%d/", host, n)
		return block(fmt.Sprintf("%s/target%d:0:0/%[2]d:0:0:0/block/sd%c", host, n, 'a'+n), fmt.Sprint("8:", n*16), nil).With(
			files{scsiHost + "proc_name": "aacraid", scsiHost + "unique_id": fmt.Sprint(n)})
	}
	for _, tc := range []struct {
		host   files
		prefix string
		want   probetest.Status
	}{
		{adapter(0).With(adapter(1)), "AAC0", probetest.Fail},
		{adapter(0).With(adapter(1)), "AAC1", probetest.Warn},
		{adapter(0).With(adapter(1)), "aacraid", probetest.Warn},
		{adapter(0), "aacraid", probetest.Fail},
	} {
		a := probetest.Start(t, Definition, "", mounted("8:0 sda /").With(tc.host))
		a.Log(tc.prefix + ": Host adapter is dead (or got a PCI error) -1")
		assert.Equal(t, tc.want, a.Check().Status, tc.prefix)
	}
}

func TestADeadControllerOutlivesItsRecordUntilItIsStartedAgain(t *testing.T) {
	a := probetest.Start(t, Definition, "", mounted(rootOnSDA).With(threeDrives))
	a.Log("megaraid_sas 0000:02:00.0: Reset failed, killing adapter scsi0.")
	a.Check()
	a.Write(files{"dev/kmsg": ""})
	a.Restart()
	assert.Equal(t, "fail SystemStorageLost "+hba, verdict(a.Check()))
	a.Advance(time.Minute)
	a.Log("scsi host0: Avago SAS based MegaRAID driver")
	assert.Equal(t, "ok", verdict(a.Check()))
}

func TestDrivesThatGo(t *testing.T) {
	a := probetest.Start(t, Definition, "", mounted(rootOnSDA).With(threeDrives))
	a.Check()
	a.Remove("sys/class/block/sdb", "sys/class/block/sdb1")
	assert.Equal(t, "warn DiskMissing sdb", verdict(a.Check()))
	a.Reboot()
	assert.Equal(t, "warn DiskMissing naa.500sdb", verdict(a.Check()), "its name may now be another's")
	a.Write(sd(3, hba, "running"))
	assert.Equal(t, "ok", verdict(a.Check()), "a new drive took its place")

	a.Remove("sys/class/block/sdc", "sys/class/block/sdc1")
	assert.Equal(t, probetest.Warn, a.Check().Status)
	a.Ack()
	assert.Equal(t, "ok", verdict(a.Check()))

	a.Remove("sys/class/block/sda", "sys/class/block/sda1", "sys/dev/block/8:1")
	assert.Equal(t, "fail SystemStorageLost sda", verdict(a.Check()))
}

func TestHealth(t *testing.T) {
	says := func(health string) files {
		return files{"answers/disks/sdb/health.json": `{"value": {` + health + `}}`}
	}
	for _, tc := range []struct{ before, after, want string }{
		{``, `"failing": true`, "warn DiskPredictsFailure sdb"},
		{`"wearPercent": 99`, `"wearPercent": 100`, "warn DiskWornOut sdb"},
		{`"pending": 1`, `"pending": 8`, "warn DiskMediaErrors sdb"},
		{`"remapped": 200`, `"remapped": 201`, "ok"},
		{`"remapped": 200`, `"remapped": 264`, "warn DiskMediaErrors sdb"},
		{`"unreadable": 4`, `"unreadable": 5`, "warn DiskMediaErrors sdb"},
		{`"damaged": 9000`, `"damaged": 9040`, "warn DiskLinkErrors sdb"},
	} {
		a := probetest.Start(t, Definition, "", mounted(rootOnSDA).With(threeDrives, says(tc.before)))
		assert.Equal(t, "ok", verdict(a.Check()), tc.before)
		a.Write(says(tc.after))
		assert.Equal(t, "ok", verdict(a.Check()), "it is not asked again so soon")
		a.Advance(10 * time.Minute)
		assert.Equal(t, tc.want, verdict(a.Check()), tc.after)
	}
}

func TestIgnoredDevicesDoNotWarn(t *testing.T) {
	a := probetest.Start(t, Definition, "ignore: [md*]", mounted(rootOnArray).With(threeDrives, md("raid1", 2, "sda1=in_sync")))
	assert.Equal(t, "ok", verdict(a.Check()))
}

func TestAnArrayFailsTheNodeExactlyWhenItHasLostTooMuch(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	spare := map[string]int{"raid0": 0, "raid1": 3, "raid5": 1, "raid6": 2}
	for range 40 {
		level := []string{"raid0", "raid1", "raid5", "raid6"}[random.IntN(4)]
		host, lost := mounted(rootOnArray), 0
		var members []string
		for n := range 4 {
			drive, member := "running", "in_sync"
			if random.IntN(3) == 0 {
				drive, lost = "offline", lost+1
				if level != "raid0" && random.IntN(2) == 0 {
					member = "faulty"
				}
			}
			host, members = host.With(sd(n, hba, drive)), append(members, fmt.Sprintf("sd%c1=%s", 'a'+n, member))
		}
		got := probetest.Start(t, Definition, "", host.With(md(level, 4, members...))).Check()
		assert.Equal(t, lost > spare[level], got.Status == probetest.Fail, "%s %v, %d lost", level, members, lost)
		assert.Equal(t, lost == 0, got.Status == probetest.OK)
	}
}
