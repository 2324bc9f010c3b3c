package cli

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/slipway-project/slipway/osb"
	"github.com/slipway-project/slipway/osb/osbtest"
)

const schema = `{"type": "object", "additionalProperties": false, "required": ["owner"], "properties": {
	"owner": {"type": "string", "description": "Who pays"},
	"size": {"type": "integer", "default": 1},
	"backups": {"type": "boolean"},
	"password": {"type": "string"},
	"release": {"enum": ["9.6", "10"]}}}`

// database has a name of its own in each transcript, since a cluster-wide broker's classes are seen by all.
func database(project, version string) osb.Service {
	service := osbtest.Service("db-"+project, "dev", "prod")
	for i := range service.Plans {
		plan := &service.Plans[i]
		plan.Schemas.Instance.Create.Parameters, plan.Schemas.Instance.Update.Parameters = []byte(schema), []byte(schema)
		plan.MaintenanceInfo = &osb.MaintenanceInfo{Version: version}
	}
	return service
}

type brokerKey struct{}

// serveBroker serves a broker to user:secret at $BROKER, and the transcript's files at $FILES.
func serveBroker(env *testscript.Env, project string) {
	broker := osbtest.New(database(project, "1.0.0"))
	mux := http.NewServeMux()
	mux.Handle("/files/", http.StripPrefix("/files", http.FileServer(http.Dir(env.WorkDir))))
	mux.HandleFunc("/v2/", func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); user != "user" || password != "secret" {
			http.Error(w, "{}", http.StatusUnauthorized)
			return
		}
		broker.ServeHTTP(w, r)
	})
	server := httptest.NewServer(mux)
	env.Defer(server.Close)
	env.Values[brokerKey{}] = broker
	env.Setenv("BROKER", server.URL)
	env.Setenv("FILES", server.URL+"/files")
	env.Setenv("CLASS", "db-"+project)
}

// scriptBroker is the transcripts' command:
//
//	broker holds                     print how many instances and bindings it has
//	broker last KIND                 print the body of the last such request
//	broker offer VERSION             change the version of its plans
//	broker fail KIND STATUS          fail such requests from now on
//	broker mend KIND                 stop failing them
//	broker slow KIND DESCRIPTION     make the next such request asynchronous, until "mend poll"
func scriptBroker(ts *testscript.TestScript, _ bool, args []string) {
	broker := ts.Value(brokerKey{}).(*osbtest.Broker)
	switch kind := osbtest.Kind(args[min(1, len(args)-1)]); args[0] {
	case "holds":
		fmt.Fprintf(ts.Stdout(), "%d instances, %d bindings\n", len(broker.Instances()), len(broker.Bindings()))
	case "last":
		requests := broker.Requests(kind)
		fmt.Fprintf(ts.Stdout(), "%s\n", requests[len(requests)-1].Body)
	case "offer":
		broker.Offer(database(ts.Getenv("PROJECT"), args[1]))
	case "fail":
		status, err := strconv.Atoi(args[2])
		ts.Check(err)
		broker.Script(kind, osbtest.Reply{Status: status, Body: `{"description": "out of disks"}`, Forever: true})
	case "mend":
		broker.Script(kind)
	case "slow":
		broker.Script(kind, osbtest.Reply{Status: http.StatusAccepted, Body: "{}", Act: true})
		broker.Script(osbtest.Poll, osbtest.Reply{Status: http.StatusOK, Body: fmt.Sprintf(`{"state": "in progress", "description": %q}`, args[2]), Forever: true})
	default:
		ts.Fatalf("unknown: broker %s", args[0])
	}
}
