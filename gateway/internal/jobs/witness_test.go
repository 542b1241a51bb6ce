package jobs

import (
	"os"
	"testing"

	"github.com/toolgate/toolgate/gateway/internal/position"
	"github.com/toolgate/toolgate/gateway/settings"
)

func TestTheWitnessTellsARestartFromAStoreThatWentBack(t *testing.T) {
	folder := t.TempDir()
	onNode(t, settings.Config{}, func(n *node) {
		liveOnce := func() (historyLost bool) {
			witness := &Witness{Records: n.records, Files: &position.Files{Dir: folder}}
			n.check(witness.Load())
			defer witness.Close()
			n.check(witness.RunOnce(n.t.Context()))
			n.succeeded()
			return settings.HistoryLost(n.records.Settings.Current().Stored)
		}
		liveOnce()
		n.check(n.Close())
		earlier, err := os.ReadFile(n.path)
		n.check(err)
		n.open()
		if liveOnce() {
			n.t.Fatal("a restart was taken for lost history")
		}
		n.check(n.Close())
		n.check(os.WriteFile(n.path, earlier, 0o600))
		n.open()
		if !liveOnce() {
			n.t.Fatal("the earlier copy was not noticed")
		}
	})
}
