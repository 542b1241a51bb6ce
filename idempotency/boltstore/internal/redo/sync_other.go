//go:build !linux

package redo

import "os"

func syncData(file *os.File) error { return file.Sync() }
