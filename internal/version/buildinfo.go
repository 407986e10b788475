package version

import "runtime/debug"

const modulePath = "nodefit.io/nodefit"

// fromBuildInfo returns the version of the program's own module. A program with
// more probes may have none, and then has that of the nodefit it was built with.
func fromBuildInfo(info *debug.BuildInfo) string {
	if version := versionOf(&info.Main); version != "" {
		return version
	}
	for _, dependency := range info.Deps {
		if version := versionOf(dependency); dependency.Path == modulePath && version != "" {
			return version
		}
	}
	return "devel"
}

// versionOf follows a replace directive, which is how a module names nodefit's
// git repository. The version on its require line is then only a placeholder.
func versionOf(module *debug.Module) string {
	if module.Replace != nil {
		module = module.Replace
	}
	if module.Version == "(devel)" {
		return ""
	}
	return module.Version
}
