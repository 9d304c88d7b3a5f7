// Package project holds the tests of the project as a whole: its import rules, and its use from
// another module.
package project
