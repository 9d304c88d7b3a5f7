package queue

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/gradus-go/gradus/internal/limit"
)

// transfer bounds the time to move an object, so that one which an outage has cut off is begun again.
func transfer(ctx context.Context, bytes uint64) (context.Context, context.CancelFunc) {
	const allowance, slowestBytesPerSecond = 10 * time.Second, 256 << 10
	return context.WithTimeout(ctx, allowance+time.Duration(bytes/slowestBytesPerSecond)*time.Second)
}

func isAbsent(err error) bool {
	return errors.Is(err, jetstream.ErrBucketNotFound) || errors.Is(err, jetstream.ErrObjectNotFound)
}

// put stores an object of a job, unless there is one of that name.
func (c *Conn) put(ctx context.Context, job, name string, data []byte) error {
	return c.retry(ctx, func() error {
		store, err := c.js.ObjectStore(ctx, storePrefix+job)
		if err != nil {
			return err
		}
		if _, err := store.GetInfo(ctx, name); !isAbsent(err) {
			return err
		}
		ctx, cancel := transfer(ctx, uint64(len(data)))
		defer cancel()
		_, err = store.PutBytes(ctx, name, data)
		return err
	})
}

// An absentError names an object that the store does not have.
type absentError string

func (e absentError) Error() string { return "the job's store has no " + string(e) }

// get returns an object of a job, or an absentError.
func (c *Conn) get(ctx context.Context, job, name string) (data []byte, err error) {
	var final error // which trying again cannot mend
	err = c.retry(ctx, func() error {
		var info *jetstream.ObjectInfo
		store, err := c.js.ObjectStore(ctx, storePrefix+job)
		if err == nil {
			info, err = store.GetInfo(ctx, name)
		}
		if isAbsent(err) {
			final = absentError(name)
			return nil
		} else if err != nil {
			return err
		}
		const copies = 3 // as it arrives, and twice while it is decoded
		if final = limit.CheckMemory("receiving a file or a result", copies*float64(info.Size)); final == nil {
			data, err = download(ctx, store, info)
		}
		return err
	})
	return data, errors.Join(err, final)
}

func download(ctx context.Context, store jetstream.ObjectStore, info *jetstream.ObjectInfo) ([]byte, error) {
	ctx, cancel := transfer(ctx, info.Size)
	defer cancel()
	object, err := store.Get(ctx, info.Name)
	if err != nil {
		return nil, err
	}
	defer object.Close() //nolint:errcheck // Nothing was written.
	content := bytes.NewBuffer(make([]byte, 0, info.Size+bytes.MinRead))
	_, err = content.ReadFrom(object)
	return content.Bytes(), err
}

// spill moves the data of a message into the job's store, if it is too long for the server.
func (c *Conn) spill(ctx context.Context, job string, m *nats.Msg) error {
	const headerRoom = 1024
	if int64(len(m.Data)) <= c.nc.MaxPayload()-headerRoom {
		return nil
	}
	name, data := "message-"+rand.Text(), m.Data
	m.Data = nil
	m.Header.Set(objectHeader, name)
	return c.put(ctx, job, name, data)
}

// dataOf undoes spill.
func (c *Conn) dataOf(ctx context.Context, job string, m jetstream.Msg) ([]byte, error) {
	if name := m.Headers().Get(objectHeader); name != "" {
		return c.get(ctx, job, name)
	}
	return m.Data(), nil
}

var errNoLease = errors.New("the job has ended, or its client has gone")

// lease returns the state of a job's consumer, or errNoLease.
func (c *Conn) lease(ctx context.Context, job string) (*jetstream.ConsumerInfo, error) {
	consumer, err := c.js.Consumer(ctx, repliesStream, job)
	if errors.Is(err, jetstream.ErrConsumerNotFound) || errors.Is(err, jetstream.ErrStreamNotFound) {
		return nil, errNoLease
	} else if err != nil {
		return nil, err
	}
	return consumer.CachedInfo(), nil
}

// withdraw removes a job's runs from the queue.
func (c *Conn) withdraw(ctx context.Context, job string) error {
	runs, err := c.js.Stream(ctx, runsStream)
	if err != nil {
		return err
	}
	return runs.Purge(ctx, jetstream.WithPurgeSubject(runsSubject+"*."+job))
}

// remove deletes all that the server has of a job. The store goes last, since removeAbandoned looks for it.
func (c *Conn) remove(ctx context.Context, job string) error {
	for _, err := range []error{c.js.DeleteConsumer(ctx, repliesStream, job), c.withdraw(ctx, job), c.js.DeleteObjectStore(ctx, storePrefix+job)} {
		if err != nil && !errors.Is(err, jetstream.ErrConsumerNotFound) && !errors.Is(err, jetstream.ErrStreamNotFound) && !isAbsent(err) {
			return fmt.Errorf("removing the job from the server: %w", err)
		}
	}
	return nil
}

// removeAbandoned removes every job that has no lease. What it fails to remove is left for the next call.
func (c *Conn) removeAbandoned(ctx context.Context) {
	var jobs []string
	for name := range c.js.ObjectStoreNames(ctx).Name() {
		if job, ok := strings.CutPrefix(name, storePrefix); ok && isID(job) {
			jobs = append(jobs, job)
		}
	}
	for _, job := range jobs {
		if _, err := c.lease(ctx, job); errors.Is(err, errNoLease) {
			_ = c.remove(ctx, job)
		}
	}
}

// isID reports whether text is one that rand.Text could have given, as it does for each job.
func isID(text string) bool {
	const shortest = 26
	return len(text) >= shortest && strings.Trim(text, "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567") == ""
}
