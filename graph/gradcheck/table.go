package gradcheck

// A Request says what to check of a whole problem, such as a script or a game.
// A nil pointer, like the zero value of any field, means the default.
type Request struct {
	// Seed fixes everything that the check draws at random.
	Seed uint64

	// Claimed, unless nil, is a gradient that was computed elsewhere and is to be judged too.
	Claimed []float64
	// Rounding, unless nil, is the most that writing each entry of Claimed as text may have changed it.
	Rounding []float64
	// Claim, unless nil, stores the claimed gradient at any x in grad. Claimed must hold its value at the
	// point under test. A diagnosis calls it at one or two other points, to confirm a match.
	Claim func(grad, x []float64) error
	// Stages holds the functions for the steps of the claim's derivation, by name. An incentive
	// problem compares them with its own steps; docs/external.md lists the names.
	Stages map[string]ArrayFunc

	// Tolerance is the relative error allowed in a claim; the default is 1e-5. A problem's own routes
	// are allowed as much, if that is more than they have anyway.
	Tolerance float64

	// AsPrinted checks the formulas as the problem's paper prints them.
	AsPrinted bool

	// Progress is called as each stage begins and before each of its finite-difference evaluations,
	// with the number that the present comparison has made.
	Progress func(stage string, evaluations int)
}

// An Array holds numbers in row-major order. A scalar has an empty shape.
type Array struct {
	Shape   []int
	Values  []float64
	Integer bool // the values are whole numbers that serve as indices
}

// An ArrayFunc is a function of the point x and of further arrays, such as observed sequences.
type ArrayFunc func(x []float64, data ...Array) (Array, error)

// Begin reports that a stage begins, and returns the [Settings.Progress] for its comparisons.
func (r *Request) Begin(stage string) func(evaluations int) error {
	if r == nil || r.Progress == nil {
		return nil
	}
	r.Progress(stage, 0)
	return func(evaluations int) error {
		r.Progress(stage, evaluations)
		return nil
	}
}

// A Table is the outcome of checking a whole problem. It has a row for each stage.
type Table struct {
	Stages  []Stage
	Skipped []Skip   // they have no part in the verdict
	Notes   []string // remarks on the whole, each a sentence
}

// A Stage is one row of a table: the verdict on one step of a computation, or on one claim.
type Stage struct {
	Name     string
	Equation string // its numbers in the problem's paper, if there is one
	Report   *Report
}

// A Skip is a stage that could not be run on this problem.
type Skip struct{ Name, Reason string }

// Add appends a stage.
func (t *Table) Add(name, equation string, report *Report) {
	t.Stages = append(t.Stages, Stage{name, equation, report})
}

// Stop records that err ended the check early, so that the finished stages cannot add up to a pass.
func (t *Table) Stop(err error) {
	t.Add("the rest", "", &Report{Verdict: Inconclusive, Reason: Stopped, Err: err})
}

// Verdict returns that of the worst stage. A table with no stages is inconclusive.
func (t *Table) Verdict() Verdict {
	if worst := t.Worst(); worst != nil {
		return worst.Report.Verdict
	}
	return Inconclusive
}

// Worst returns the first stage that failed, or else the first that is inconclusive, or else the
// one with the largest error. It returns nil if there are no stages.
func (t *Table) Worst() *Stage {
	severity := map[Verdict]int{Pass: 0, Inconclusive: 1, Fail: 2}
	var worst *Stage
	for i := range t.Stages {
		stage := &t.Stages[i]
		switch r := stage.Report; {
		case worst == nil, severity[r.Verdict] > severity[worst.Report.Verdict]:
			worst = stage
		case worst.Report.Verdict == Pass && r.Worst > worst.Report.Worst:
			worst = stage
		}
	}
	return worst
}
