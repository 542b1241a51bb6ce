package privacy_test

import (
	"syscall"
	"testing"

	"github.com/toolgate/toolgate/client"
	"github.com/toolgate/toolgate/internal/e2e"
	v1 "github.com/toolgate/toolgate/proto/toolgate/v1"
)

func TestASearchFindsOnlyWhatItsReaderMaySee(t *testing.T) {
	t.Parallel()
	e2e.EachStore(t, func(t *testing.T, flags ...string) {
		g := e2e.Start(t, shop, flags...)
		g.Up.On("payments", echo(200))
		paid := e2e.Call(t, g.Agent, done, "pay", order("ORD-20417"), asAda()...)
		held := e2e.Call(t, g.Agent, awaiting, "pay", order("large ord-20417"), asAda()...)
		noted := e2e.Call(t, g.Agent, done, "note", `{"about":"\u006frd-20417"}`, client.User("bob"))
		erased := e2e.Call(t, g.Agent, done, "note", `{"about":"ord-20417"}`)
		e2e.Call(t, g.Agent, done, "note", `{"about":"ord-204170"}`)
		g.CLI(0, "ledger", "erase", erased.Id)

		search := func(c *client.Client, user, text string) (ids []string) {
			for _, call := range e2e.Must(c.ListCalls(t.Context(), &v1.ListCallsRequest{User: user, Text: text}))(t).Calls {
				ids = append(ids, call.Id)
			}
			return ids
		}
		for range 2 { // as just written, and as read from the disk
			e2e.Equal(t, search(g.Auditor, "", "Ord-20417"), []string{noted.Id, held.Id, paid.Id})
			e2e.Equal(t, search(g.Auditor, "bob", "notes-1"), []string{noted.Id})
			e2e.Equal(t, search(g.Agent, "ada", "ord-20417"), []string{held.Id, paid.Id})
			e2e.Equal(t, search(g.Agent, "", "ord-20417"), nil)
			for _, secret := range []string{number, cvc, credential} {
				e2e.Equal(t, append(search(g.Auditor, "", secret), search(g.Agent, "ada", secret)...), nil)
			}
			g.Signal(syscall.SIGTERM)
			g.Exit()
			g.Restart()
		}
	})
}
