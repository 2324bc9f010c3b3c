package cli

import "github.com/slipway-project/slipway/internal/cli/services"

func init() {
	register(groupServices, services.NewMarketplace, services.NewProvision, services.NewUpdate, services.NewDeprovision,
		services.NewBind, services.NewRotate, services.NewUnbind, services.NewBroker)
}
