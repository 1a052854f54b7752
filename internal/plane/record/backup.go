package record

import (
	"time"

	"github.com/shardplane/shardplane/api/v1alpha1"
)

// Backups is how far the plane's backups have come. What it points at is replaced, never changed.
type Backups struct {
	Running *BackupRun `json:"running,omitempty"`
	// Schedule is the spec's. Met is when it was set, or when its latest backup that succeeded began.
	Schedule string    `json:"schedule,omitempty"`
	Met      time.Time `json:"met,omitzero"`
	// Missed is when a scheduled backup last failed, unless one has succeeded since.
	Missed  time.Time               `json:"missed,omitzero"`
	Success *v1alpha1.BackupOutcome `json:"success,omitempty"`
	Failure *v1alpha1.BackupOutcome `json:"failure,omitempty"`
	Answer  v1alpha1.RequestStatus  `json:"answer,omitzero"`
}

// BackupRun is the order for one backup.
type BackupRun struct {
	ID       string                  `json:"id"`
	Since    time.Time               `json:"since"`
	Settings v1alpha1.BackupSettings `json:"settings"`
	// Keep is how many scheduled backups stay. It is zero for one that was requested.
	Keep int `json:"keep,omitempty"`
}
