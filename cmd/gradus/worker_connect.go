package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/spf13/cobra"

	"github.com/gradus-go/gradus/bench/cluster"
	"github.com/gradus-go/gradus/problems/external"
	"github.com/gradus-go/gradus/problems/game/learn"
	"github.com/gradus-go/gradus/problems/task"
)

// natsOptions holds the flags that name a server and say how to log in. Only the URL can hold a secret.
type natsOptions struct {
	server               string
	creds, ca, cert, key string // files

	cluster *cluster.Conn // nil without --nats
	files   fs.FS         // with --nats, records what the command reads, for the workers
}

func (o *options) addServerFlags(cmd *cobra.Command, use string) {
	flags := cmd.Flags()
	flags.StringVar(&o.server, "nats", "", use+" the NATS server at `URL`")
	flags.StringVar(&o.creds, "nats-creds", "", "log in with the NATS credentials in `FILE`")
	flags.StringVar(&o.ca, "nats-ca", "", "require TLS, and trust the certificate authority in `FILE`")
	flags.StringVar(&o.cert, "nats-cert", "", "present the client certificate in `FILE`")
	flags.StringVar(&o.key, "nats-key", "", "the private key of --nats-cert is in `FILE`")
}

// addNATSFlags lets a command hand its runs to workers. It connects before the command's body runs.
func (o *options) addNATSFlags(cmd *cobra.Command) {
	o.addServerFlags(cmd, "hand the runs to the workers of")
	run := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if !cmd.Flags().Changed("nats") && o.creds+o.ca+o.cert+o.key == "" {
			return run(cmd, args)
		}
		if cmd.Flags().Changed("exec") || slices.ContainsFunc(args, external.IsPython) {
			return cluster.ErrProgram
		}
		if o.cluster, err = o.connect(cmd.Context()); err != nil {
			return err
		}
		defer o.cluster.Close()
		o.files = cluster.Record(nil)
		return run(cmd, args)
	}
}

func (o *options) connect(ctx context.Context) (*cluster.Conn, error) {
	switch {
	case o.server == "":
		return nil, errors.New("name the server with --nats URL, as in --nats nats://localhost:4222")
	case (o.cert == "") != (o.key == ""):
		return nil, errors.New("give --nats-cert and --nats-key together")
	}
	// These variables keep a secret out of the list of processes. One in the URL comes first.
	options := []nats.Option{nats.UserInfo(os.Getenv("NATS_USER"), os.Getenv("NATS_PASSWORD"))}
	if token := os.Getenv("NATS_TOKEN"); token != "" && !strings.Contains(o.server, "@") {
		options = append(options, nats.Token(token))
	}
	if o.creds != "" {
		options = append(options, nats.UserCredentials(o.creds))
	}
	if o.ca != "" {
		options = append(options, nats.RootCAs(o.ca))
	}
	if o.cert != "" {
		options = append(options, nats.ClientCert(o.cert, o.key))
	}
	return cluster.Connect(ctx, o.server, func(say string) { fmt.Fprintln(o.stderr, "gradus:", say) }, options...)
}

// runStudy makes the runs of learn, here or on the workers.
func (o *options) runStudy(ctx context.Context, spec task.Spec, study learn.Study) (*learn.Summary, error) {
	if o.cluster == nil {
		return study.Run(ctx)
	}
	return o.cluster.Learn(ctx, spec, study)
}

// withoutCredentials returns a command's arguments with no user, password or token in the value of --nats.
func withoutCredentials(args []string) []string {
	args = slices.Clone(args)
	for i, arg := range args {
		if server, ok := strings.CutPrefix(arg, "--nats="); ok {
			args[i] = "--nats=" + cluster.Redact(server)
		} else if i > 0 && args[i-1] == "--nats" {
			args[i] = cluster.Redact(arg)
		}
	}
	return args
}

// urlCredentials matches those of a URL that was mistyped or misplaced, and that an error then quotes.
var urlCredentials = regexp.MustCompile(`(://|nats=)\S*@`)

func scrub(message string) string { return urlCredentials.ReplaceAllString(message, "${1}xxxxx@") }
