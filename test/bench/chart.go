package main

import (
	"bytes"
	"fmt"
	"os"
	"text/template"
)

var chartTemplate = template.Must(template.New("").Parse(`<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 720 {{ .Height }}" font-family="sans-serif" font-size="13" fill="#24292f">
<rect width="720" height="{{ .Height }}" fill="#fff"/>
{{- range .Titles }}
<text x="12" y="{{ .Y }}" font-weight="bold">{{ .Text }}</text>
{{- end }}
{{- range .Bars }}
<g transform="translate(170 {{ .Y }})"><text x="-8" y="12" text-anchor="end">{{ .Name }}</text><rect width="{{ .Width }}" height="15" fill="{{ .Colour }}"/><text x="{{ .Width }}" dx="6" y="12">{{ .Value }}</text></g>
{{- end }}
</svg>
`))

// chart is groups of bars, from top to bottom.
type chart struct {
	Height int
	Titles []placedTitle
	Bars   []placedBar
}

type bar struct {
	name  string
	value float64
}

type placedTitle struct {
	Y    int
	Text string
}

type placedBar struct {
	Y, Width            int
	Name, Colour, Value string
}

// add takes up to three bars, of which the first is the baseline.
func (c *chart) add(title, unit string, longest float64, bars ...bar) {
	c.Titles = append(c.Titles, placedTitle{c.Height + 24, title})
	c.Height += 32
	for i, b := range bars {
		colour := []string{"#8c959f", "#0969da", "#1a7f37"}[i]
		c.Bars = append(c.Bars, placedBar{c.Height, int(470 * b.value / longest), b.name, colour, fmt.Sprintf("%.0f%s", b.value, unit)})
		c.Height += 19
	}
}

func (c chart) write(path string) error {
	c.Height += 12
	var svg bytes.Buffer
	if err := chartTemplate.Execute(&svg, c); err != nil {
		return err
	}
	return os.WriteFile(path, svg.Bytes(), 0o644)
}
