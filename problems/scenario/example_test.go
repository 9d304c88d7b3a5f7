package scenario_test

import (
	"fmt"
	"log"

	"github.com/gradus-go/gradus/problems/scenario"
)

func ExampleLoad() {
	s, err := scenario.Load("fire-rescue", "samples=2000", "types.fragile.slip=0.2")
	if err != nil {
		log.Fatal(err)
	}
	payment := s.Incentive.Payments[0]
	row, column := s.Grid.Cell(payment.State)
	fmt.Printf("%d types; pays for %s at [%d, %d]\n", len(s.Incentive.Followers), s.Grid.ActionNames()[payment.Action], row, column)

	_, err = scenario.Load("fire-rescue", "sample=2000")
	fmt.Println(err)
	// Output:
	// 2 types; pays for north at [0, 5]
	// --set sample=2000: unknown key "sample"; did you mean "samples"?
}
