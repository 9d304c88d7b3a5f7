// Package queue hands the runs of a job to workers through JetStream. Requests and replies are opaque.
//
// The server keeps three things:
//
//   - The stream GRADUS_RUNS is a work queue. The workers of one release share a consumer, so a run is
//     claimed by one of them. A worker renews its claim while it works, and acknowledges the run only
//     once the reply is stored. The server gives out again a run whose claim has lapsed.
//   - The stream GRADUS_REPLIES keeps a message for as long as a consumer wants it. Each job has a
//     consumer there, which is also its lease: the server deletes it once the client stops asking for
//     replies. Whoever meets a job with no lease removes the rest of it.
//   - Each job has an object store, for its files and for whatever is too long for a message.
//
// So a run is made at least once. The client counts the first reply to each, and sends again whatever
// the server turns out to have lost.
package queue

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	runsStream    = "GRADUS_RUNS"
	repliesStream = "GRADUS_REPLIES"
	storePrefix   = "GRADUS_" // and then the job

	runsSubject    = "gradus.run."     // and then the release and the job
	repliesSubject = "gradus.reply."   // and then the job
	controlSubject = "gradus.control." // and then the job; the workers that hold its runs answer
	workersSubject = "gradus.workers"  // alone or with a release; one worker answers
)

// format is the version of the messages. It rises with any change to them, or to what they carry.
const format = "1"

// The headers of messages.
const (
	versionHeader  = "Gradus-Version"
	runHeader      = "Gradus-Run"      // its index in the job
	triesHeader    = "Gradus-Tries"    // the claims that had lapsed when the run was last given back
	deadlineHeader = "Gradus-Deadline" // by the server's clock, which clients and workers share
	objectHeader   = "Gradus-Object"   // the object that holds the data, if the message does not
	outcomeHeader  = "Gradus-Outcome"
)

// The outcomes of a run, and what the data of the reply then is.
const (
	done    = "done"    // the handler's reply
	failed  = "failed"  // the reason
	missing = "missing" // the name of an object that the run needs
)

// maxTries is how often a run is begun before it is taken for the cause of its workers' deaths.
const maxTries = 4

// expiry is how long the server keeps what nobody has removed. A job that lasts longer sends it again.
const expiry = 24 * time.Hour

// Timing holds the waits of the protocol.
type Timing struct {
	Tick    time.Duration // between signs of life, and between looks at the server
	Request time.Duration // for the server's answer, which an outage may have cut off
	Claim   time.Duration // of silence, after which a worker is taken for dead
	Lease   time.Duration // of silence, after which a client is
}

// DefaultTiming suits a network on which a round trip takes well under a second.
var DefaultTiming = Timing{Tick: time.Second, Request: 5 * time.Second, Claim: 10 * time.Second, Lease: time.Minute}

// A Conn is a connection to a server, for clients and workers. It is safe for concurrent use.
type Conn struct {
	Timing
	Release string           // only workers of the same release take a job's runs
	Notify  func(say string) // is told of what keeps a job waiting

	nc *nats.Conn
	js jetstream.JetStream
}

// New returns a Conn over nc, which must reconnect by itself and buffer nothing meanwhile.
func New(nc *nats.Conn, timing Timing, release string, notify func(string)) (*Conn, error) {
	js, err := jetstream.New(nc, jetstream.WithDefaultTimeout(timing.Request),
		jetstream.WithPublishAsyncTimeout(timing.Request), jetstream.WithPublishAsyncMaxPending(2*maxWindow))
	return &Conn{timing, release, notify, nc, js}, err
}

// Check returns an error unless the server has JetStream.
func (c *Conn) Check(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, DefaultTiming.Request)
	defer cancel()
	_, err := c.js.AccountInfo(ctx)
	if errors.Is(err, jetstream.ErrJetStreamNotEnabled) || errors.Is(err, jetstream.ErrJetStreamNotEnabledForAccount) {
		return errors.New("it has no JetStream for this account: start it with --jetstream")
	}
	return err
}

func (c *Conn) version() string { return c.Release + ", format " + format }

// versionToken stands for the version in a subject or a name.
func (c *Conn) versionToken() string { return fmt.Sprintf("%.8x", sha256.Sum256([]byte(c.version()))) }

func (c *Conn) message(subject string, data []byte) *nats.Msg {
	return &nats.Msg{Subject: subject, Data: data, Header: nats.Header{versionHeader: {c.version()}}}
}

// setUp creates the streams and the workers' consumer. It leaves those that exist as an operator has set them.
func (c *Conn) setUp(ctx context.Context) (runs jetstream.Stream, claims jetstream.Consumer, err error) {
	stream := func(name, subject string, retention jetstream.RetentionPolicy) (jetstream.Stream, error) {
		s, err := c.js.Stream(ctx, name)
		if errors.Is(err, jetstream.ErrStreamNotFound) {
			return c.js.CreateStream(ctx, jetstream.StreamConfig{Name: name, Subjects: []string{subject + ">"}, Retention: retention, MaxAge: expiry})
		}
		return s, err
	}
	if _, err = stream(repliesStream, repliesSubject, jetstream.InterestPolicy); err != nil {
		return nil, nil, err
	}
	if runs, err = stream(runsStream, runsSubject, jetstream.WorkQueuePolicy); err != nil {
		return nil, nil, err
	}
	name := "workers-" + c.versionToken()
	if claims, err = runs.Consumer(ctx, name); errors.Is(err, jetstream.ErrConsumerNotFound) {
		claims, err = runs.CreateConsumer(ctx, jetstream.ConsumerConfig{
			Durable: name, Description: c.version(), FilterSubject: runsSubject + c.versionToken() + ".*",
			AckWait: c.Claim, MaxAckPending: -1, MaxWaiting: maxWindow, InactiveThreshold: expiry,
		})
	}
	return runs, claims, err
}

// retry calls f until it succeeds or ctx ends. It outwaits any outage, but not a server that is there and refuses.
func (c *Conn) retry(ctx context.Context, f func() error) error {
	const maxRefusals = 8
	for refusals := 0; ; {
		reconnects := c.nc.Stats().Reconnects
		err := f()
		if err == nil {
			return nil
		}
		if c.nc.IsConnected() && c.nc.Stats().Reconnects == reconnects {
			refusals++
		}
		if c.nc.IsClosed() || refusals == maxRefusals {
			return fmt.Errorf("the NATS server: %w", err)
		}
		if !pause(ctx, c.Tick/2) {
			return ctx.Err()
		}
	}
}

// pause waits, and reports whether ctx has outlasted the wait.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return ctx.Err() == nil
	}
}

// parting returns a context for the last words to the server, which ctx's end must not cut off.
func parting(ctx context.Context) (context.Context, context.CancelFunc) {
	const patience = 10 * time.Second // which only a slow server uses up: without one, calls fail at once
	return context.WithTimeout(context.WithoutCancel(ctx), patience)
}

// publish stores messages in their streams, with one round trip for all.
func (c *Conn) publish(ctx context.Context, messages ...*nats.Msg) error {
	confirmations := make([]jetstream.PubAckFuture, len(messages))
	for i, m := range messages {
		confirmations[i], _ = c.js.PublishMsgAsync(clone(m)) // confirm tries again
	}
	for i, m := range messages {
		if err := c.confirm(ctx, m, confirmations[i]); err != nil {
			return err
		}
	}
	return nil
}

// confirm waits for the confirmation of a message, which may be nil, and otherwise publishes it again.
func (c *Conn) confirm(ctx context.Context, m *nats.Msg, confirmation jetstream.PubAckFuture) error {
	if confirmation != nil {
		select {
		case <-confirmation.Ok():
			return nil
		case <-confirmation.Err(): //nolint:errcheck // Whatever it is, the remedy is to try again.
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return c.retry(ctx, func() error {
		_, err := c.js.PublishMsg(ctx, clone(m))
		if errors.Is(err, jetstream.ErrNoStreamResponse) { // the server has come back without its storage
			_, _, _ = c.setUp(ctx)
		}
		return err
	})
}

// clone returns a message that the library may give its own reply subject.
func clone(m *nats.Msg) *nats.Msg {
	return &nats.Msg{Subject: m.Subject, Header: m.Header, Data: m.Data}
}

// receive acknowledges and hands on the messages of a consumer of replies, until ctx ends.
func (c *Conn) receive(ctx context.Context, name string, take func(jetstream.Msg)) {
	const batchSize = 1024
	for ctx.Err() == nil {
		consumer, err := c.js.Consumer(ctx, repliesStream, name)
		for err == nil {
			err = c.fetch(ctx, consumer, batchSize, func(m jetstream.Msg) {
				take(m)
				_ = m.Ack() // if this is lost, the message comes again and is ignored
			})
		}
		pause(ctx, c.Tick/4)
	}
}

// fetch hands on up to count messages, as they arrive within a short wait. A restarted server has
// forgotten the request, so that wait is also how long it goes unused.
func (c *Conn) fetch(ctx context.Context, consumer jetstream.Consumer, count int, take func(jetstream.Msg)) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	// Given a context, the library would stop listening so soon after the server that it could miss a last message.
	batch, err := consumer.Fetch(count, jetstream.FetchMaxWait(2*c.Tick))
	if err != nil {
		return err
	}
	for {
		select {
		case m, open := <-batch.Messages():
			if !open {
				return batch.Error()
			}
			take(m)
		case <-ctx.Done():
			go func() {
				for m := range batch.Messages() {
					_ = m.Nak() // or else its claim lapses
				}
			}()
			return ctx.Err()
		}
	}
}
