package load

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/shardplane/shardplane/internal/etcd/stats"
)

var routable = map[stats.Class]string{
	stats.Routable:   "yes",
	stats.Unroutable: "no",
	stats.Custom:     "yes: custom resource",
	stats.Unknown:    "no: not a known kind",
}

// WriteJSON writes the form for programs.
func (s *Sample) WriteJSON(w io.Writer) error {
	out := json.NewEncoder(w)
	out.SetIndent("", "  ")
	return out.Encode(s)
}

// Text is the form for people. The shards come first, so that a short screen cuts off only small kinds.
func (s *Sample) Text() string {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	row := func(cells ...string) { _, _ = fmt.Fprintln(table, strings.Join(cells, "\t")) }
	row(fmt.Sprintf("Keys under %q, with writes over %s.", s.Prefix, s.Window()))
	for _, shard := range s.Shards {
		if shard.Problem != "" {
			row("Shard " + shard.Name + " was not measured: " + shard.Problem)
		} else if shard.Lagged {
			row("Shard " + shard.Name + " was written faster than it could be read, so its rates are too low.")
		}
	}
	row("SHARD", "OBJECTS", "BYTES", "WRITES/S", "DB IN USE", "QUOTA")
	for _, shard := range s.Shards {
		var all Kind
		for _, k := range s.Kinds {
			if k.Shard == shard.Name {
				all.Add(k)
			}
		}
		if shard.Problem != "" {
			row(shard.Name, "-", "-", "-", "-", "-")
			continue
		}
		row(shard.Name, humanize.Comma(all.Objects), all.Size(), all.Rate(), sizeIfAny(shard.DBSizeInUse), sizeIfAny(shard.Quota))
	}
	row()
	row("KIND", "SHARD", "OBJECTS", "BYTES", "WRITES/S", "WRITTEN/S", "ROUTABLE")
	for _, k := range s.Kinds {
		row(k.Name, k.Shard, humanize.Comma(k.Objects), k.Size(), k.Rate(), sizeIfAny(int64(k.WrittenBytes)), routable[k.Class])
	}
	_ = table.Flush() // a Builder does not fail
	return text.String()
}

// Window is for how long writes were counted.
func (s *Sample) Window() time.Duration {
	return time.Duration(s.WindowSeconds * float64(time.Second)).Round(time.Millisecond)
}

// Size writes the bytes, with a tilde before an estimate.
func (k *Kind) Size() string {
	if k.Estimated {
		return "~" + humanize.IBytes(uint64(k.Bytes))
	}
	return humanize.IBytes(uint64(k.Bytes))
}

// Rate writes the writes a second.
func (k *Kind) Rate() string { return fmt.Sprintf("%.1f", k.Writes) }

func sizeIfAny(bytes int64) string {
	if bytes <= 0 {
		return "-"
	}
	return humanize.IBytes(uint64(bytes))
}
