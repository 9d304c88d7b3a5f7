// Package cluster hands runs to workers on other machines, through a NATS server with JetStream.
//
//	conn, err := cluster.Connect(ctx, "nats://head:4222", nil)
//	plan.Remote = conn.Sweep
//	result, err := plan.Run(ctx)
//
// [Conn.Solve] hands out the restarts of a solve, and [Conn.Learn] the runs of a study or the parts of
// each run. A [Worker] makes them. The results equal those of one process, bit for bit on processors of
// one kind. A job's files travel with it, and a worker reads no others. docs/cluster.md has the rest.
//
// No other package of the library imports this one, so only its users compile NATS. What a run
// warns of on a worker is repeated on the client, through [log/slog].
package cluster

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/gradus-go/gradus/bench/cluster/internal/queue"
	"github.com/gradus-go/gradus/internal/release"
)

// A Conn is a connection to a NATS server. It outlasts any outage, and is safe for concurrent use.
type Conn struct {
	nc    *nats.Conn
	queue *queue.Conn
}

// Connect connects to the server at a URL, or to any of several that commas separate. Credentials and
// TLS are NATS's own: they are given in the URL or by options. No error or warning repeats a credential.
//
// notify is told why a job is waiting, and when the connection is lost and regained. If it is nil, that is logged.
func Connect(ctx context.Context, servers string, notify func(string), options ...nats.Option) (*Conn, error) {
	if err := checkURLs(servers); err != nil {
		return nil, err
	}
	if notify == nil {
		notify = func(say string) { slog.Warn(say) }
	}
	c, err := connect(ctx, servers, queue.DefaultTiming, notify, options)
	if err != nil {
		return nil, fmt.Errorf("cannot use the NATS server at %s: %w", Redact(servers), err)
	}
	return c, nil
}

func connect(ctx context.Context, servers string, timing queue.Timing, notify func(string), options []nats.Option) (c *Conn, err error) {
	// A link that has died in silence is noticed after two pings. The library's default takes minutes.
	const pingInterval, reconnectWait = 10 * time.Second, 250 * time.Millisecond
	c = new(Conn)
	if c.nc, err = nats.Connect(servers, append([]nats.Option{
		nats.Name("gradus"), nats.MaxReconnects(-1), nats.ReconnectWait(reconnectWait), nats.PingInterval(pingInterval),
		nats.ReconnectBufSize(-1), // whatever matters is sent again, and a buffer would send it twice
		nats.NoCallbacksAfterClientClose(),
		nats.DisconnectErrHandler(func(*nats.Conn, error) { notify("lost the NATS server; waiting for it to come back") }),
		nats.ReconnectHandler(func(*nats.Conn) { notify("the NATS server is back") }),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { notify(err.Error()) }),
	}, options...)...); err != nil {
		return nil, err
	}
	if c.queue, err = queue.New(c.nc, timing, release.Version(), notify); err == nil {
		err = c.queue.Check(ctx)
	}
	if err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// Close ends the connection.
func (c *Conn) Close() { c.nc.Close() }

// checkURLs refuses what NATS would quote in an error, or would misread so that part of a password
// became the name of a host.
func checkURLs(servers string) error {
	for i, server := range strings.Split(servers, ",") {
		if server = strings.TrimSpace(server); !strings.Contains(server, "://") {
			server = "nats://" + server
		}
		u, err := url.Parse(server)
		if err != nil || u.Hostname() == "" || strings.Contains(u.Path+u.RawQuery+u.Fragment, "@") ||
			i == 0 && u.User == nil && strings.Contains(servers, "@") {
			return errors.New("the NATS server's URL is malformed: write nats://HOST:PORT or nats://USER:PASSWORD@HOST:PORT, " +
				"with any of / ? # , % and space in the password escaped, as in %2F")
		}
	}
	return nil
}

// credentials matches from the start or the scheme to the last @, since a password may hold anything.
var credentials = regexp.MustCompile(`(?s)^([a-z]+://)?.*@`)

// Redact returns a server's URL, well formed or not, without its user, password or token.
func Redact(servers string) string { return credentials.ReplaceAllString(servers, "${1}xxxxx@") }
