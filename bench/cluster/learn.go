package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"

	"github.com/gradus-go/gradus/bench/cluster/internal/queue"
	"github.com/gradus-go/gradus/problems/game"
	"github.com/gradus-go/gradus/problems/game/learn"
	"github.com/gradus-go/gradus/problems/scenario"
	"github.com/gradus-go/gradus/problems/task"
)

// A learning names a run of a study, or one part of such a run.
type learning struct {
	Settings *learn.Settings `json:"settings"`
	// First says that the run is the first of its study, of which alone a summary keeps the final state.
	First bool `json:"first,omitempty"`

	Parts int         `json:"parts,omitempty"`
	Seat  *queue.Seat `json:"seat,omitempty"`
}

// Learn is study.Run with its runs made by workers. If the study has Parts, the runs go one after
// another, and each is split among that many workers. The study's worlds must be those of the game
// that spec names, by its route.
func (c *Conn) Learn(ctx context.Context, spec task.Spec, study learn.Study) (*learn.Summary, error) {
	requestOf := func(seed uint64) request {
		seeded := spec
		seeded.Seed = seed
		return request{Spec: seeded, Learn: &learning{Settings: study.Settings, First: seed == study.Seed}}
	}
	files, err := filesOf(requestOf(study.Seed))
	if err != nil {
		return nil, err
	}
	if study.Parts > 1 {
		study.AtOnce, study.Assess = 1, func(ctx context.Context, seed uint64) (*learn.Outcome, error) {
			return c.assessInParts(ctx, files, requestOf(seed), study)
		}
		return study.Run(ctx)
	}

	// The study asks for its runs one by one, and all are answered from one job.
	type answer struct {
		outcome *learn.Outcome
		err     error
	}
	var background sync.WaitGroup
	defer background.Wait()
	running, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	begin := sync.OnceValue(func() []chan answer { // once the study has found itself valid
		answers := make([]chan answer, study.Runs)
		for run := range answers {
			answers[run] = make(chan answer, 1)
		}
		b := batch{files: files, count: study.Runs, request: func(run int) request { return requestOf(study.Seed + uint64(run)) }}
		b.done = func(run int, r *reply, err error) {
			if err == nil && (r.Outcome == nil || r.Outcome.Trajectory == nil) {
				err = errEmptyReply
			}
			answers[run] <- answer{r.Outcome, err}
		}
		background.Go(func() {
			if err := c.queue.Run(running, b.job()); err != nil {
				stop(err)
			}
		})
		return answers
	})
	study.AtOnce, study.Assess = awaited, func(ctx context.Context, seed uint64) (*learn.Outcome, error) {
		select {
		case a := <-begin()[seed-study.Seed]:
			return a.outcome, a.err
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-running.Done():
			return nil, context.Cause(running)
		}
	}
	return study.Run(ctx)
}

// awaited is how many runs a study waits for at once. It does not limit the workers: a later run that
// ends first is kept until the study asks. The account of memory multiplies each need by it.
const awaited = 8

func (c *Conn) assessInParts(ctx context.Context, files *files, r request, study learn.Study) (outcome *learn.Outcome, err error) {
	world, err := study.World(r.Spec.Seed)
	if err != nil {
		return nil, err
	}
	said := -1
	b := batch{files: files, count: study.Parts, request: func(int) request { return r }}
	err = c.queue.RunGroup(ctx, queue.Group{
		Job: b.job(),
		Request: func(seat queue.Seat) ([]byte, error) {
			return json.Marshal(request{Spec: r.Spec, Learn: &learning{Settings: study.Settings, Parts: study.Parts, Seat: &seat}})
		},
		Check: func(data []byte) error {
			_, err := open(data, nil)
			return err
		},
		Lead: func(ctx context.Context, link *queue.Link) (err error) {
			outcome, err = learn.Gather(ctx, world, study.Settings, r.Spec.Seed, study.Parts, transport{link})
			return err
		},
		Waiting: func(joined int) {
			if joined != said {
				c.queue.Notify(fmt.Sprintf("waiting for workers: the %d parts need one each at the same time, and have %d", study.Parts, joined))
			}
			said = joined
		},
	})
	return outcome, err
}

// transport is a link as a learn.Transport. Both call the client −1.
type transport struct{ *queue.Link }

func (t transport) Receive(ctx context.Context, from int) ([]byte, error) {
	data, err := t.Link.Receive(ctx, from)
	if errors.Is(err, queue.ErrGone) {
		return nil, learn.ErrLost
	}
	return data, err
}

// make makes the run, or plays the part, on a worker. A part has no outcome.
func (l learning) make(ctx context.Context, c *queue.Conn, spec task.Spec) (*learn.Outcome, error) {
	s, err := scenario.LoadGameFrom(spec.Files, spec.File, spec.Overrides...)
	if err != nil {
		return nil, err
	}
	world, err := s.Game.World(spec.Seed, game.Route(spec.Route))
	if err != nil {
		return nil, err
	}
	if l.Seat != nil {
		return nil, c.Join(ctx, *l.Seat, func(link *queue.Link) error {
			return learn.PlayPart(ctx, world, l.Settings, spec.Seed, l.Seat.Member, l.Parts, transport{link})
		})
	}
	o, err := learn.Assess(ctx, world, l.Settings, spec.Seed)
	if err != nil {
		return nil, err
	}
	if o.Actions, o.Beliefs = nil, nil; !l.First {
		o.Snapshots, o.Multipliers, o.BeliefMeans, o.BeliefDeviations = nil, nil, nil, nil
	}
	return o, nil
}
