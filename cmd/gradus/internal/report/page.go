// Package report draws results, as one self-contained page and as files for a paper.
//
// A [Page] holds tables and figures, and a [Figure] holds panels: a [Chart], a [Map] or a [Swarm].
// All are plain data. Any numbers and names may be given: what cannot be placed on an axis is left
// out and counted, what is too large is thinned or painted as an image, and text stays text.
package report

import (
	"bytes"
	_ "embed" // for the page's template
	"errors"
	"html/template"
	"io"
	"os"
	"path/filepath"

	"github.com/gradus-go/gradus/internal/table"
)

// A Page is the report of one command.
type Page struct {
	Title, Command string
	Warnings       []string
	Output         string // as printed
	Tables         []Table
	Figures        []Figure
	Settings       [][2]string // names and values
}

// A Table has a row of headings. A cell that holds a verdict is marked as one.
type Table struct {
	Title string
	Head  []string
	Rows  [][]string
}

// Add appends a figure, unless it has no panels. The name becomes that of its files,
// so it must not come from the user.
func (p *Page) Add(name, caption string, panels ...Panel) {
	if len(panels) > 0 {
		p.Figures = append(p.Figures, Figure{Name: name, Caption: caption, Panels: panels})
	}
}

// Set appends a setting.
func (p *Page) Set(name, value string) { p.Settings = append(p.Settings, [2]string{name, value}) }

//go:embed page.html
var pageSource string

// Save writes the page to the named file. A figure that cannot be drawn
// gives an error, and a warning in its place.
func (p *Page) Save(path string) error {
	type drawn struct {
		Figure
		SVG template.HTML
		Err error
	}
	var failures error
	figures := make([]drawn, len(p.Figures))
	for i, f := range p.Figures {
		svg, err := f.SVG()
		failures = errors.Join(failures, err)
		// The canvas has escaped all text. What precedes the element is the XML prologue.
		figures[i] = drawn{f, template.HTML(svg[max(0, bytes.Index(svg, []byte("<svg"))):]), err}
	}
	layout := template.Must(template.New("page").Parse(pageSource))
	return errors.Join(failures, table.WriteFile(path, func(w io.Writer) error {
		return layout.Execute(w, struct {
			*Page
			Drawn []drawn
		}{p, figures})
	}))
}

// SaveFigures writes each figure into dir as NAME.svg and NAME.pdf.
func (p *Page) SaveFigures(dir string) error {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	var failures error
	for _, f := range p.Figures {
		path := filepath.Join(dir, f.Name)
		failures = errors.Join(failures, save(path+".svg", f.SVG), save(path+".pdf", f.PDF))
	}
	return failures
}

func save(path string, render func() ([]byte, error)) error {
	return table.WriteFile(path, func(w io.Writer) error {
		content, err := render()
		if err == nil {
			_, err = w.Write(content)
		}
		return err
	})
}
