package datadir

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"syscall"
	"time"

	"github.com/go-json-experiment/json"
)

const serverFile = "server.json"

// Errors about who holds a folder.
var (
	ErrInUse    = errors.New("another toolgate is using the data folder")
	ErrNoServer = errors.New("no server is running")
)

// Server says where a running server listens.
type Server struct {
	URL  string `json:"url"`
	GRPC string `json:"grpc"`
	PID  int    `json:"pid"`
	// Cert is the path of its certificate, if it uses TLS.
	Cert string `json:"cert,omitzero"`
	// Config is the path of the configuration that it started with, if any.
	Config string `json:"config,omitzero"`
}

// Lock is one process's hold on a folder. It ends with the process, so the address that
// a killed server left behind is never sent a token.
type Lock struct{ file *os.File }

// Lock makes the folder if need be, and takes it.
func (d Dir) Lock() (*Lock, error) {
	if err := os.MkdirAll(string(d), 0o700); err != nil {
		return nil, fmt.Errorf("making the data folder: %w", err)
	}
	file, err := os.OpenFile(d.File(serverFile), os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, fmt.Errorf("opening the data folder: %w", err)
	}
	// A command that is looking for the server holds the lock for an instant.
	for tries := 1; ; tries++ {
		err = tryLock(file, syscall.LOCK_EX)
		if !errors.Is(err, ErrInUse) || tries == 50 {
			break
		}
		time.Sleep(10 * time.Millisecond)
	}
	if err == nil {
		err = file.Truncate(0)
	}
	if err != nil {
		_ = file.Close()
		return nil, fmt.Errorf("%w: %s%s", err, d, d.howToFree())
	}
	return &Lock{file}, nil
}

// howToFree is empty unless a gateway holds the folder, since nothing else can be stopped by that command.
func (d Dir) howToFree() string {
	running, err := d.Server()
	if err != nil {
		return ""
	}
	return fmt.Sprintf(`; run "toolgate stop" to end the gateway at %s`, running.URL)
}

func tryLock(file *os.File, how int) error {
	err := syscall.Flock(int(file.Fd()), how|syscall.LOCK_NB)
	if errors.Is(err, syscall.EWOULDBLOCK) {
		return ErrInUse
	}
	return err
}

// Announce tells other commands where the server listens.
func (l *Lock) Announce(server Server) error { return json.MarshalWrite(l.file, server) }

// Close releases the folder.
func (l *Lock) Close() error { return errors.Join(l.file.Truncate(0), l.file.Close()) }

// Server returns the server that runs on the folder, or ErrNoServer, as it does for one that is still starting.
func (d Dir) Server() (server Server, err error) {
	none := fmt.Errorf("%w on the data folder %s", ErrNoServer, d)
	file, err := os.Open(d.File(serverFile))
	if errors.Is(err, fs.ErrNotExist) {
		return server, none
	} else if err != nil {
		return server, err
	}
	defer file.Close()
	if !errors.Is(tryLock(file, syscall.LOCK_SH), ErrInUse) {
		return server, none
	}
	text, err := io.ReadAll(file)
	if err == nil && json.Unmarshal(text, &server) != nil {
		return Server{}, none
	}
	return server, err
}
