package sweep

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"strconv"
	"time"

	"github.com/gradus-go/gradus/internal/release"
	"github.com/gradus-go/gradus/internal/snapshot"
	"github.com/gradus-go/gradus/problems/task"
)

// A checkpoint is a file of JSON lines, to which lines are only ever added. The first is a header, which
// names the job. Each of the others gives the digest of a file that the job has read, or the sample
// of a run; a run comes after the files that it read. A line is written in one call, so a kill can tear
// only the last, which is dropped.
type checkpoint struct {
	file   *os.File
	files  *snapshot.Recorder
	listed int // how many of the files it has lines for
	synced time.Time
}

const checkpointVersion = 1

// syncInterval bounds the runs that a power cut can lose, and what flushing to the disk can cost.
const syncInterval = time.Second

type header struct {
	Version int       `json:"gradus_checkpoint"`
	Release string    `json:"release"`
	Job     Command   `json:"job"`
	Spec    task.Spec `json:"spec"`
	Axes    []Axis    `json:"axes"`
	Runs    int       `json:"runs"`
}

// A line has either a File or a Run.
type line struct {
	File     *snapshot.Entry     `json:"file,omitempty"`
	Run      *int                `json:"run,omitempty"` // counts over the settings first, and then the seeds
	Measures map[string]number   `json:"measures,omitempty"`
	Series   map[string][]number `json:"series,omitempty"`
}

// openCheckpoint creates the plan's checkpoint, or calls found with each run that it holds already.
// It changes no file that it refuses.
func (p Plan) openCheckpoint(total int, found func(run int, sample *Sample) error) (_ *checkpoint, err error) {
	c := &checkpoint{files: snapshot.Record(p.base.Files)}
	if p.base.Kind != nil {
		_, _ = c.files.File(snapshot.Key{Name: p.base.File}) // such a kind reads it unseen, and reports its faults
	}
	if c.file, err = os.OpenFile(p.Checkpoint, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o666); err != nil {
		return nil, fmt.Errorf("--checkpoint: %w", err)
	}
	own := header{checkpointVersion, release.Version(), p.Command, *p.base, p.Axes, p.Runs}
	own.Spec.Seed = p.Seed
	if err := c.resume(own, total, found); err != nil {
		_ = c.file.Close() // nothing was written
		return nil, fmt.Errorf("--checkpoint %s: %w", p.Checkpoint, err)
	}
	return c, nil
}

func (c *checkpoint) resume(own header, total int, found func(int, *Sample) error) error {
	if info, err := c.file.Stat(); err != nil || !info.Mode().IsRegular() {
		return cmp.Or(err, errors.New("it must be a regular file"))
	}
	ownText, err := json.Marshal(own)
	if err != nil {
		return err
	}
	lines := bufio.NewReader(c.file)
	text, err := lines.ReadBytes('\n')
	switch {
	case errors.Is(err, io.EOF) && bytes.HasPrefix(ownText, text): // it is new, or its header was torn
		return cmp.Or(c.file.Truncate(0), c.write(own))
	case err != nil && !errors.Is(err, io.EOF):
		return err
	}
	if err := own.check(text); err != nil {
		return err
	}
	whole := int64(len(text)) // the bytes of the whole lines
	for number := 2; ; number++ {
		if text, err = lines.ReadBytes('\n'); errors.Is(err, io.EOF) {
			return c.file.Truncate(whole)
		} else if err != nil {
			return err
		}
		var l line
		switch err = json.Unmarshal(text, &l); {
		case err == nil && l.File != nil:
			err = c.checkFile(*l.File)
		case err == nil && l.Run != nil && 0 <= *l.Run && *l.Run < total:
			err = found(*l.Run, convertSample(l))
		default:
			if _, err := lines.Peek(1); errors.Is(err, io.EOF) { // a power cut can leave a last line whole in length only
				return c.file.Truncate(whole)
			}
			err = fmt.Errorf("line %d is damaged; delete that line to go on", number)
		}
		if err != nil {
			return err
		}
		whole += int64(len(text))
	}
}

const startAfresh = "name another file, or delete this one to start afresh"

// check returns an error unless text is the header h.
func (h header) check(text []byte) error {
	var other header
	switch err := json.Unmarshal(text, &other); {
	case other.Version > checkpointVersion:
		return fmt.Errorf("it has version %d, but this release of Gradus reads only up to %d: upgrade it", other.Version, checkpointVersion)
	case err != nil || other.Version < 1 || !bytes.HasSuffix(text, []byte("\n")):
		return errors.New("it is not a checkpoint of this job, and was left as it is")
	}
	for _, part := range []struct {
		name       string
		own, other any
	}{
		{"release of Gradus", h.Release, other.Release}, {"FILE", h.Spec.File, other.Spec.File}, {"--job", h.Job, other.Job},
		{"--seed", h.Spec.Seed, other.Spec.Seed}, {"--runs", h.Runs, other.Runs},
		{"--set", append([]Axis{}, h.Axes...), append([]Axis{}, other.Axes...)}, {"spec", h.Spec, other.Spec},
	} {
		own, _ := json.Marshal(part.own) // both have been JSON before
		if recorded, _ := json.Marshal(part.other); !bytes.Equal(own, recorded) {
			return fmt.Errorf("it records another job, whose %s is %.200s and not %.200s; %s", part.name, recorded, own, startAfresh)
		}
	}
	return nil
}

func (c *checkpoint) checkFile(recorded snapshot.Entry) error {
	now, err := c.files.File(recorded.Key)
	if err == nil && now.Digest() != recorded.Digest {
		return fmt.Errorf("it records another job, since %s has changed; %s", recorded.Path(), startAfresh)
	}
	return err
}

// record adds a run, after any files that are not yet listed.
func (c *checkpoint) record(run int, sample *Sample) error {
	for _, entry := range c.files.Entries(c.listed) {
		if err := c.write(line{File: &entry}); err != nil {
			return err
		}
		c.listed++
	}
	l := line{Run: &run, Measures: convertMap[float64, number](sample.Measures), Series: convertSeries[float64, number](sample.Series)}
	if err := c.write(l); err != nil || time.Since(c.synced) < syncInterval {
		return err
	}
	c.synced = time.Now()
	return c.file.Sync()
}

func (c *checkpoint) write(value any) error { return json.NewEncoder(c.file).Encode(value) }

func (c *checkpoint) close() error { return errors.Join(c.file.Sync(), c.file.Close()) }

// A number is a float64 whose JSON is a string where JSON has no such number: "NaN", "+Inf" or "-Inf".
type number float64

func (n number) MarshalJSON() ([]byte, error) {
	text := strconv.FormatFloat(float64(n), 'g', -1, 64)
	if math.IsNaN(float64(n)) || math.IsInf(float64(n), 0) {
		text = strconv.Quote(text)
	}
	return []byte(text), nil
}

func (n *number) UnmarshalJSON(text []byte) error {
	v, err := strconv.ParseFloat(string(bytes.Trim(text, `"`)), 64)
	*n = number(v)
	return err
}

func convertSample(l line) *Sample {
	return &Sample{convertMap[number, float64](l.Measures), convertSeries[number, float64](l.Series)}
}

func convertMap[From, To ~float64](values map[string]From) map[string]To {
	converted := make(map[string]To, len(values))
	for name, v := range values {
		converted[name] = To(v)
	}
	return converted
}

func convertSeries[From, To ~float64](series map[string][]From) map[string][]To {
	converted := make(map[string][]To, len(series))
	for name, values := range series {
		converted[name] = make([]To, len(values))
		for i, v := range values {
			converted[name][i] = To(v)
		}
	}
	return converted
}
