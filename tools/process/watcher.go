package process

import (
	"fmt"
	"io"
	"io/fs"
	"os/exec"
	"sync"

	"github.com/toolgate/toolgate/errors"
)

// watchScript keeps a list of process groups and kills them when its stdin ends, which the kernel
// sees to however the gateway dies. It is a shell, not a copy of this binary, so that
// killing the gateway by name spares it.
const watchScript = `
trap '' HUP INT TERM
groups=' '
while read -r change id; do
	case $change in
	+) groups="$groups-$id " ;;
	-) groups="${groups%% -$id *} ${groups#* -$id }" ;;
	esac
done
[ "$groups" = ' ' ] && exit
kill -s TERM -- $groups
sleep 1
kill -s KILL -- $groups
`

// watcher is the one for this process, since the process's own death is what it watches for.
var watcher = groupWatcher{groups: map[int]bool{}}

type groupWatcher struct {
	mu     sync.Mutex
	groups map[int]bool
	shell  io.Writer // its stdin, or nil if none runs
}

// start starts cmd, which must lead a group, under watch.
func (w *groupWatcher) start(cmd *exec.Cmd) error {
	w.mu.Lock()
	err := w.ensureShell()
	w.mu.Unlock()
	if err != nil {
		return fmt.Errorf("starting the process watcher: %w", err)
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.groups[cmd.Process.Pid] = true
	w.tell('+', cmd.Process.Pid)
	return nil
}

func (w *groupWatcher) forget(group int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.groups, group)
	w.tell('-', group)
}

// tell replaces a shell that someone has killed. If that fails too, the next start reports it.
func (w *groupWatcher) tell(change rune, group int) {
	if w.shell != nil {
		if _, err := fmt.Fprintf(w.shell, "%c %d\n", change, group); err == nil {
			return
		}
	}
	w.shell = nil
	_ = w.ensureShell()
}

func (w *groupWatcher) ensureShell() error {
	if w.shell != nil {
		return nil
	}
	cmd := exec.Command("/bin/sh", "-c", watchScript)
	cmd.Dir, cmd.Env, cmd.SysProcAttr = "/", Program{}.environment(), ownGroup()
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); errors.Is(err, fs.ErrNotExist) {
		w.shell = io.Discard // Only a bare container has no shell, and there everything ends with the gateway.
		return nil
	} else if err != nil {
		return err
	}
	go func() { _ = cmd.Wait() }()
	w.shell = stdin
	for group := range w.groups {
		fmt.Fprintf(stdin, "+ %d\n", group)
	}
	return nil
}
