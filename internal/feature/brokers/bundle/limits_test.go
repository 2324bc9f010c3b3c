package bundle

import (
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-project/slipway/internal/feature/brokers"
	"github.com/slipway-project/slipway/internal/feature/brokers/bundle/apb"
	"github.com/slipway-project/slipway/internal/feature/brokers/bundle/offer"
	"github.com/slipway-project/slipway/internal/feature/brokers/bundle/record"
	"github.com/slipway-project/slipway/internal/feature/brokers/bundle/sandbox"
	"github.com/slipway-project/slipway/osb"
)

func backOff(w *world) {
	w.configure("broker: {retry_backoff: 1h, max_retry_backoff: 1h}")
	w.provision("db", nil)
	w.pod("provision").exit(1, "no")
	w.await("db", osb.Failed, "no")
	w.provision("db", nil)
	w.await("db", osb.InProgress, "Attempt 1 failed")
	w.until("the waiting costs no requests", func() bool {
		before := w.requests.Load()
		time.Sleep(recheck * 3 / 2)
		return w.requests.Load() == before && len(w.sandboxes()) == 0
	})

	// A scan finds a mended bundle, which need not wait.
	w.push("team/db-apb", apb.Labels([]byte(dbSpec+"description: mended")))
	cfg, err := w.broker.settings.Load(w.Context())
	w.must(err)
	_, err = offer.Scanner{Settings: w.broker.settings, Bundles: w.broker.bundles}.Scan(w.Context(), cfg, "test")
	w.must(err)
	w.pod("provision")
}

func limits(w *world) {
	w.provision("credentials", nil)
	w.pod("provision").credentials(fmt.Sprintf(`{"key": %q}`, strings.Repeat("x", sandbox.MaxValues))).exit(0, "")
	w.await("credentials", osb.Failed, "at most 40 KiB")

	w.provision("state", nil)
	r := w.pod("provision")
	w.create(&corev1.ConfigMap{ObjectMeta: r.meta(), Data: map[string]string{"key": strings.Repeat("x", maxState)}})
	r.credentials(`{"a": 1}`).exit(0, "")
	w.await("state", osb.Failed, "limit of 128 KiB")

	w.provisioned("full")
	w.must(w.broker.records.Modify(w.Context(), "full", func(inst *record.Instance) error {
		inst.Bindings = map[string]*record.Held{"earlier": {Ready: true, Request: strings.Repeat("x", maxRecord)}}
		return nil
	}))
	_, err := w.Bind(w.Context(), &osb.BindRequest{Target: target("full/app")})
	w.refused(err, brokers.ErrUnprocessable, "as many bindings as the broker can store")
}
