package cluster

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io/fs"

	"github.com/gradus-go/gradus/bench/cluster/internal/queue"
	"github.com/gradus-go/gradus/bench/sweep"
	"github.com/gradus-go/gradus/internal/snapshot"
	"github.com/gradus-go/gradus/problems/scenario"
	"github.com/gradus-go/gradus/problems/task"
)

// files are the objects of a job.
//
// Only loading a run tells which files it reads, and loading a script can take as long as the run. So
// the client sends those that it has read already. If a worker asks for another, the client loads
// that run itself, and sends what that has read.
type files struct {
	recorder *snapshot.Recorder
	sources  map[string]func() ([]byte, error) // by object
	listed   int                               // how many of the recorder's files are among them
}

// Record returns a file system for a Spec's Files, which reads from source or, if that is nil, from the disk.
// A job then sends the files as the client has loaded them, and need not load them again.
func Record(source fs.FS) fs.FS { return snapshot.Record(source) }

// filesOf returns the files of a job that begins with a request.
func filesOf(first request) (*files, error) {
	if first.Spec.Kind != nil {
		return nil, ErrProgram
	}
	f := &files{recorder: snapshot.Record(first.Spec.Files), sources: map[string]func() ([]byte, error){}}
	if len(f.objects()) == 0 {
		f.discover(first)
	}
	return f, nil
}

// objectOf returns the name of a file's object. It is a digest, since a path may be too long for a subject.
func objectOf(key snapshot.Key) string {
	return fmt.Sprintf("file-%x", sha256.Sum256(fmt.Appendf(nil, "%q%q", key.Root, key.Name)))
}

func (f *files) objects() map[string]func() ([]byte, error) {
	for _, entry := range f.recorder.Entries(f.listed) {
		f.listed++
		f.sources[objectOf(entry.Key)] = func() ([]byte, error) {
			file, err := f.recorder.File(entry.Key)
			if err != nil {
				return nil, err
			}
			return encode(file)
		}
	}
	return f.sources
}

// discover reads the files of a run. It leaves any fault for the worker to meet, and to report.
func (f *files) discover(r request) {
	spec := r.Spec
	if spec.Files = f.recorder; r.Learn != nil || r.Measure == sweep.Learn {
		_, _ = scenario.LoadGameFrom(spec.Files, spec.File, spec.Overrides...)
	} else if t, err := task.Load(spec); err == nil {
		_, _ = spec.Point(t)
		task.Close(t)
	}
}

// sentFiles returns the only file system that a run has on a worker.
func sentFiles(ctx context.Context, run *queue.Run) fs.FS {
	return snapshot.Replay(func(key snapshot.Key) (*snapshot.File, error) {
		data, err := run.Object(ctx, objectOf(key))
		if err != nil {
			return nil, err
		}
		file := new(snapshot.File)
		return file, decode(data, file)
	})
}
