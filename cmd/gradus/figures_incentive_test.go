package main

import (
	"image"
	"slices"
	"testing"

	"github.com/gradus-go/gradus/cmd/gradus/internal/report"
	"github.com/gradus-go/gradus/problems/scenario"
)

// A follower in a corridor stays where it is, until a shared payment leads it east.
func TestMapsShowSharedPaymentsAndTheMovesThatTheyBuy(t *testing.T) {
	s, err := scenario.Load("fire-rescue", "horizon=2", "observations=3", "policy_temperature=0.1",
		"grid={map: [S.A], sensors: [..1], sinks: A, detection: 1}",
		"types=[{name: idle, discount: 1, rewards: {S: 1}}]",
		"payments=[{cell: [[0, 0], [0, 1]], action: east, shared: true}, {cell: [0, 1], action: east}]")
	if err != nil {
		t.Fatal(err)
	}
	page := &report.Page{}
	if err := (incentiveView{Scenario: s, types: []string{"idle"}}).drawOccupancy(page, []float64{5, 2}); err != nil {
		t.Fatal(err)
	}
	unpaid, paid := page.Figures[0].Panels[0].(report.Map).Cells, page.Figures[0].Panels[1].(report.Map).Cells
	east := []image.Point{{X: 1}}
	if slices.Contains(unpaid[0].Arrows, east[0]) || !slices.Equal(paid[0].Arrows, east) || !slices.Equal(paid[1].Arrows, east) || paid[2].Arrows != nil {
		t.Errorf("the cells are %+v unpaid and %+v paid", unpaid, paid)
	}
	if paid[0].Paid != "5" || paid[1].Paid != "7" {
		t.Errorf("the cells are paid %q and %q, want 5 and 7", paid[0].Paid, paid[1].Paid)
	}
}
