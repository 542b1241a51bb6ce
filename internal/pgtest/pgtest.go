// Package pgtest gives tests a real PostgreSQL.
package pgtest

import (
	"context"
	"crypto/rand"
	"net/url"
	"os"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
)

// Variable holds the URL of the server that tests share. dev/with-postgres sets it, and so does `make test`.
const Variable = "TOOLGATE_TEST_POSTGRES"

func shared(t testing.TB) string {
	t.Helper()
	server := os.Getenv(Variable)
	if server == "" {
		t.Skip("this test needs PostgreSQL: run it through `make test` or dev/with-postgres")
	}
	return server
}

// Database returns the URL of an empty database, which is dropped when the test ends.
func Database(t testing.TB) string {
	t.Helper()
	server, name := shared(t), "test_"+strings.ToLower(rand.Text())
	Exec(t, server, "CREATE DATABASE "+name)
	t.Cleanup(func() { Exec(t, server, "DROP DATABASE "+name+" WITH (FORCE)") })
	database := parse(t, server)
	database.Path = name
	return database.String()
}

// Exec runs SQL on a connection of its own.
func Exec(t testing.TB, url, sql string) {
	t.Helper()
	ctx := context.Background() // The test's own is cancelled before its cleanups run.
	conn, err := pgx.Connect(ctx, url)
	must(t, err)
	defer func() { must(t, conn.Close(ctx)) }()
	_, err = conn.Exec(ctx, sql)
	must(t, err)
}

func parse(t testing.TB, text string) *url.URL {
	t.Helper()
	parsed, err := url.Parse(text)
	must(t, err)
	return parsed
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
