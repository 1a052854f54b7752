package layout

import (
	"fmt"

	"github.com/shardplane/shardplane/internal/apiserver/kubebin"
)

// The processes that only a move needs.
const (
	Mover = "mover"
	// Front passes the API's port on to the apiserver of a later layout, until the plane stops.
	Front = "front"
)

// APIServerSlot names the process, and the log, of a layout's apiserver.
func APIServerSlot(layout int) string {
	if layout == 1 {
		return kubebin.APIServer
	}
	return fmt.Sprintf("%s-%d", kubebin.APIServer, layout)
}

// SlotOf names the process of one of the Programs.
func (p *Plane) SlotOf(program string) string {
	if program == kubebin.APIServer {
		return APIServerSlot(p.Record.Layout)
	}
	return program
}

// Process is one that may run. The apiserver that serves has its program's Name, whichever its Slot.
type Process struct{ Name, Slot string }

// Processes lists the supervisor, and then what it may run, in the order of starting.
func (p *Plane) Processes() []Process {
	all := []Process{{Supervisor, Supervisor}}
	for _, s := range p.Running() {
		for _, name := range s.MemberNames() {
			all = append(all, Process{name, name})
		}
	}
	for _, program := range Programs {
		all = append(all, Process{program, p.SlotOf(program)})
	}
	if m := p.Record.Move; m != nil {
		all = append(all, Process{kubebin.APIServer + "-aside", APIServerSlot(m.Other.Number)})
	}
	return append(all, Process{Mover, Mover}, Process{Front, Front})
}
