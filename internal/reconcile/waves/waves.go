// Package waves decides which planes may take the pod templates that a new operator has for them.
//
// It keeps nothing that a restart could lose: each plane's record says whether it waits or has its
// turn, and nothing begins until every plane has told.
package waves

import (
	"cmp"
	"math"
	"slices"
	"strconv"
)

// Last is the wave of a plane whose label is missing, or is no whole number.
const Last = math.MaxInt

// Of reads a plane's label.
func Of(label string) int {
	if wave, err := strconv.ParseUint(label, 10, 31); err == nil {
		return int(wave)
	}
	return Last
}

// State is what a plane means to a rollout.
type State int

const (
	// Exempt is a plane that is up to date, or that the operator must leave alone.
	Exempt State = iota
	// Waiting is one that could begin.
	Waiting
	// Unsettled is one that waits, and is not well enough to show what the change does to it.
	Unsettled
	// Unbuilt is one that the operator refuses or fails on. That may be the very fault which it is to show.
	Unbuilt
	// Rolling is one that has its turn.
	Rolling
	// Failing is one that is degraded in its turn.
	Failing
)

// Standing is a plane's place in a rollout.
type Standing struct {
	Wave  int
	State State
}

// Answer is what a plane that waits is told.
type Answer int

const (
	// Unknown is the answer until all planes have been heard.
	Unknown Answer = iota
	// Begin gives the plane its turn.
	Begin
	// Halted means that a plane is degraded in its turn.
	Halted
	// AwaitWave means that an earlier wave has not ended.
	AwaitWave
	// AwaitHealth means that the plane itself must settle first.
	AwaitHealth
	// AwaitTurn means that enough planes are rolling.
	AwaitTurn
)

// decide answers each plane that waits, by namespace. At most limit have their turn at once.
func decide(fleet map[string]Standing, limit int) map[string]Answer {
	var waiting, unbuilt []string
	current, latest, halted := Last, -1, false
	for namespace, s := range fleet {
		switch s.State {
		case Exempt:
			continue
		case Waiting, Unsettled:
			waiting, latest = append(waiting, namespace), max(latest, s.Wave)
		case Unbuilt:
			unbuilt = append(unbuilt, namespace)
		case Rolling, Failing:
			limit--
		}
		current, halted = min(current, s.Wave), halted || s.State == Failing
	}
	slices.SortFunc(waiting, cmp.Compare)
	answers := make(map[string]Answer, len(waiting))
	for _, namespace := range unbuilt {
		if wave := fleet[namespace].Wave; wave == current && wave < latest {
			answers[namespace] = AwaitHealth
		}
	}
	for _, namespace := range waiting {
		switch s := fleet[namespace]; {
		case halted:
			answers[namespace] = Halted
		case s.Wave > current:
			answers[namespace] = AwaitWave
		case s.State == Unsettled:
			answers[namespace] = AwaitHealth
		case limit <= 0:
			answers[namespace] = AwaitTurn
		default:
			answers[namespace] = Begin
			limit--
		}
	}
	return answers
}
