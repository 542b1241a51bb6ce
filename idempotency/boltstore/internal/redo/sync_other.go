//go:build !linux

package redo

import (
	"os"
	"time"
)

func syncData(file *os.File) error { return file.Sync() }

func shortSleep(d time.Duration) { time.Sleep(d) }
