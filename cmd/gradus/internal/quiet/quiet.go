// Package quiet discards what other packages log while they are initialised. Under "ulimit -v",
// Starlark warns that it could not reserve 4 GiB of addresses, which only slows its integers.
//
// Packages whose imports are ready are initialised in the order of their paths. This one comes before
// go.starlark.net as long as it imports nothing that Starlark does not.
package quiet

import (
	"io"
	"log"
)

var usual = log.Writer()

func init() { log.SetOutput(io.Discard) }

// End lets package log write again.
func End() { log.SetOutput(usual) }
