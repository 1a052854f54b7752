package record

// Trust is how far the rotations of the plane's authorities have come.
type Trust struct{}
