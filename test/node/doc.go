// Package node tests the image and the chart under a real kubelet and containerd.
// The tests need root and the build tag "node": run "make test-node".
// With the flag -practice, the same lab is the tutorial's cluster: "make practice".
package node
