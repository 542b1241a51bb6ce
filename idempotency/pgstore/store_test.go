package pgstore

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/idempotency/storetest"
	"github.com/toolgate/toolgate/internal/pgtest"
)

func TestContract(t *testing.T) {
	t.Parallel()
	storetest.Run(t, func(t *testing.T) storetest.Opener {
		url, dataDir := pgtest.Database(t), t.TempDir()
		return func() (idempotency.Store, error) { return Open(t.Context(), url, dataDir) }
	})
}

func TestNodesStartTogether(t *testing.T) {
	t.Parallel()
	url := pgtest.Database(t)
	var all sync.WaitGroup
	for i := range 6 {
		all.Go(func() { mustClaim(t, node(t, url), fmt.Sprint(i)) })
	}
	all.Wait()
	if summary := verify(t, node(t, url)); len(summary.Heads) != 6 {
		t.Errorf("got chains %v, want 6", summary.Heads)
	}
}

func TestNewerFormatIsRefused(t *testing.T) {
	t.Parallel()
	url := pgtest.Database(t)
	node(t, url)
	pgtest.Exec(t, url, `INSERT INTO toolgate_format VALUES (999)`)
	_, err := Open(t.Context(), url, t.TempDir())
	wantError(t, err, "format 999")
}

func TestCopiedDataFolderIsRefused(t *testing.T) {
	t.Parallel()
	url, copied := pgtest.Database(t), t.TempDir()
	original := node(t, url)
	must(t, os.WriteFile(filepath.Join(copied, NodeFile), []byte(original.Node()+"\r\n"), 0o600))
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Second)
	defer cancel()
	_, err := Open(ctx, url, copied)
	wantError(t, err, "another gateway is running as node "+original.Node())

	mustClaim(t, original, "k")
	must(t, original.Close())
	successor, err := Open(t.Context(), url, copied)
	must(t, err)
	defer successor.Close()
	mustClaim(t, successor, "l")
	if heads := verify(t, successor).Heads; len(heads) != 1 || heads[0].Seq != 2 {
		t.Errorf("got chains %v, want the original's to go on", heads)
	}
}

func TestCommitsAreSynchronous(t *testing.T) {
	t.Parallel()
	url := pgtest.Database(t)
	pgtest.Exec(t, url, `DO $$ BEGIN EXECUTE format('ALTER DATABASE %I SET synchronous_commit = off', current_database()); END $$`)
	var setting string
	must(t, node(t, url).queue.submit(t.Context(), &update{maintenance: func(b *batch) error {
		return b.conn.QueryRow(t.Context(), `SHOW synchronous_commit`).Scan(&setting)
	}}))
	if setting != "on" {
		t.Errorf("synchronous_commit is %s", setting)
	}
}

func TestErrorsHideThePassword(t *testing.T) {
	t.Parallel()
	url := pgtest.Database(t)
	address := url[strings.LastIndex(url, "@"):]
	// A parser may take the user for the host and the password's start for the port, so they are the server's own.
	host, port, _ := strings.Cut(address[1:strings.Index(address, "/")], ":")
	for _, password := range []string{"hunter2", "a@hunter2", "a/hunter2", port + "/hunter2", port + "?hunter2", port + "#hunter2", "hunter2%", "a hunter2"} {
		dataDir := t.TempDir()
		_, err := Open(t.Context(), "postgres://"+host+":"+password+address, dataDir)
		if err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("password %q: got error %v", password, err)
		}
		if left, _ := os.ReadDir(dataDir); len(left) > 0 {
			t.Errorf("a failed start left %v", left)
		}
	}
}

func TestErrorsHideAPasswordThatIsReadAsParameters(t *testing.T) {
	t.Parallel()
	direct := pgtest.Database(t)
	for _, url := range []string{direct, pgtest.Pooler(t, direct)} {
		config, err := parseURL(url)
		if err != nil {
			t.Fatal(err)
		}
		c := config.ConnConfig
		// The server reads the parameters only of a client that it has let in, so the password's start is the right one.
		query := fmt.Sprintf("postgres://%s@%s:%d/%s?password=%s", c.User, c.Host, c.Port, c.Database, c.Password)
		keywords := fmt.Sprintf("host=%s port=%d user=%s dbname=%s password=%s", c.Host, c.Port, c.User, c.Database, c.Password)
		for _, malformed := range []string{
			query + "&hunter2=x", query + "&hunter2", query + "&a.hunter2!=x", query + "&work_mem=hunter2",
			keywords + " hunter2==", keywords + " hunter2",
			keywords + " user= password=hunter2", keywords + " user=u;Password=hunter2", query + "&hunter2@x=y",
		} {
			_, err := Open(t.Context(), malformed, t.TempDir())
			if err == nil || strings.Contains(err.Error(), "hunter2") || !strings.Contains(err.Error(), "percent-encode") {
				t.Errorf("%s: got error %v", malformed, err)
			}
		}
	}
}

func TestBadUpdateFailsAlone(t *testing.T) {
	t.Parallel()
	url := pgtest.Database(t)
	s := node(t, url)
	damaged := mustClaim(t, s, "damaged")
	pgtest.Exec(t, url, `UPDATE toolgate_open_calls SET record = '\xff'`)
	pgtest.Exec(t, url, fmt.Sprintf(`ALTER TABLE toolgate_entries ADD CHECK (abs(key) <> %d)`, term("refused")))
	var all sync.WaitGroup
	for i := range 30 {
		key := map[int]string{10: damaged.Key, 20: "refused"}[i]
		all.Go(func() {
			bad := key != ""
			if !bad {
				key = fmt.Sprint(i)
			}
			if _, _, err := claim(t, s, key); (err != nil) != bad {
				t.Errorf("key %s: got error %v", key, err)
			}
		})
	}
	all.Wait()
	wantEntries(t, s, 29)
}
