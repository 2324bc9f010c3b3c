// Package platform is `slipway serve`: it wires the platform's parts into one
// process. parts.go lists them, and each is defined in a file of its own.
package platform

import (
	"context"
	"io/fs"

	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/slipway-project/slipway/internal/kube/apiserver"
	"github.com/slipway-project/slipway/internal/platform/install"
)

// Part is one feature of the platform. Every field but Name is optional.
type Part struct {
	Name string

	// Groups are the API groups that Serve installs.
	Groups []*apiserver.Group
	// Manifests holds the part's .yaml files. A Role or ClusterRole whose name
	// starts with "slipway:platform:" is bound to the platform, and a webhook
	// that names the platform's Service gets its port and CA bundle.
	Manifests fs.FS

	// Serve sets up what every replica does. It is called before the port
	// opens, so it must not itself use the platform's APIs.
	Serve func(ctx context.Context, env *Env) error
	// Controllers adds the part's controllers to a manager of its own. It is
	// called on the leader, once the platform's APIs answer.
	Controllers func(ctx context.Context, env *Env, mgr manager.Manager) error
	// Stoppable lets Env.Supervise stop the controllers and start them again.
	// They get a cache of their own that ends with them, and Controllers is
	// called at every start.
	Stoppable bool
}

// Contents returns what the parts need installed.
func Contents(parts []Part) install.Contents {
	var contents install.Contents
	for _, p := range parts {
		contents.Groups = append(contents.Groups, p.Groups...)
		if p.Manifests != nil {
			contents.Manifests = append(contents.Manifests, p.Manifests)
		}
	}
	return contents
}
