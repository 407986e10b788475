package version

// docs is set by the linker in a release.
var docs = "docs"

// Docs is where the manual is, with no trailing slash: the URL of its folder
// in a release, and otherwise that folder's path in the source.
func Docs() string { return docs }
