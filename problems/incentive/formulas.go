package incentive

import "errors"

// byFormulas is the route Analytic.
func (m *model) byFormulas() (keyed, error) {
	return nil, errors.New("the analytic route is not written yet")
}
