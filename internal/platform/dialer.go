package platform

import "github.com/slipway-project/slipway/internal/kube/dialer"

func dialerPart() Part { return Part{Name: "dialer", Manifests: dialer.Manifests} }

// tenantDialer returns the dialer for every address that a tenant names.
func tenantDialer(env *Env) *dialer.Dialer { return dialer.ForCluster(env.Client, env.Namespace) }
