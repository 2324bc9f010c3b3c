package cli

import "github.com/slipway-project/slipway/internal/cli/users"

func init() {
	registerLocal(groupCluster, users.NewUser)
	register(groupProjects, users.NewLogin, users.NewLogout, users.NewWhoami)
}
