package redo

import (
	"os"
	"syscall"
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
