package controller

import (
	"context"

	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
)

// advanceRotations runs after the objects are applied, and the record is saved after it.
func (p *pass) advanceRotations(context.Context) error { return nil }

func (r *reconciler) watchCertificates(ctrl.Manager, *builder.Builder) error { return nil }
