//go:build !amd64 || purego

package lanes

// available lists the implementations that this processor runs, fastest first.
func available() []loops { return []loops{portable} }
