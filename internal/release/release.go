// Package release says which Gradus this is. Runs are mixed only within one release, since another
// may give other numbers.
package release

import (
	"runtime/debug"
	"sync"
)

const module = "github.com/gradus-go/gradus"

// Version returns the version of the module, whether that is the main one or a dependency. For a
// build in a checkout the go command derives it from the commit. Failing that it is "(devel)".
func Version() string { return version() }

var version = sync.OnceValue(func() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, m := range append(info.Deps, &info.Main) {
			if m.Path == module && m.Replace == nil && m.Version != "" {
				return m.Version
			}
		}
	}
	return "(devel)"
})
