package boltfile

import "syscall"

// bbolt writes its whole list of free pages in every commit, so pruning a few gigabytes would slow
// every later call. Surplus pages are therefore reserved, by filling them with zeros in the Spare bucket,
// and are released again as the log needs them.
const (
	minFreePages = 512
	maxFreePages = 2048
	maxReserved  = 512  // in one commit
	maxReleased  = 4096 // likewise
)

// halfPage fills a page in pairs, as bbolt keeps at least two keys in each.
var halfPage = make([]byte, pageSize/2-64)

type spares struct {
	size int64 // the pages in the file at the last BalanceFreePages
	// slack is the free pages that are allowed beyond the maximum, because a large value needs its pages in a row.
	slack int64
}

// BalanceFreePages reserves or releases some pages, to keep bbolt's free list short but not empty.
func (f *File) BalanceFreePages(tx *Tx) {
	s := &f.spares
	free, size := int64(f.DB.Stats().FreePageN), tx.tx.Size()/pageSize
	switch {
	case size > s.size && s.size > 0:
		s.slack += tx.release(min(2*(size-s.size)+minFreePages, maxReleased))
	case free < minFreePages:
		tx.release(minFreePages)
	case free > maxFreePages+s.slack:
		tx.reserve(min(free-maxFreePages-s.slack, maxReserved))
	}
	s.size = size
}

// HasRoom reports whether a number of pages can be written, by writing them and freeing them again.
func (f *File) HasRoom(pages int64) bool {
	release := func(tx *Tx) { tx.release(pages) }
	if f.Update(release) != nil {
		return false
	}
	f.Preallocate()
	return f.UpdateLeavingRoom(func(tx *Tx) { tx.reserve(pages) }) == nil && f.Update(release) == nil
}

func (t *Tx) reserve(pages int64) {
	next := uint64(0)
	if last := t.Nearest(Spare, EndOfLog, Backwards); last != Nowhere {
		next = last + 1
	}
	for i := range uint64(2 * pages) {
		t.Put(Spare, PositionKey(next+i), halfPage)
	}
}

// release frees up to a number of pages, and returns how many.
func (t *Tx) release(pages int64) int64 {
	var edits []Edit
	for key := range t.From(Spare, nil) {
		if int64(len(edits)) == 2*pages {
			break
		}
		edits = append(edits, Deletion(Spare, key))
	}
	t.Apply(edits)
	return int64(len(edits) / 2)
}

// Space returns the file's size, and the bytes that it can still take: in its own unused pages, and on its disk.
func (f *File) Space() (size, free int64, err error) {
	file := f.preallocator.file
	info, err := file.Stat()
	if err != nil {
		return 0, 0, err
	}
	var disk syscall.Statfs_t
	if err := syscall.Fstatfs(int(file.Fd()), &disk); err != nil {
		return 0, 0, err
	}
	tx := f.Read()
	unused := int64(f.DB.Stats().FreePageN)
	err = tx.Run(func() { unused += tx.reserved() })
	return info.Size(), int64(disk.Bavail)*int64(disk.Bsize) + unused*pageSize, err //nolint:unconvert // macOS needs it
}

// reserved counts the pages in the Spare bucket, whose keys have no gaps.
func (t *Tx) reserved() int64 {
	last := t.Nearest(Spare, EndOfLog, Backwards)
	if last == Nowhere {
		return 0
	}
	return int64(last-t.Nearest(Spare, 0, Forwards)+1) / 2
}
