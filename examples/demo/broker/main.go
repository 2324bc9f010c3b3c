// Command broker offers the demo's service, from memory.
package main

import (
	"log"
	"net/http"
	"time"

	"github.com/slipway-project/slipway/osb/osbtest"
)

func main() {
	server := http.Server{Addr: ":8080", ReadHeaderTimeout: time.Minute, Handler: osbtest.New(osbtest.Service("accounts", "free"))}
	log.Fatal(server.ListenAndServe())
}
