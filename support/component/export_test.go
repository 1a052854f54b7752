package component

// AgeMisses makes the engine's memory of missing kinds old enough to be checked again.
func (e *Engine[O]) AgeMisses() {
	for gvk, at := range e.misses.at {
		e.misses.at[gvk] = at.Add(-rediscoverAfter)
	}
}
