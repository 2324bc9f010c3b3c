// Package sandbox is how the CNI plugin tells the enforcer of network policies about pods.
// It stands apart so that the plugin stays small.
package sandbox

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strings"
	"time"
)

// Socket is the enforcer's, in the node.
const Socket = "/run/slipway/network-policy.sock"

// Timeout is how long the plugin waits for a pod's rules.
const Timeout = time.Minute

// Request is about one sandbox. With no address, it says that the sandbox has gone.
type Request struct {
	ID                   string
	Address              netip.Addr
	Namespace, Name, UID string
}

// Reply follows a Request.
type Reply struct{ Error string }

// Attach returns once the rules for a pod are in force at its address. cniArgs are the runtime's CNI_ARGS.
func Attach(id string, address net.IP, cniArgs string) error {
	args := map[string]string{}
	for pair := range strings.SplitSeq(cniArgs, ";") {
		key, value, _ := strings.Cut(pair, "=")
		args[key] = value
	}

	addr, _ := netip.AddrFromSlice(address.To4())
	if err := send(Request{ID: id, Address: addr, Namespace: args["K8S_POD_NAMESPACE"], Name: args["K8S_POD_NAME"], UID: args["K8S_POD_UID"]}); err != nil {
		return fmt.Errorf("putting the pod's network policies in force: %w", err)
	}
	return nil
}

// Detach says that a sandbox has gone. It cannot fail: the enforcer is away only while the node starts or stops.
func Detach(id string) { _ = send(Request{ID: id}) }

func send(request Request) error {
	conn, err := net.Dial("unix", Socket)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()

	var reply Reply
	if err := errors.Join(conn.SetDeadline(time.Now().Add(Timeout)), json.NewEncoder(conn).Encode(request), json.NewDecoder(conn).Decode(&reply)); err != nil {
		return err
	}
	if reply.Error != "" {
		return errors.New(reply.Error)
	}
	return nil
}
