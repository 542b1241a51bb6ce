package boltstore

// Sweep takes a checkpoint that sweeps some shards, as much more traffic would.
func (s *Store) Sweep(shards int) error {
	defer s.exclude()()
	s.debt += shards * sweepDebt
	return s.commitNow(nil)
}

// ShardCount is the number of sweeps in a round.
const ShardCount = shardCount

// Census returns the number of keys and the bytes in use of each bucket.
func (s *Store) Census() (keys, bytes map[string]int) {
	keys, bytes = map[string]int{}, map[string]int{}
	r := reader{db: s.db}
	_ = r.run(func() {
		for b, name := range bucketNames {
			stats := r.cursor(bucket(b)).Bucket().Stats()
			keys[string(name)], bytes[string(name)] = stats.KeyN, stats.LeafAlloc+stats.BranchAlloc
		}
	})
	return keys, bytes
}
