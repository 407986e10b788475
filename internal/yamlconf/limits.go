package yamlconf

// These bound the memory and the time that any file can cost.
const (
	// maxNodes counts keys, values and comments as they are written.
	maxNodes = 120_000
	// maxValues and maxTextBytes count what aliases expand to.
	maxValues     = 100_000
	maxTextBytes  = 4 << 20
	maxValueBytes = 64 << 10
	maxDepth      = 32
	// maxEntries is for the keys of one mapping, and for the items of one list of settings.
	maxEntries = 1000
)
