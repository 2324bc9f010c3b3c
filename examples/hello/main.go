// Command hello is the demo's app. It answers with the account that its service binding gave it.
package main

import (
	"fmt"
	"log"
	"net/http"
	"os"
	"time"
)

func main() {
	user := os.Getenv("username")
	if user == "" || os.Getenv("password") == "" {
		log.Fatal("no binding: the variables username and password are not set")
	}
	pod, _ := os.Hostname()
	server := http.Server{Addr: ":8080", ReadHeaderTimeout: time.Minute, Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, "Hello from %s, bound as %s\n", pod, user)
	})}
	log.Fatal(server.ListenAndServe())
}
