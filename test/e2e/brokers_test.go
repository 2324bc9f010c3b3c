package e2e

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/v1/mutate"

	"github.com/slipway-project/slipway/internal/feature/brokers/bundle/apb"
	"github.com/slipway-project/slipway/test/testcluster"
)

// oldBundle is a bundle of runtime 1. It hands its own arguments over as credentials, and then cannot be removed.
const oldBundle = `
if [ "$1" = deprovision ]; then echo "cannot reach the vendor with $3"; exit 3; fi
[ -n "$POD_NAME" ] && [ "$2" = --extra-vars ] || exit 1
echo "$3" | base64 >/tmp/credentials
printf '#!/bin/sh\ncat /tmp/credentials; rm /tmp/credentials' >/tmp/broker-bind-creds
chmod +x /tmp/broker-bind-creds
while [ -f /tmp/credentials ]; do sleep 0.5; done
`

const oldBundleOrder = `
apiVersion: servicecatalog.k8s.io/v1beta1
kind: ServiceInstance
metadata: {name: old}
spec:
  clusterServiceClassExternalName: localregistry-old-apb
  clusterServicePlanExternalName: dev
  parameters: {password: "pa$$word-$(POD_NAME)"}
---
apiVersion: servicecatalog.k8s.io/v1beta1
kind: ServiceBinding
metadata: {name: old}
spec: {instanceRef: {name: old}}
`

func TestAPushedBundleRunsOnARealPod(t *testing.T) {
	c := cluster(t)
	t.Parallel()
	p := c.Project(t)
	shows := func(want string, args ...string) (out string) {
		t.Helper()
		testcluster.Eventually(t, func() (err error) {
			if out, err = p.TryOC(args...); err != nil || !strings.Contains(out, want) {
				return errors.Join(err, fmt.Errorf("%q is not in %q", want, out))
			}
			return nil
		})
		return out
	}
	image := testcluster.BusyboxImage(t, "")
	file, err := image.ConfigFile()
	if err != nil {
		t.Fatal(err)
	}
	config := file.Config
	config.Entrypoint, config.Cmd, config.Env = []string{"/bin/sh", "-c", oldBundle, "sh"}, nil, []string{"PATH=/bin:/tmp"}
	config.Labels = apb.Labels([]byte("{version: 1.0, name: old-apb, bindable: true, plans: [{name: dev, parameters: [{name: password, type: string}]}]}"))
	delete(config.Labels, apb.RuntimeLabel)
	if image, err = mutate.Config(image, config); err != nil {
		t.Fatal(err)
	}
	c.PushImage(t, "openshift/old-apb:latest", image)

	p.OCWithInput(oldBundleOrder, "create", "-f", "-")
	shows("pa$$word-$(POD_NAME) dev "+p.Name, "get", "secret", "old", "-o",
		"go-template={{base64decode .data.password}} {{base64decode .data._apb_plan_id}} {{base64decode .data.namespace}}")

	// The instance keeps its bundle's image, and can still run it.
	p.OC("delete", "-n", "openshift", "imagestream/old-apb")
	shows("true", "get", "clusterserviceclass", apb.ClassID("localregistry-old-apb"), "-o", "jsonpath={.status.removedFromBrokerCatalog}")
	digest, err := image.Digest()
	if err != nil {
		t.Fatal(err)
	}
	shows(digest.String(), "get", "-n", "openshift-ansible-service-broker", "imagestreams", "-o", "jsonpath={.items[*].status.tags[0].items[0].image}")
	p.OC("delete", "--wait=false", "servicebinding/old", "serviceinstance/old")
	status := shows("cannot reach the vendor", "get", "serviceinstance", "old", "-o", "jsonpath={.status.conditions[*].message}")
	if strings.Contains(status, "word-") || !strings.Contains(status, "exit code 3") {
		t.Errorf("the status is %s", status)
	}
	p.OC("annotate", "serviceinstance/old", "servicecatalog.k8s.io/abandon=true")
}
