package deploy

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	"sigs.k8s.io/yaml"

	"nodefit.io/nodefit/test/need"
)

const (
	releaseVersion    = "v1.9.9-rc.1"
	releaseRepository = "https://git.example.com/team/nodefit"
	releaseImage      = "registry.example.com/team/nodefit:1.9.9-rc.1"
)

// makeRelease runs a target for this machine's architecture alone. Later settings replace earlier ones.
func makeRelease(t *testing.T, target, dist string, settings ...string) error {
	t.Helper()
	args := []string{
		"-C", "../..", target, "DIST=" + dist, "VERSION=" + releaseVersion, "REPOSITORY=" + releaseRepository + ".git",
		"IMAGE_REPOSITORY=registry.example.com/team/nodefit", "ARCHES=" + runtime.GOARCH, "PLUGIN_PLATFORMS=linux/" + runtime.GOARCH,
		"GOFLAGS=-buildvcs=false", // without -trimpath, which would compile every package again
	}
	_, err := output(exec.CommandContext(t.Context(), need.Program(t, "make", "make"), append(args, settings...)...), "")
	return err
}

// standInBase makes a base image that holds one empty file, and returns its name for buildah.
func standInBase(t *testing.T, file string) string {
	t.Helper()
	files := t.TempDir()
	// buildah names the image after its folder, which must be in lower case.
	layout, err := os.MkdirTemp("", "nodefit-base-") //nolint:usetesting // see above
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, os.RemoveAll(layout)) })
	require.NoError(t, os.WriteFile(filepath.Join(files, file), nil, 0o644))
	container := strings.TrimSpace(run(t, "buildah", "from", "scratch"))
	run(t, "buildah", "add", container, files, "/")
	run(t, "buildah", "commit", "--rm", container, "oci:"+layout)
	return "oci:" + layout
}

func unpack(t *testing.T, archive ...string) (dir string) {
	t.Helper()
	dir = t.TempDir()
	run(t, "tar", "-C", dir, "-xf", filepath.Join(archive...))
	return dir
}

func sha256Of(t *testing.T, path ...string) string {
	t.Helper()
	return fmt.Sprintf("%x", sha256.Sum256([]byte(read(t, path...))))
}

func TestARelease(t *testing.T) {
	need.Root(t)
	needHelm(t)
	need.Program(t, "gcc", "gcc")
	need.Program(t, "buildah", "buildah")
	need.Program(t, "syft", "syft of conda-forge")
	dist, storage := t.TempDir(), t.TempDir()
	conf := fmt.Sprintf("[storage]\ndriver = \"vfs\"\ngraphroot = %q\nrunroot = %q\n", storage+"/graph", storage+"/run")
	require.NoError(t, os.WriteFile(storage+"/storage.conf", []byte(conf), 0o644))
	t.Setenv("CONTAINERS_STORAGE_CONF", storage+"/storage.conf")
	require.NoError(t, makeRelease(t, "release", dist, "BASE_IMAGE="+standInBase(t, "minimal"), "SHELL_IMAGE="+standInBase(t, "shell")))

	name := "nodefit_" + releaseVersion + "_linux_" + runtime.GOARCH
	programs := filepath.Join(unpack(t, dist, name+".tar.gz"), name)

	t.Run("has a checksum for every file", func(t *testing.T) {
		files, err := os.ReadDir(dist)
		require.NoError(t, err)
		var want []string
		for _, file := range files {
			if file.Name() != "SHA256SUMS" {
				want = append(want, sha256Of(t, dist, file.Name())+"  "+file.Name())
			}
		}
		assert.ElementsMatch(t, want, strings.Split(strings.TrimSpace(read(t, dist, "SHA256SUMS")), "\n"))
	})
	t.Run("has both images, with the archive's programs", func(t *testing.T) {
		for suffix, base := range map[string]string{"": "minimal", "-shell": "shell"} {
			root := unpackImage(t, filepath.Join(dist, "nodefit_"+releaseVersion+"_image"+suffix+".oci.tar"), releaseImage+suffix)
			assert.FileExists(t, filepath.Join(root, base))
			for _, program := range []string{"nodefit", "nodefit-nvml", "nodefit-cuda", "nodefit-controller"} {
				assert.Equal(t, sha256Of(t, programs, program), sha256Of(t, root, "usr/local/bin", program), program)
			}
			assert.Contains(t, run(t, root+"/usr/local/bin/nodefit", "version"), "nodefit "+releaseVersion+" ")
		}
	})
	t.Run("has a chart that names its image and runbooks", func(t *testing.T) { testChartPackage(t, dist) })
	t.Run("has a plugin for krew", func(t *testing.T) { testKrewManifest(t, dist) })
	t.Run("has an SBOM with every module", func(t *testing.T) { testSBOM(t, dist, programs) })
	t.Run("is pushed only as it was made", func(t *testing.T) {
		// A stand-in for skopeo, which writes down its arguments.
		bin := t.TempDir()
		require.NoError(t, os.WriteFile(bin+"/skopeo", []byte("#!/bin/sh\necho \"$*\" >>\"$0.log\"\n"), 0o755))
		t.Setenv("PATH", bin+":"+os.Getenv("PATH"))
		require.NoError(t, makeRelease(t, "push-release", dist))
		pushed := read(t, bin, "skopeo.log")
		assert.Contains(t, pushed, "_image.oci.tar docker://"+releaseImage+"\n")
		assert.Contains(t, pushed, "_image-shell.oci.tar docker://"+releaseImage+"-shell\n")

		require.ErrorContains(t, makeRelease(t, "push-release", dist, "IMAGE_REPOSITORY=registry.example.com/other"), "made for another IMAGE_REPOSITORY")
		require.ErrorContains(t, makeRelease(t, "push-release", dist, "VERSION=v1.0.0"), "run 'make release' first")
		require.NoError(t, os.Truncate(filepath.Join(dist, "nodefit_"+releaseVersion+"_image-shell.oci.tar"), 1<<20))
		require.ErrorContains(t, makeRelease(t, "push-release", dist), "does not match")
		assert.Equal(t, pushed, read(t, bin, "skopeo.log"))
	})
}

// unpackImage returns the files of the one image in an OCI archive's index.
func unpackImage(t *testing.T, archive, name string) (root string) {
	t.Helper()
	type descriptor struct {
		Digest      string
		Annotations map[string]string
		Platform    struct{ OS, Architecture string }
	}
	layout, root := unpack(t, archive), t.TempDir()
	blob := func(d descriptor) string {
		return filepath.Join(layout, "blobs", strings.Replace(d.Digest, ":", "/", 1))
	}
	parse := func(path string) (document struct{ Manifests, Layers []descriptor }) {
		require.NoError(t, json.Unmarshal([]byte(read(t, path)), &document))
		return document
	}

	top := parse(layout + "/index.json").Manifests
	require.Len(t, top, 1)
	assert.Equal(t, name, top[0].Annotations["org.opencontainers.image.ref.name"])
	images := parse(blob(top[0])).Manifests
	require.Len(t, images, 1)
	assert.Equal(t, "linux/"+runtime.GOARCH, images[0].Platform.OS+"/"+images[0].Platform.Architecture)
	for _, layer := range parse(blob(images[0])).Layers {
		run(t, "tar", "-C", root, "-xf", blob(layer))
	}
	return root
}

func testChartPackage(t *testing.T, dist string) {
	pkg := filepath.Join(dist, "nodefit-1.9.9-rc.1.tgz")
	run(t, "helm", "lint", pkg, "--kube-version=1.37.0")
	manifests := run(t, "helm", "template", "nodefit", pkg, "--namespace", namespace, "--kube-version=1.37.0",
		"--api-versions=monitoring.coreos.com/v1", "--set=metrics.prometheusRule.enabled=true")
	assert.Equal(t, releaseImage, find[appsv1.DaemonSet](t, manifests, "DaemonSet").Spec.Template.Spec.Containers[0].Image)
	assert.Regexp(t, `runbook_url: "?`+releaseRepository+"/blob/"+releaseVersion+`/docs/runbooks[./]`, manifests)
	assert.Contains(t, read(t, unpack(t, pkg), "nodefit/files/jobs/reboot.yaml"), "image: "+releaseImage+"-shell\n")
}

func testKrewManifest(t *testing.T, dist string) {
	var manifest struct {
		Spec struct {
			Version   string
			Platforms []struct {
				Selector         struct{ MatchLabels map[string]string }
				URI, SHA256, Bin string
			}
		}
	}
	require.NoError(t, yaml.Unmarshal([]byte(read(t, dist, "krew.yaml")), &manifest))
	assert.Equal(t, releaseVersion, manifest.Spec.Version)
	require.Len(t, manifest.Spec.Platforms, 1)
	platform := manifest.Spec.Platforms[0]
	assert.Equal(t, map[string]string{"os": "linux", "arch": runtime.GOARCH}, platform.Selector.MatchLabels)
	archive, found := strings.CutPrefix(platform.URI, releaseRepository+"/releases/download/"+releaseVersion+"/")
	require.True(t, found, platform.URI)
	assert.Equal(t, sha256Of(t, dist, archive), platform.SHA256)

	plugin := filepath.Join(unpack(t, dist, archive), platform.Bin)
	assert.Contains(t, run(t, plugin, "--version"), releaseVersion)
	flags := run(t, "go", "version", "-m", plugin)
	assert.Contains(t, flags, "/internal/version.image="+releaseImage+" ")
	assert.Contains(t, flags, "/internal/version.docs="+releaseRepository+"/blob/"+releaseVersion+`/docs"`)
}

func testSBOM(t *testing.T, dist, programs string) {
	var sbom struct {
		Packages []struct{ Name, VersionInfo string }
	}
	require.NoError(t, json.Unmarshal([]byte(read(t, dist, "nodefit_"+releaseVersion+".spdx.json")), &sbom))
	var listed, linked []string
	for _, pkg := range sbom.Packages {
		listed = append(listed, pkg.Name+" "+pkg.VersionInfo)
	}
	for line := range strings.Lines(run(t, "go", "version", "-m", programs)) {
		if fields := strings.Fields(line); fields[0] == "dep" {
			linked = append(linked, fields[1]+" "+fields[2])
		}
	}
	require.NotEmpty(t, linked)
	assert.Subset(t, listed, linked)
}

func TestAReleaseStopsAtOnceOnABadSetting(t *testing.T) {
	// Only what the checks themselves use, so that no build can start.
	bin := t.TempDir()
	for _, program := range []string{"grep", "tr", "sed", "git"} {
		require.NoError(t, os.Symlink(need.Program(t, program, program), filepath.Join(bin, program)))
	}
	for setting, complaint := range map[string]string{
		"VERSION=":                     "VERSION must be like v0.2.0 or v0.2.0-rc.1, not ''",
		"VERSION=0.2.0":                "VERSION must be like",
		"VERSION=v0.2":                 "VERSION must be like",
		"VERSION=v0.02.0":              "VERSION must be like",
		"VERSION=v0.2.0-rc.01":         "VERSION must be like",
		"VERSION=v0.2.0+build":         "VERSION must be like",
		"VERSION=v0.2.0\nv0.3.0":       "not 'v0.2.0?v0.3.0'",
		"VERSION=v2.0.0":               "VERSION must be below v2",
		"REPOSITORY=":                  "REPOSITORY must be a web address",
		"REPOSITORY=git@example.com:a": "REPOSITORY must be a web address",
		"DOCS_URL=https://a.test/b c":  "DOCS_URL must be a web address",
		"DOWNLOAD_URL=files":           "DOWNLOAD_URL must be a web address",
		"IMAGE_REPOSITORY=":            "IMAGE_REPOSITORY must be",
		"IMAGE_REPOSITORY=a.test/b:1":  "with no tag",
		"IMAGE_REPOSITORY=a.test/Team": "in lower case",
		"ARCHES=riscv64":               "ARCHES must be amd64, arm64 or both",
		"PLUGIN_PLATFORMS=darwin":      "PLUGIN_PLATFORMS must be a list",
		"VERSION=v0.2.0":               "not on PATH: go tar gzip sha256sum buildah helm syft",
	} {
		dist := filepath.Join(t.TempDir(), "dist")
		require.ErrorContains(t, makeRelease(t, "release", dist, "PATH="+bin, setting), complaint)
		assert.NoDirExists(t, dist)
	}
}

func TestTheReleaseWorkflowPassesActionlint(t *testing.T) {
	workflow := read(t, "../../.github/workflows/release.yml")
	_, err := output(exec.CommandContext(t.Context(), need.Program(t, "actionlint", "actionlint of conda-forge"), "-"), workflow)
	require.NoError(t, err)
}
