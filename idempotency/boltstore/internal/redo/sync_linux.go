package redo

import (
	"os"
	"syscall"
	"time"
)

// syncData leaves out the file's time of change, which would cost a second write to the disk.
func syncData(file *os.File) error {
	for {
		err := syscall.Fdatasync(int(file.Fd()))
		if err != syscall.EINTR {
			return os.NewSyscallError("fdatasync", err)
		}
	}
}

// shortSleep is time.Sleep, which in an idle process on Linux lasts at least a millisecond.
func shortSleep(d time.Duration) {
	_ = syscall.Nanosleep(new(syscall.NsecToTimespec(int64(d))), nil) // a signal only ends it early
}
