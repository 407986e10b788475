// Package retire runs "retire", which takes one node out of the cluster for good.
//
//	preflight ─▶ own, cordon ─▶ drain ─▶ volumes detach ─▶ command ─▶ delete the Node ─▶ free its slots
//	                          └──────── draining ────────┘└ running ┘└─────────── deleting ───────────┘ retired
//
// The second line has the stages that the saved file goes through. The terms:
//
//   - The record is that of any maintenance. It says which run owns the node: see internal/maintenance.
//   - The progress is a second annotation, with what only a retirement has to remember.
//   - The archive is the saved file. Once the Node is gone, it alone says which slots were the node's.
//   - Local data is what lives on the machine's own disks, and is lost with it.
//
// Every step but the operator's command can be repeated, so a resumed run starts
// at the beginning. It skips ahead only if that command has succeeded, or the Node has been deleted.
package retire
