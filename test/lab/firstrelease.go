package lab

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// FirstReleaseCommit is the commit that the first release was made from.
const FirstReleaseCommit = "2b437daaf03ee8ca8bdb7813cd5f6557f6e7a551"

// FirstReleaseVersion is what the first release's programs call themselves in
// the lab, so that a test can tell who wrote an annotation.
const FirstReleaseVersion = "first-release"

// ErrNoHistory says that the first release cannot be taken from git, as in a
// shallow clone or an unpacked archive.
var ErrNoHistory = errors.New("git, and a clone whose history holds commit " + FirstReleaseCommit)

// A Release is an earlier nodefit, in the user's cache folder. Do not change its files.
type Release struct {
	Source string // the top folder of its code
	Agent  string // the path of nodefit, for AgentOptions.Binary
	Plugin string // the path of kubectl-nodefit
}

// BuildFirstRelease takes the first release from git and builds it, unless that
// has been done before.
func BuildFirstRelease(ctx context.Context) (Release, error) {
	folder := "release-" + FirstReleaseCommit[:12]
	source, err := Cached(ctx, filepath.Join(folder, "source"), func(dir string) error {
		return exportCommit(ctx, FirstReleaseCommit, dir)
	})
	if err != nil {
		return Release{}, err
	}
	bin, err := Cached(ctx, filepath.Join(folder, "bin"), func(dir string) error {
		// With the same tags as Build, and no -trimpath, both use the same compiled libraries.
		cmd := goBuild(ctx, source, "-v", "-buildvcs=false", "-tags", BuildTags,
			"-ldflags", "-s -w -X nodefit.io/nodefit/internal/version.stamped="+FirstReleaseVersion,
			"-o", dir+"/", "./cmd/nodefit", "./cmd/kubectl-nodefit")
		return runWithProgress(cmd, "the first release")
	})
	if err != nil {
		return Release{}, err
	}
	return Release{Source: source, Agent: filepath.Join(bin, "nodefit"), Plugin: filepath.Join(bin, "kubectl-nodefit")}, nil
}

// exportCommit writes the files of one of this checkout's commits to a new folder.
func exportCommit(ctx context.Context, commit, dir string) error {
	root, err := Root()
	if err != nil {
		return err
	}
	if out, err := exec.CommandContext(ctx, "git", "-C", root, "cat-file", "-e", commit).CombinedOutput(); err != nil {
		return fmt.Errorf("%w (git cat-file: %w %s)", ErrNoHistory, err, out)
	}
	if err := os.Mkdir(dir, 0o755); err != nil {
		return err
	}
	archive := dir + ".tar"
	defer os.Remove(archive)
	for _, cmd := range []*exec.Cmd{
		exec.CommandContext(ctx, "git", "-C", root, "archive", "--output", archive, commit),
		exec.CommandContext(ctx, "tar", "-xf", archive, "-C", dir),
	} {
		if out, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("%s: %w\n%s", cmd, err, out)
		}
	}
	return nil
}
