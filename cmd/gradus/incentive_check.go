package main

import (
	"context"
	"errors"
)

func (j incentiveJob) check(context.Context, []float64, []float64, *options) (*checks, error) {
	return nil, errors.New("not written yet")
}
