package defrag

// Decide lets the external tests, which may import testshard, give a state of their own.
var Decide = Shard.decide
