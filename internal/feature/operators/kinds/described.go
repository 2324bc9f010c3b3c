package kinds

import configv1 "github.com/openshift/api/config/v1"

// The kinds of config.openshift.io that software reads in order to learn what cluster it is on.
var (
	Infrastructure = described("Infrastructure", "infrastructures", "Reports the API's address, and that the cluster knows of no cloud.", nil)
	DNS            = described("DNS", "dnses", "Reports the cluster's base domain.", nil)
	Authentication = described("Authentication", "authentications", "Reports whether the platform logs users in.", nil)
	OAuth          = described("OAuth", "oauths", "Reports the source of accounts.", nil)
	Console        = described("Console", "consoles", "Reports the console's address.", nil)
	FeatureGate    = described("FeatureGate", "featuregates", "Reports that none of OpenShift's feature gates is on.", nil)

	Proxy = described("Proxy", "proxies", "Further authorities for the ConfigMaps that ask for the trusted bundle.", fields{
		"trustedCA": object("A ConfigMap with the key ca-bundle.crt.", fields{"name": text("Its name in the namespace " + ConfigNamespace + ".")}),
	})
)

func described(name, plural, about string, spec fields) *Kind {
	return &Kind{Group: configv1.GroupName, Name: name, Plural: plural, Key: cluster, about: about, spec: spec}
}
