package mdp

import "fmt"

// keyError is a fault in a model that knows where a scenario file would hold
// the value, so that a reader of files can give the line.
type keyError struct {
	key, message string
}

func (e *keyError) Error() string { return e.message }

// Key returns the dotted path of the value, such as "types.1.emissions.4".
func (e *keyError) Key() string { return e.key }

func errorAt(key, format string, args ...any) *keyError {
	return &keyError{key, fmt.Sprintf(format, args...)}
}
