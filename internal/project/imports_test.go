package project

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/gradus-go/gradus/"

// folders lists the top-level folders from the top down. No import runs upward between them.
var folders = []string{"cmd", "bench", "problems", "ops", "solvers", "graph", "internal"}

// layers lists the packages from the top down. One imports only those below it, or its own
// subpackages.
var layers = []string{
	"cmd/gradus", "bench/cluster", "bench/sweep", "bench",
	"problems/external", "problems/task", "problems/scenario", "problems/internal/script", "problems/incentive", "problems/game", "problems/mdp", "problems/internal", "problems/route",
	"ops", "solvers", "graph/optest", "graph", "graph/gradcheck", "internal",
}

// folder returns the position in folders of a package's top-level folder.
func folder(t *testing.T, path string) int {
	top, _, _ := strings.Cut(path, "/")
	position := slices.Index(folders, top)
	if position < 0 {
		t.Fatalf("%s is in a new top-level folder", path)
	}
	return position
}

// layer returns the position in layers of the longest entry that contains a package.
func layer(t *testing.T, path string) (found int) {
	found = -1
	for i, l := range layers {
		if strings.HasPrefix(path+"/", l+"/") && (found < 0 || len(l) > len(layers[found])) {
			found = i
		}
	}
	if found < 0 {
		t.Fatalf("%s is in no layer", path)
	}
	return found
}

// list returns a field of go list for each package, with the module's name left out.
func list(t *testing.T, field string) map[string][]string {
	out, err := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .`+field+` " "}}`, module+"...").Output()
	if err != nil {
		t.Fatal(err)
	}
	packages := map[string][]string{}
	for line := range strings.Lines(string(out)) {
		words := strings.Fields(strings.ReplaceAll(line, module, "./"))
		packages[strings.TrimPrefix(words[0], "./")] = words[1:]
	}
	return packages
}

// isStock reports whether a package computes with gorgonia's built-in ops, as a witness for the other routes.
func isStock(path string) bool { return strings.HasSuffix(path, "/stock") }

func TestPackagesImportOnlyWhatIsBelow(t *testing.T) {
	for path, imports := range list(t, "Imports") {
		for _, imported := range imports {
			own, inModule := strings.CutPrefix(imported, "./")
			if inModule && (folder(t, own) < folder(t, path) || layer(t, own) < layer(t, path)) {
				t.Errorf("%s imports %s, which stands above it", path, own)
			}
			if strings.HasPrefix(imported, "gorgonia.org/") && path != "graph" && !isStock(path) {
				t.Errorf("%s imports %s", path, imported)
			}
		}
	}
}

func TestDerivationsShareNoCodeWithAutodiff(t *testing.T) {
	packages := list(t, "Deps")
	independent := []string{"problems/incentive/analytic", "problems/game/analytic", "graph/gradcheck", "solvers"}
	for path := range packages {
		if isStock(path) {
			independent = append(independent, path)
		}
	}
	for _, path := range independent {
		if len(packages[path]) == 0 {
			t.Errorf("%s is missing", path)
		}
		for _, banned := range []string{"./graph", "./ops", "./internal/kernel"} {
			if slices.Contains(packages[path], banned) {
				t.Errorf("%s depends on %s", path, banned)
			}
		}
	}
}

func TestOnlyThoseWhoAskCompileNATS(t *testing.T) {
	packages := list(t, "Deps")
	if !slices.Contains(packages["cmd/gradus"], "github.com/nats-io/nats.go") {
		t.Error("the command has no NATS client, so this test no longer knows its name")
	}
	for path, deps := range packages {
		asks := path == "cmd/gradus" || strings.HasPrefix(path+"/", "bench/cluster/")
		for _, dep := range deps {
			if strings.HasPrefix(dep, "github.com/nats-io/nats-server") || !asks && strings.HasPrefix(dep, "github.com/nats-io/") {
				t.Errorf("%s depends on %s", path, dep)
				break
			}
		}
	}
}
