package scenario_test

import (
	"math"
	"testing"

	"github.com/gradus-go/gradus/problems/incentive"
)

func TestDetectionOfEachSensor(t *testing.T) {
	file := write(t, "s.yaml", gridText)
	for _, c := range []struct {
		overrides     []string
		first, second float64
	}{
		{[]string{"grid.detection={1: 0.25, 2: 1}"}, 0.25, 1},
		{[]string{`grid.detection={"2": 0, default: 0.5}`}, 0.5, 0},
		{[]string{"grid.detection.2=0.5"}, 0.9, 0.5},
		{[]string{"grid.detection.2=0.5", "grid.detection.1=0.25", "grid.detection.2=null"}, 0.25, 0.9},
	} {
		for _, f := range mustLoad(t, file, c.overrides...).Incentive.Followers {
			wantEqual(t, "emissions under sensor 1", f.Emissions.RawRowView(2), []float64{1 - c.first, c.first, 0})
			wantEqual(t, "emissions under sensor 2", f.Emissions.RawRowView(5), []float64{1 - c.second, 0, c.second})
		}
	}
}

func TestTemperaturesOfEachType(t *testing.T) {
	grid, tabular := write(t, "s.yaml", gridText), write(t, "s.yaml", tabularText)
	for _, c := range []struct {
		file      string
		overrides []string
		want      []float64 // τ and τ′ of each type
	}{
		{grid, []string{"types.shy.temperature=2"}, []float64{1e-3, 1e-3, 2, 2}},
		{grid, []string{"types.shy.temperature=2", "policy_temperature=3"}, []float64{1e-3, 3, 2, 3}},
		{grid, []string{"types.bold.policy_temperature=4", "policy_temperature=3"}, []float64{1e-3, 4, 1e-3, 3}},
		{tabular, []string{"types.0.temperature=2", "temperature=null"}, []float64{2, 2}},
	} {
		p := mustLoad(t, c.file, c.overrides...).Incentive
		var got []float64
		for _, f := range p.Followers {
			temperature, policyTemperature := p.Temperatures(f)
			got = append(got, temperature, policyTemperature)
		}
		wantEqual(t, "temperatures", got, c.want)
	}
}

func TestHorizonAllowsADiscountOfOne(t *testing.T) {
	for _, text := range []string{gridText, tabularText} {
		file := write(t, "s.yaml", text)
		p := mustLoad(t, file, "horizon=3", "types.*.discount=1").Incentive
		wantEqual(t, "horizon and discount", []float64{float64(p.Horizon), p.Followers[0].Discount}, []float64{3, 1})
		wantEqual(t, "an infinite horizon", mustLoad(t, file, "horizon=.inf").Incentive.Horizon, 0)
	}
}

func TestSharedAndNamedPayments(t *testing.T) {
	with := func(pairs ...incentive.Pair) *incentive.Sharing { return &incentive.Sharing{With: pairs} }
	inf := math.Inf(1)
	got := mustLoad(t, write(t, "s.yaml", gridText), `payments=[
  {cell: [[0, 0], [0, 1]], action: east, shared: true, start: 1},
  {name: door, shared: [{cell: [0, 1], action: east}, {cell: [1, 2], action: north}]},
  {name: tip, cell: [0, 1], action: [west, east]}]`, "payments.door.max=2").Incentive.Payments
	wantEqual(t, "payments on a grid", got, []incentive.Payment{
		{State: 0, Action: 3, Start: 1, Max: inf, Shared: with(incentive.Pair{State: 1, Action: 3})},
		{State: 1, Action: 3, Max: 2, Name: "door", Shared: with(incentive.Pair{State: 5})},
		{State: 1, Action: 2, Max: inf, Name: "tip: cell [0, 1], west"},
		{State: 1, Action: 3, Max: inf, Name: "tip: cell [0, 1], east"},
	})
	got = mustLoad(t, write(t, "s.yaml", tabularText), "payments.0.shared=true").Incentive.Payments
	wantEqual(t, "tabular payments", got, []incentive.Payment{{State: 1, Max: inf, Shared: with(incentive.Pair{State: 1, Action: 1})}})
}

func TestFaultsInSensorsTypesHorizonsAndSharing(t *testing.T) {
	file := write(t, "s.yaml", gridText)
	for override, want := range map[string]string{
		"grid.detection={1: 0.5}":  `sensor "2" has no probability`,
		"grid.detection.3=0.5":     `names the sensor "3", but the grid has only ["1" "2"]`,
		"grid.detection.12=0.5":    `give the character of one sensor`,
		"grid.detection.1=90":      `grid.detection.1: got "90"; want a probability`,
		"grid.detection=[0.5, 1]":  `one for each sensor by its character`,
		"types.shy.temperature=0":  `types.1.temperature: got "0"; want a finite, positive number`,
		"temperature=null":         `temperature: missing`,
		"horizon=2":                `raise the horizon to 3, or lower observations`,
		"horizon=0":                `horizon: got "0"; want a whole number from 1`,
		"payments.0.shared=door":   `want true, false, or a list of places`,
		"payments.0.shared=[{}]":   `payments.0.cell: shared lists the places`,
		`payments.0.name="a\tb"`:   `want a name on one line`,
		"payments=[{shared: []}]":  `the list is empty`,
		"payments=[{shared: [3]}]": `want a mapping with keys among cell, state, action`,

		"payments=[{cell: [0, 0], action: [east, 3], shared: true}]":                      `cell [0, 0], action east is paid twice by this shared payment`,
		"payments=[{name: a, state: 0, action: east}, {name: a, state: 1, action: east}]": `payments.0 is called "a" too`,
	} {
		wantLoadError(t, want, file, override)
	}
}
