package heal

// missingCompactionKey covers a history that Shardplane's present code did not found: a pod keeps
// its image until its template changes, and volumes can come back from any time.
func missingCompactionKey(s Observation) *Step {
	healthy := s.State.Healthy()
	if len(healthy) == 0 || !healthy[0].LacksCompactionKey || s.State.NoSpace() || s.State.Split() {
		return nil
	}
	return &Step{Action: AddCompactionKey}
}
