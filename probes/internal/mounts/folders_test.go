package mounts

import (
	"io/fs"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodefit.io/nodefit/probes/probetest"
)

// table returns a mount table. Each entry is "source point".
func table(entries ...string) probetest.Files {
	var text string
	for _, entry := range entries {
		source, point, _ := strings.Cut(entry, " ")
		text += "25 1 8:0 / " + point + " rw - ext4 " + source + " rw\n"
	}
	return probetest.Files{tablePath: text}
}

func TestLocateFindsTheMountThatHoldsEachFolder(t *testing.T) {
	for name, tc := range map[string]struct {
		files       probetest.Files
		kubeletRoot string
		paths       []string
		// want gives the source of each folder that exists.
		want map[string]string
	}{
		"the deepest mount, whatever the order": {
			files: table("a /", "b /var/lib", "c /var").With(probetest.Files{"var/lib/kubelet/": ""}),
			want:  map[string]string{"/": "a", "/var/lib/kubelet": "b"},
		},
		"the later of two at one point": {
			files: table("a /", "b /var/lib/containerd", "c /var/lib/containerd").With(probetest.Files{"var/lib/containerd/": ""}),
			want:  map[string]string{"/": "a", "/var/lib/containerd": "c"},
		},
		"not one whose name only starts the same": {
			files: table("a /", "b /var/lib/kube").With(probetest.Files{"var/lib/kubelet/": ""}),
			want:  map[string]string{"/": "a", "/var/lib/kubelet": "a"},
		},
		"through a symlink": {
			files: table("a /", "b /mnt").With(probetest.Files{"var/lib/kubelet": "-> /mnt/kubelet", "mnt/kubelet/": ""}),
			want:  map[string]string{"/": "a", "/var/lib/kubelet": "b"},
		},
		"folders from the config": {
			files:       table("a /", "b /data", "c /scratch").With(probetest.Files{"data/kubelet/": "", "scratch/": "", "var/lib/kubelet/": ""}),
			kubeletRoot: "/data/kubelet",
			paths:       []string{"/scratch/", "/missing"},
			want:        map[string]string{"/": "a", "/data/kubelet": "b", "/scratch": "c"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			l := Locator{Host: probetest.New(t, tc.files).Env().Host, KubeletRoot: tc.kubeletRoot, Paths: tc.paths}
			folders, err := l.Locate(t.Context(), nil)
			require.NoError(t, err)
			got := map[string]string{}
			for _, f := range folders {
				if f.Exists {
					got[f.Name] = f.Mount.Source
				}
			}
			assert.Equal(t, tc.want, got)
		})
	}
}

func TestLocateTellsWhichMountsAreForPods(t *testing.T) {
	files := table("root /", "kubelet /mnt/k", "volume /mnt/k/pods/u/volumes/v", "staged /mnt/k/plugins/csi/v", "other /mnt/k/plugins_registry").
		With(probetest.Files{"var/lib/kubelet": "-> /mnt/k", "mnt/k/": ""})
	l := Locator{Host: probetest.New(t, files).Env().Host}
	got := map[string]bool{}
	_, err := l.Locate(t.Context(), func(m Mount, forPod bool) { got[m.Source] = forPod })
	require.NoError(t, err)
	assert.Equal(t, map[string]bool{"root": false, "kubelet": false, "volume": true, "staged": true, "other": false}, got)
}

func TestLocateFailsWithoutAMountTable(t *testing.T) {
	l := Locator{Host: probetest.New(t, nil).Env().Host}
	_, err := l.Locate(t.Context(), nil)
	assert.ErrorIs(t, err, fs.ErrNotExist)
}

func TestAHungLookupDelaysItsCallerOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var l Locator
		answer := make(chan struct{})
		lookup := func() []Folder { <-answer; return []Folder{{Name: "/"}} }
		began := time.Now()
		for range 100 {
			_, err := l.lookUpWithinLimit(t.Context(), lookup)
			require.ErrorIs(t, err, ErrLookupHangs)
		}
		assert.Equal(t, lookupLimit, time.Since(began))

		close(answer)
		synctest.Wait()
		folders, err := l.lookUpWithinLimit(t.Context(), lookup)
		require.NoError(t, err)
		assert.Len(t, folders, 1)
	})
}
