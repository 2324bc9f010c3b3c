// Command guestbook is the demo's app. It stores each visit as a row in the
// PostgreSQL that its binding names, and answers with the latest rows.
package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/signal"
	"syscall"
	"time"

	_ "github.com/lib/pq"
)

func main() {
	address := url.URL{
		Scheme: "postgres", Host: net.JoinHostPort(os.Getenv("DB_HOST"), os.Getenv("DB_PORT")), Path: os.Getenv("DB_NAME"),
		User: url.UserPassword(os.Getenv("DB_USER"), os.Getenv("DB_PASSWORD")), RawQuery: "sslmode=disable",
	}
	db, err := sql.Open("postgres", address.String())
	if err != nil {
		log.Fatal(err)
	}
	http.HandleFunc("GET /healthz", func(w http.ResponseWriter, r *http.Request) {
		if err := db.PingContext(r.Context()); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
		}
	})
	http.HandleFunc("GET /{$}", func(w http.ResponseWriter, r *http.Request) {
		if err := visit(r.Context(), db, w); err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
		}
	})
	server := &http.Server{Addr: ":8080", ReadHeaderTimeout: time.Minute}
	go func() {
		if err := server.ListenAndServe(); !errors.Is(err, http.ErrServerClosed) {
			log.Fatal(err)
		}
	}()

	stopping, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	<-stopping.Done()
	time.Sleep(time.Second) // The router learns of the stop at the same moment as the pod.
	_ = server.Shutdown(context.Background())
}

func visit(ctx context.Context, db *sql.DB, page io.Writer) error {
	if _, err := db.ExecContext(ctx, `CREATE TABLE IF NOT EXISTS visits (id serial PRIMARY KEY, at timestamptz DEFAULT now(), pod text)`); err != nil {
		return err
	}
	pod, _ := os.Hostname()
	if _, err := db.ExecContext(ctx, `INSERT INTO visits (pod) VALUES ($1)`, pod); err != nil {
		return err
	}
	rows, err := db.QueryContext(ctx, `SELECT id, at, pod FROM visits ORDER BY id DESC LIMIT 10`)
	if err != nil {
		return err
	}
	defer func() { _ = rows.Close() }()
	fmt.Fprintln(page, "The latest visits, from PostgreSQL:")
	for rows.Next() {
		var id int
		var at time.Time
		if err := rows.Scan(&id, &at, &pod); err != nil {
			return err
		}
		fmt.Fprintf(page, "  visit %d at %s, served by %s\n", id, at.Format(time.TimeOnly), pod)
	}
	return rows.Err()
}
