// Package group runs a command so that neither it nor the processes that it starts outlive their
// use, even if this process is killed outright.
package group
