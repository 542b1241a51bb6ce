package boltstore

// Sweep takes a checkpoint that sweeps some shards, as much more traffic would.
func (s *Store) Sweep(shards int) error {
	defer s.exclude()()
	s.debt += shards * sweepDebt
	return s.commitNow(nil)
}

// ShardCount is the number of sweeps in a round.
const ShardCount = shardCount

// FreePages is the length of the list that bbolt writes in every commit.
func (s *Store) FreePages() int { return s.db.Stats().FreePageN }

// Census returns the number of keys in each bucket.
func (s *Store) Census() map[string]int {
	keys := map[string]int{}
	r := reader{db: s.db}
	_ = r.run(func() {
		for b, name := range bucketNames {
			keys[string(name)] = r.cursor(bucket(b)).Bucket().Stats().KeyN
		}
	})
	return keys
}
