package script_test

import "runtime/debug"

// The tests of refusals need a memory budget that does not follow the machine.
func init() { debug.SetMemoryLimit(1 << 30) }
