package rig

import (
	"slices"
	"time"

	"github.com/prometheus/procfs"
)

// These read Linux's /proc, and give zero where there is none.

// CPU is the processor time that the system has used, with that of its children and its database.
func (s *System) CPU() time.Duration {
	roots := []int{s.database}
	for _, p := range s.processes {
		roots = append(roots, p.cmd.Process.Pid)
	}
	roots = slices.DeleteFunc(roots, func(pid int) bool { return pid == 0 })
	all, _ := procfs.AllProcs()
	var ticks int
	for _, p := range all {
		if stat, err := p.Stat(); err == nil && (slices.Contains(roots, stat.PID) || slices.Contains(roots, stat.PPID)) {
			ticks += int(stat.UTime+stat.STime) + stat.CUTime + stat.CSTime
		}
	}
	return time.Duration(ticks) * 10 * time.Millisecond
}

// Memory is the resident bytes of the system's processes that no file backs (RssAnon).
func (s *System) Memory() (bytes float64) {
	for _, p := range s.processes {
		if proc, err := procfs.NewProc(p.cmd.Process.Pid); err == nil {
			status, _ := proc.NewStatus()
			bytes += float64(status.RssAnon)
		}
	}
	return bytes
}

func parentOf(pid int) int {
	proc, err := procfs.NewProc(pid)
	if err != nil {
		return 0
	}
	stat, _ := proc.Stat()
	return stat.PPID
}
