package layout

import (
	"fmt"

	"github.com/shardplane/shardplane/internal/apiserver/kubebin"
	"github.com/shardplane/shardplane/internal/router"
)

// The processes that a plane has only for a change.
const (
	Mover = "mover"
	// Front passes the API's port on to an apiserver that has replaced the first, until the plane stops.
	Front = "front"
)

// Recorder is the process of continuous backup.
const Recorder = "recorder"

// APIServerSlot names the process, and the log, of a set's apiserver.
func APIServerSlot(set int) string {
	if set == 1 {
		return kubebin.APIServer
	}
	return fmt.Sprintf("%s-%d", kubebin.APIServer, set)
}

// NextSuffix and FormerSuffix end the slots of an apiserver that is to replace the one that serves, and of the one that it has replaced.
const (
	NextSuffix   = "-next"
	FormerSuffix = "-former"
)

// SlotOf names the process of one of the Programs.
func (p *Plane) SlotOf(program string) string {
	if program == kubebin.APIServer {
		return APIServerSlot(p.Record.ServerSet())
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
	all = append(all, Process{router.Name, RouterSlot(p.Record.ServerSet())})
	for _, program := range Programs {
		all = append(all, Process{program, p.SlotOf(program)})
	}
	all = append(all, Process{kubebin.APIServer + NextSuffix, p.SlotOf(kubebin.APIServer) + NextSuffix})
	if m := p.Record.Move; m != nil && !m.Live() {
		all = append(all, Process{kubebin.APIServer + "-aside", APIServerSlot(m.ServerSet())})
		all = append(all, Process{router.Name + "-aside", RouterSlot(m.ServerSet())})
	}
	return append(all, Process{Recorder, Recorder}, Process{Mover, Mover}, Process{Front, Front})
}
