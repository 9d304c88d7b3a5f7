//go:build !linux

package supervise

import "os"

// Needed reports whether this process should call Run. Only Linux enforces these rlimits.
func Needed() bool { return false }

// Run is never needed here.
func Run([]os.Signal) (status int, err error) { panic("supervise: Run without need") }
