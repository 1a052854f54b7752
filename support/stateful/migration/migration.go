// Package migration takes a component from a Deployment with one claim to a StatefulSet.
//
// While the old claim exists, an init container, the gate, holds each replica whose volume has no
// marker. Once the Deployment's pods have stopped, a Job mounts the old claim read-only and sends
// its files to the gates, so each volume is bound where its own pod was scheduled. Owners, modes,
// links and times are kept, or the copy fails and says why. Any part may be killed at any time.
//
// The operator calls [Migration.Prepare] before each build. The component's program calls [Main].
package migration

import (
	"errors"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
)

// Migration says where a component's data was and where it goes.
type Migration struct {
	// Deployment is deleted once the StatefulSet exists, if it mounts Claim.
	Deployment string
	// Claim is the Deployment's claim. It is never written or deleted.
	Claim string
	// StatefulSet and Volume name the destination: a claim template, or one shared claim.
	StatefulSet, Volume string
	// Program is the path of a program that calls [Main].
	Program string
	// Image holds Program. The default is the image of the container that mounts Volume.
	Image string
	// SecurityContext defaults to that container's too, which can keep only the files of its own
	// user and groups. Others take root with CHOWN, DAC_OVERRIDE, FOWNER and FSETID.
	SecurityContext *corev1.SecurityContext
}

// name is that of the Secret, the Service, the NetworkPolicy and the component.
func (m Migration) name() string { return m.StatefulSet + "-copy" }

func (m Migration) validate() error {
	var errs []error
	check := func(field, value string, problems []string) {
		if len(problems) > 0 {
			errs = append(errs, fmt.Errorf("migration: %s %q: %s", field, value, strings.Join(problems, "; ")))
		}
	}
	check("Deployment", m.Deployment, validation.IsDNS1123Subdomain(m.Deployment))
	check("Claim", m.Claim, validation.IsDNS1123Subdomain(m.Claim))
	check("StatefulSet", m.StatefulSet, validation.IsDNS1035Label(m.StatefulSet))
	check("Volume", m.Volume, validation.IsDNS1123Label(m.Volume))
	if len(m.StatefulSet) > maxSetName {
		check("StatefulSet", m.StatefulSet, []string{validation.MaxLenError(maxSetName)})
	}
	if m.Program == "" {
		check("Program", "", []string{"name the program in the image that calls migration.Main"})
	}
	return errors.Join(errs...)
}

// maxSetName is the longest name of a StatefulSet that gets pods. It leaves room for the Job's suffix.
const maxSetName = 52
