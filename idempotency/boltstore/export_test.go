package boltstore

import "time"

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

// Owe makes the next ordinary commit sweep some shards.
func (s *Store) Owe(shards int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.debt += shards * sweepDebt
}

// Agings is how often every shard's young level has moved to the old one.
func (s *Store) Agings() int {
	defer s.exclude()()
	return int(s.Sweeps / (shardCount * youngRounds))
}

// RunAhead moves the store's clock, which is how it looks once the system's has gone back.
func (s *Store) RunAhead(by time.Duration) {
	defer s.exclude()()
	s.Clock = s.tick().Add(by).UnixMicro()
}
