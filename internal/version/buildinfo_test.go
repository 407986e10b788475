package version

import (
	"runtime/debug"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAnUnstampedBuildTakesItsVersionFromItsModules(t *testing.T) {
	replaced := func(path, version string) *debug.Module {
		return &debug.Module{Path: modulePath, Version: "v0.0.0", Replace: &debug.Module{Path: path, Version: version}}
	}
	var (
		fromGit    = replaced("git.example.com/team/nodefit.git", "v0.2.0")
		fromFolder = replaced("../..", "(devel)")
		library    = &debug.Module{Path: "example.com/library", Version: "v1.5.0"}
		untagged   = debug.Module{Path: "example.com/raid", Version: "(devel)"}
	)
	for name, tt := range map[string]struct {
		info debug.BuildInfo
		want string
	}{
		"a clone at a tag":               {debug.BuildInfo{Main: debug.Module{Path: modulePath, Version: "v0.2.0"}}, "v0.2.0"},
		"installed through a replace":    {debug.BuildInfo{Main: *fromGit}, "v0.2.0"},
		"more probes, nodefit from git":  {debug.BuildInfo{Main: untagged, Deps: []*debug.Module{library, fromGit}}, "v0.2.0"},
		"more probes, nodefit in a copy": {debug.BuildInfo{Main: untagged, Deps: []*debug.Module{library, fromFolder}}, "devel"},
		"more probes, with their own tag": {
			debug.BuildInfo{Main: debug.Module{Path: "example.com/raid", Version: "v1.0.0"}, Deps: []*debug.Module{fromGit}}, "v1.0.0",
		},
		"no modules": {debug.BuildInfo{}, "devel"},
	} {
		assert.Equal(t, tt.want, fromBuildInfo(&tt.info), name)
	}
}
