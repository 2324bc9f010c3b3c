package platform

import "github.com/slipway-project/slipway/internal/brokers/samples"

func init() { register(Part{Name: "samples", Manifests: samples.Manifests}) }
