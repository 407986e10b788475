package kernel

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/host"
	"nodefit.io/nodefit/probes/probetest"
)

// simpleHost has its root on vda, whose short name leaves a forger the most room.
var simpleHost = probetest.Files{"proc/1/mountinfo": "25 1 254:0 / / rw - ext4 /dev/vda rw\n"}

// faults are records by the finding that each must raise.
var faults = map[string][]string{
	"HardLockup cpu12": {
		"Watchdog detected hard LOCKUP on cpu 12",
		"watchdog: Watchdog detected hard LOCKUP on cpu 12",
		"watchdog: CPU4: Watchdog detected hard LOCKUP on cpu 12",
		"watchdog: CPU 12 self-detected hard LOCKUP @ _raw_spin_lock+0x50/0xe0",
		"watchdog: CPU 0 detected hard LOCKUP on other CPUs 12",
	},
	"SoftLockup cpus": {
		"BUG: soft lockup - CPU#1 stuck for 67s! [java:4242]",
		"watchdog: BUG: soft lockup - CPU#101 stuck for 23s! [runc:[2:INIT]:77]",
	},
	"RCUStall cpus": {
		"rcu: INFO: rcu_preempt self-detected stall on CPU",
		"INFO: rcu_sched detected stalls on CPUs/tasks: { 5} (detected by 1, t=60002 jiffies)",
	},
	"TaskHung tasks": {
		"INFO: task jbd2/vda-8:311 blocked for more than 122 seconds.",
		"INFO: task a b\nc:d:311 blocked for more than 245 seconds.",
		"INFO: task kworker/u256:12:90 blocked in I/O wait for more than 120 seconds.",
	},
	"NodeOutOfMemory memory": {
		"Out of memory: Kill process 811 (postgres) score 903 or sacrifice child",
		"Out of memory: Killed process 811 ((sd-pam)) total-vm:9000kB, anon-rss:8000kB",
		"Out of memory (oom_kill_allocating_task): Killed process 811 (postgres) total-vm:9000kB",
	},
	"NetdevStuck network": {"unregister_netdevice: waiting for veth7c1a to become free. Usage count = 2"},
	"TransmitTimeout ens1f0": {
		"NETDEV WATCHDOG: ens1f0 (i40e): transmit queue 11 timed out",
		"ice 0000:17:00.0 ens1f0: NETDEV WATCHDOG: CPU: 40: transmit queue 3 timed out 5120 ms",
		"e1000e 0000:00:1f.6 ens1f0: Detected Hardware Unit Hang:\n  TDH <4>\n  TDT <9>",
		"mlx5_core 0000:17:00.0 ens1f0: TX timeout detected",
		"i40e 0000:17:00.0 ens1f0: tx_timeout recovery level 1, txqueue 11",
		"i40e 0000:17:00.0: ens1f0: tx_timeout recovery level 1",
		"ixgbe 0000:17:00.0 ens1f0: tx hang 3 detected on queue 7, resetting adapter",
		"idpf 0000:17:00.0 ens1f0: Detected Tx timeout: Count 1, Queue 4",
		"tg3 0000:17:00.0 ens1f0: transmit timed out, resetting",
		"ena 0000:17:00.0 ens1f0: Transmit time out",
		"gve 0000:17:00.0 ens1f0: Timeout on tx queue, 3",
		"vmxnet3 0000:17:00.0 ens1f0: tx hang",
		"r8152 4-1:1.0 ens1f0: Tx timeout",
		"mlx4_en: ens1f0: TX timeout on queue: 5, QP: 0x8a, CQ: 0x9c, Cons: 0x1, Prod: 0x4",
		"virtio_net virtio1 ens1f0: TX timeout on queue: 0, sq: output.0, vq: 0x1, name: output.0, 5040000 usecs ago",
	},
	"TransmitTimeout 0000:05:00.0": {"igc 0000:05:00.0: Detected Tx Unit Hang"},
	"KernelOops kernel": {
		"BUG: kernel NULL pointer dereference, address: 0000000000000018",
		"BUG: unable to handle page fault for address: ffffb1c2c0a00000",
		"Unable to handle kernel paging request at virtual address ffff800012340000",
		"kernel BUG at mm/slub.c:408!",
		"Oops: 0002 [#1] PREEMPT SMP NOPTI",
		"Oops: 0002 [#1]",
		"Oops: general protection fault, probably for non-canonical address 0xdead000000000122: 0000 [#2] SMP",
		"general protection fault: 0000 [#1] SMP PTI",
		"divide error: 0000 [#1] SMP ",
		"Internal error: Oops - BUG: 00000000f2000800 [#1] SMP",
	},
	"FilesystemFailed vda": {
		"Aborting journal on device vda-8.",
		"EXT4-fs (vda): Remounting filesystem read-only",
		"EXT4-fs (vda): shut down requested (2)",
		"EXT4-fs error (device vda): ext4_journal_check_start:84: comm kubelet: Detected aborted journal",
		"EXT4-fs error (device vda) in ext4_reserve_inode_write:5801: Journal has aborted",
		"XFS (vda): Log I/O Error Detected. Shutting down filesystem",
		"XFS (vda): Corruption of in-memory data (0x8) detected at xfs_trans_cancel+0x130/0x150 (fs/xfs/xfs_trans.c:1097).  Shutting down filesystem.",
		"XFS (vda): Filesystem has been shut down due to log error (0x2).",
		"XFS (vda): User initiated shutdown received.",
		"BTRFS info (device vda state EA): forced readonly",
		"BTRFS: error (device vda: state A) in btrfs_run_delayed_refs:2150: errno=-28 No space left",
	},
	"FilesystemError vda": {
		"EXT4-fs error (device vda): ext4_lookup:1855: inode #12: comm ls: deleted inode referenced: 90",
		"EXT4-fs error (device vda): ext4_readdir:258: inode #12: comm ls: path /x: Detected aborted journal",
		"EXT4-fs (vda): previous I/O error to superblock detected",
		"EXT4-fs warning (device vda): ext4_end_bio:343: I/O error 10 writing to inode 77 starting block 4096)",
		"XFS (vda): Metadata CRC error detected at xfs_agi_read_verify+0xd0/0x110 [xfs], xfs_agi block 0x2",
		`XFS (vda): metadata I/O error in "xfs_imap_to_bp+0x5c/0x70" at daddr 0x80 len 32 error 5`,
		"BTRFS warning (device vda): csum failed root 5 ino 300 off 0 csum 0x1 expected csum 0x2 mirror 1",
		"BTRFS error (device vda): bdev /dev/vda errs: wr 0, rd 3, flush 0, corrupt 0, gen 0",
	},
	"DiskIOError vda": {
		"I/O error, dev vda, sector 2048 op 0x1:(WRITE) flags 0x800 phys_seg 1 prio class 2",
		"Buffer I/O error on device vda, logical block 90",
	},
	"DiskIOError sdq": {
		"blk_update_request: critical medium error, dev sdq, sector 99 op 0x0:(READ) flags 0x0",
		"end_request: I/O error, dev sdq, sector 99",
	},
}

var harmless = []string{
	"cni0: port 7(veth1b2c) entered forwarding state",
	"audit: type=1400 audit(1700000000.123:88): apparmor=\"DENIED\" operation=\"open\" profile=\"cri-containerd.apparmor.d\" comm=\"app\"",
	"IN=eth0 OUT= SRC=192.0.2.1 DST=192.0.2.2 LEN=60 TOS=0x00 PREC=0x00 TTL=63 ID=1 DF PROTO=TCP SPT=40000 DPT=443 SYN URGP=0",
	"Memory cgroup out of memory: Killed process 900 (node) total-vm:9000kB, anon-rss:8000kB",
	"traps: app[88] general protection fault ip:7f00 sp:7ffc error:0 in libc.so.6[7f00+1000]",
	"NMI watchdog: Perf NMI watchdog permanently disabled",
	"rcu: INFO: rcu_preempt detected expedited stalls on CPUs/tasks: { 3-.... } 21 jiffies s: 9 root: 0x8/.",
	"INFO: NMI handler (perf_event_nmi_handler) took too long to run: 1.210 msecs",
	"WARNING: CPU: 2 PID: 1 at drivers/x.c:1 probe+0x10/0x20",
	"EXT4-fs (vda): mounted filesystem with ordered data mode. Quota mode: none.",
	"EXT4-fs (vda): re-mounted 0a1b ro. Quota mode: none.",
	"EXT4-fs (vda): error count since last fsck: 4",
	"EXT4-fs warning (device vda): ext4_dx_add_entry:2500: Directory (ino: 12) index full, reach max htree level :2",
	"EXT4-fs (vda1): Remounting filesystem read-only",
	"XFS (vda): Unmounting Filesystem",
	"BTRFS error (device vda): unrecognized mount option 'forced readonly'",
	"critical target error, dev vda, sector 8 op 0x9:(WRITE_ZEROES) flags 0x800 phys_seg 0 prio class 2",
	"operation not supported error, dev vda, sector 8 op 0x3:(DISCARD) flags 0x800 phys_seg 1 prio class 2",
	"I/O error, dev fd0, sector 0 op 0x0:(READ) flags 0x0 phys_seg 1 prio class 2",
	"I/O error, dev sr0, sector 0 op 0x0:(READ) flags 0x0 phys_seg 1 prio class 2",
	"I/O error, dev rbd3, sector 0 op 0x0:(READ) flags 0x0 phys_seg 1 prio class 2",
}

func newReader(t testing.TB) probes.LogReader {
	return New(probetest.New(t, simpleHost).Env(), Config{}).(probes.LogReader)
}

func read(r probes.LogReader, text string) (found []string) {
	for _, f := range r.ReadLog(host.Record{Text: text}) {
		found = append(found, f.Reason.Name+" "+f.Subject)
	}
	return found
}

func TestFaultsAreFound(t *testing.T) {
	r := newReader(t)
	for want, records := range faults {
		for _, text := range records {
			assert.Equal(t, []string{want}, read(r, text), text)
		}
	}
}

func TestHarmlessRecordsRaiseNothing(t *testing.T) {
	r := newReader(t)
	for _, text := range harmless {
		assert.Empty(t, read(r, text), text)
	}
}

func TestAWorkloadCannotForgeAFault(t *testing.T) {
	r := newReader(t)
	for _, records := range faults {
		for _, text := range records {
			for _, forged := range probetest.Forgeries(text) {
				require.Empty(t, read(r, forged), forged)
			}
		}
	}
}

func TestAFreshMountCountsAfterTheFailureHasLeftTheLog(t *testing.T) {
	const fresh = "EXT4-fs (vda): mounted filesystem with ordered data mode. Quota mode: none."
	n := probetest.New(t, simpleHost)
	n.Log(fresh, "EXT4-fs (vda): Remounting filesystem read-only")
	n.Advance(time.Second)
	require.Equal(t, probetest.Fail, n.Check(New(n.Env(), Config{})).Status)
	n.Log(fresh)
	assert.Equal(t, probetest.OK, n.Check(New(n.Env(), Config{})).Status)
}

func TestAnOOMKillWithinAMemoryPolicyIsTheWorkloads(t *testing.T) {
	const kill = "Out of memory: Killed process 7 (app) total-vm:9000kB"
	r := newReader(t)
	for _, constraint := range []string{"CPUSET", "MEMORY_POLICY"} {
		assert.Empty(t, read(r, "oom-kill:constraint=CONSTRAINT_"+constraint+",nodemask=1,cpuset=/,mems_allowed=1,global_oom"))
		assert.Empty(t, read(r, kill))
		assert.NotEmpty(t, read(r, kill), "the summary speaks for one kill")
	}
}

func TestMessagesNameTheTaskAndNothingThatMoves(t *testing.T) {
	r := newReader(t)
	for text, want := range map[string]string{
		"INFO: task a\n\x1b[2J:311 blocked for more than 122 seconds.":       `task "a\n\x1b[2J" was blocked in the kernel for too long`,
		"watchdog: BUG: soft lockup - CPU#3 stuck for 23s! [kworker/3:1:77]": `a CPU was stuck in the kernel, running "kworker/3:1"`,
		"Out of memory: Killed process 811 (java) total-vm:9000kB":           `the node ran out of memory, and the kernel killed "java"`,
	} {
		findings := r.ReadLog(host.Record{Text: text})
		require.Len(t, findings, 1)
		assert.Equal(t, want, findings[0].Message)
	}
}

func FuzzReadLog(f *testing.F) {
	for _, records := range faults {
		f.Add(records[0])
	}
	for _, text := range harmless {
		f.Add(text)
	}
	r := newReader(f)
	f.Fuzz(func(t *testing.T, text string) {
		for _, finding := range r.ReadLog(host.Record{Text: text}) {
			require.Contains(t, Reasons, finding.Reason)
			require.NotEmpty(t, finding.Subject)
		}
		segfault := text[:min(len(text), 15)] + "[7]: segfault at 0 ip 0 sp 0 error 4 in " + text[min(len(text), 15):] + "[0+1000]"
		require.Empty(t, read(r, segfault))
	})
}

func BenchmarkReadLog(b *testing.B) {
	r, ordinary := newReader(b), harmless[:3]
	b.ReportAllocs()
	for i := 0; b.Loop(); i++ {
		r.ReadLog(host.Record{Text: ordinary[i%len(ordinary)]})
	}
}
