package platform

import "github.com/slipway-project/slipway/internal/feature/brokers/samples"

func samplesPart() Part { return Part{Name: "samples", Manifests: samples.Manifests} }
