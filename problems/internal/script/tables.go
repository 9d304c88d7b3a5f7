package script

import (
	"path/filepath"
	"regexp"

	"go.starlark.net/starlark"

	"github.com/gradus-go/gradus/internal/table"
)

func init() { defineValue("loadtxt", "file", numbers, loadTable) }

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
