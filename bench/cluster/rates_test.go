package cluster

import (
	"context"
	"encoding/json"
	"fmt"
	"testing"

	"github.com/gradus-go/gradus/bench/cluster/internal/queue"
	"github.com/gradus-go/gradus/bench/sweep"
	"github.com/gradus-go/gradus/problems/task"
)

// These benchmarks give the sizes and rates in docs/cluster.md. The server, the client and the workers
// share one process and talk over the loopback, and no run does any work.

func newBench(b *testing.B) *testbed {
	bed := newTestbed(b)
	bed.timing = queue.DefaultTiming
	return bed
}

// BenchmarkRuns passes the real request and reply of a sweep's run through the queue.
func BenchmarkRuns(b *testing.B) {
	for _, r := range []request{
		{Spec: task.Spec{File: "river-basin"}, Measure: sweep.Solve},
		{Spec: task.Spec{File: "coverage", Overrides: []string{"learning.policy=ucb"}}, Measure: sweep.Learn},
	} {
		question, answer := must(json.Marshal(r)), must(encode(reply{Sample: must(sweep.Measure(b.Context(), r.Spec, r.Measure))}))
		for _, workers := range []int{1, 16, 1000} {
			b.Run(fmt.Sprintf("%s/workers=%d", r.Measure, workers), func(b *testing.B) {
				bed := newBench(b)
				for range workers {
					c, ready := bed.connect(), make(chan struct{})
					bed.background(func(ctx context.Context) error {
						return c.queue.Work(ctx, func(context.Context, *queue.Run) ([]byte, error) { return answer, nil }, func() { close(ready) })
					})
					<-ready
				}
				c := bed.connect()
				b.ResetTimer()
				must(0, c.queue.Run(b.Context(), queue.Job{
					Runs: b.N, Request: func(int) ([]byte, error) { return question, nil },
					Done: func(_ int, _ []byte, err error) { must(0, err) },
				}))
				b.StopTimer()
				b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "runs/s")
				b.ReportMetric(float64(len(question)), "B/request")
				b.ReportMetric(float64(len(answer)), "B/reply")
			})
		}
	}
}

// BenchmarkSteps has parts on a ring exchange a message with both neighbours at each step, in lockstep.
func BenchmarkSteps(b *testing.B) {
	for _, size := range []struct{ parts, bytes int }{{3, 1 << 10}, {32, 1 << 10}, {32, 64 << 10}} {
		b.Run(fmt.Sprintf("parts=%d/bytes=%d", size.parts, size.bytes), func(b *testing.B) {
			bed, data := newBench(b), make([]byte, size.bytes)
			play := func(ctx context.Context, link *queue.Link) error {
				neighbours := []int{(link.Member + 1) % size.parts, (link.Member + size.parts - 1) % size.parts}
				for range b.N {
					for _, n := range neighbours {
						must(0, link.Send(ctx, n, data))
					}
					for _, n := range neighbours {
						must(link.Receive(ctx, n))
					}
				}
				return link.Send(ctx, queue.Leader, nil)
			}
			for range size.parts {
				c := bed.connect()
				bed.handle(c, func(ctx context.Context, run *queue.Run) ([]byte, error) {
					var seat queue.Seat
					must(0, json.Unmarshal(run.Request, &seat))
					return nil, c.queue.Join(ctx, seat, func(link *queue.Link) error { return play(ctx, link) })
				})
			}
			must(0, bed.connect().queue.RunGroup(b.Context(), queue.Group{
				Job: queue.Job{Runs: size.parts}, Request: func(seat queue.Seat) ([]byte, error) { return json.Marshal(seat) },
				Check: func([]byte) error { return nil }, Waiting: func(int) {},
				Lead: func(ctx context.Context, link *queue.Link) error {
					b.ResetTimer()
					defer b.StopTimer()
					for part := range size.parts {
						must(link.Receive(ctx, part))
					}
					return nil
				},
			}))
			messages := float64(2*size.parts*b.N) / b.Elapsed().Seconds()
			b.ReportMetric(messages, "messages/s")
			b.ReportMetric(messages*float64(size.bytes)/1e6, "MB/s")
		})
	}
}
