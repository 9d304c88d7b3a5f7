package script

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"

	"go.starlark.net/starlark"

	"github.com/gradus-go/gradus/internal/table"
)

func init() { defineValue("loadtxt", "file", numbers, loadTable) }

// Folder is a folder on disk, as the tables of a script. No name or link leads out of it.
type Folder string

// Open opens a file in the folder or below it.
func (f Folder) Open(name string) (fs.File, error) { return os.OpenInRoot(string(f), name) }

var tableName = regexp.MustCompile(`(?i)\.(csv|mat|npy|npz|npz:.+)$`)

func loadTable(c *call) starlark.Value {
	c.name = "load"
	name, _ := starlark.AsString(c.args[0])
	if !tableName.MatchString(name) || !filepath.IsLocal(name) {
		c.fail("cannot read %.80q: name a .npy, .npz or .csv file in the script's folder, or below it", name)
		return nil
	}
	t, err := table.Read(c.source.Tables, name)
	if err != nil {
		c.fail("%w", err)
		return nil
	}
	c.check(c.spend(10 * stepsPerOp))
	c.check(c.spendNumbers(float64(len(t.Data))))
	return c.constant(t.Data, t.Shape...).plain()
}
