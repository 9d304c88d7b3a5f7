package model

import (
	"fmt"
	"strings"
)

// A Rule says how an edge with the multiplier λ penalises its constraint g ≤ 0.
type Rule int

const (
	// Augmented is the augmented Lagrangian (max(0, λ + cg)² − λ²)/2c, with
	// c = AugmentedWeight. Under it λ converges to the constraint's multiplier.
	Augmented Rule = iota
	// Squared is λg², as in eq. 11, and is called "quadratic" in files. It also
	// pushes apart neighbours that are closer than they need be.
	Squared
	// Hinge is λ·max(0, g)².
	Hinge
)

// AugmentedWeight is the c of the Augmented rule. It does not move the equilibrium.
// A larger c enforces the constraints sooner, but makes the agents take shorter steps.
const AugmentedWeight = 5

var ruleNames = []string{"augmented", "quadratic", "hinge"}

// String returns the rule's name in files.
func (r Rule) String() string {
	if r < Augmented || r > Hinge {
		return fmt.Sprintf("Rule(%d)", int(r))
	}
	return ruleNames[r]
}

// A Penalty is a rule and the multiplier that every edge starts with.
type Penalty struct {
	Rule  Rule
	Start float64
}

// Validate returns an error for an unknown rule or a negative multiplier.
func (p Penalty) Validate() error {
	if p.Rule < Augmented || p.Rule > Hinge {
		return fmt.Errorf("unknown penalty rule %d: choose from %s", int(p.Rule), strings.Join(ruleNames, ", "))
	}
	return checkNonNegative("the penalty's start", p.Start)
}
