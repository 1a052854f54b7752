// Package deaths fails a test if a process or container of its plane ends or logs a panic unasked.
//
// A plane restarts what dies, so nothing else would show it. Each runtime gathers what happened as
// Death values, and Judge holds the one rule for them all.
package deaths

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// ErrUnasked is in every error that names a death.
var ErrUnasked = errors.New("nothing asked for it")

// Death is the end of a process or container, or a panic in its log, which it may have survived.
type Death struct {
	Process, Cause string
	Panic          bool
	// Ordered is true if the test killed it, or the plane stopped it on purpose.
	Ordered bool
	// Damaged is true for a member that ran on files which the test had damaged.
	Damaged bool
}

// followsRemoval knows the panic of a member that is asked for its status just as it learns of its
// removal (etcd-io/etcd#21966). It was about to stop, and no client can rule that moment out.
func (d Death) followsRemoval() bool {
	first, _, _ := strings.Cut(d.Cause, "\n")
	return strings.Contains(first, "failed to find local ID in cluster members")
}

// Allowance asks for ends that follow from what a test does. It never excuses a panic.
type Allowance struct {
	// Process is a regular expression for the whole name, and Cause one for any part of the cause.
	Process, Cause string
}

// LostLeases is for a test that keeps the controllers from renewing their Leases, on which they exit.
var LostLeases = Allowance{Process: "kube-controller-manager|kube-scheduler", Cause: `exit status (1|255)\b`}

// Covers reports whether the allowance is for that end.
func (a Allowance) Covers(d Death) bool {
	process, cause := regexp.MustCompile("^(?:"+a.Process+")$"), regexp.MustCompile(a.Cause)
	return process.MatchString(d.Process) && cause.MatchString(d.Cause)
}

// Judge returns an error for each death that nothing asked for.
func Judge(deaths []Death, allowed ...Allowance) error {
	var errs []error
	for _, d := range deaths {
		covered := slices.ContainsFunc(allowed, func(a Allowance) bool { return a.Covers(d) })
		switch {
		case d.Damaged, d.followsRemoval():
		case d.Panic:
			errs = append(errs, fmt.Errorf("%s logged a panic, and %w: %s", d.Process, ErrUnasked, d.Cause))
		case !d.Ordered && !covered:
			errs = append(errs, fmt.Errorf("%s ended, and %w: %s", d.Process, ErrUnasked, d.Cause))
		}
	}
	return errors.Join(errs...)
}
