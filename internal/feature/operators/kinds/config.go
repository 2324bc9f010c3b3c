package kinds

import (
	configv1 "github.com/openshift/api/config/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// ConfigNamespace holds what the configuration refers to by name.
const ConfigNamespace = "openshift-config"

var (
	cluster       = client.ObjectKey{Name: "cluster"}
	auditProfiles = []string{"None", "Default", "WriteRequestBodies", "AllRequestBodies"}
)

// The kinds of config.openshift.io.
var (
	Image = &Kind{
		Group: configv1.GroupName, Name: "Image", Plural: "images", Key: cluster,
		about: "Where images may come from, and the names of the built-in registry.",
		spec: fields{
			"allowedRegistriesForImport": list("The registries that image streams may name. Empty allows all.", required(object("", fields{
				"domainName": text("A host, with a port if it is not the usual one. It may hold the wildcards * and ?."),
				"insecure":   {Type: "boolean", Description: "Makes the usual port 80, and not 443."},
			}), "domainName")),
			"externalRegistryHostnames": list("Further names of the built-in registry. Image streams show the first.", text("")),
			"imageStreamImportMode":     choice("For imports that name no mode. PreserveOriginal keeps all of an image's platforms.", "", "Legacy", "PreserveOriginal"),
			"registrySources": object("Governs imports, and the pulls of the embedded cluster's node.", fields{
				"allowedRegistries":  list("If set, all others are refused.", text("")),
				"blockedRegistries":  list("These are refused.", text("")),
				"insecureRegistries": list("These may use plain HTTP, or a certificate that cannot be verified.", text("")),
			}),
		},
	}

	APIServer = &Kind{
		Group: configv1.GroupName, Name: "APIServer", Plural: "apiservers", Key: cluster,
		about:   "Settings of the embedded cluster's kube-apiserver. A change restarts it.",
		initial: map[string]any{"audit": map[string]any{"profile": "None"}},
		spec: fields{
			"additionalCORSAllowedOrigins": list("Regular expressions for the origins from which browsers may call the API.", text("")),
			"audit": object("What goes into logs/audit.log in the data folder.", fields{
				"profile": choice("The default is None.", auditProfiles...),
				"customRules": list("Profiles for groups of users. The first that matches applies.", required(object("", fields{
					"group": text(""), "profile": choice("", auditProfiles...),
				}), "group", "profile")),
			}),
			"tlsSecurityProfile": object("The TLS versions and ciphers to offer.", fields{
				"type": choice("The default is Intermediate.", "", "Old", "Intermediate", "Modern", "Custom"),
				"custom": object("For the type Custom.", fields{
					"minTLSVersion": choice("", "VersionTLS10", "VersionTLS11", "VersionTLS12", "VersionTLS13"),
					"ciphers":       list("By their OpenSSL or IANA names. Those of TLS 1.3 cannot be chosen.", text("")),
				}),
			}),
		},
	}

	Ingress = &Kind{
		Group: configv1.GroupName, Name: "Ingress", Plural: "ingresses", Key: cluster,
		about: "The domain of the host names that new routes are given.",
		spec: fields{
			"domain":     text("If empty, it is filled in with the domain that the platform was started with."),
			"appsDomain": text("If set, it is used in place of domain."),
		},
	}

	Network = &Kind{
		Group: configv1.GroupName, Name: "Network", Plural: "networks", Key: cluster,
		about: "Reports the address ranges of pods and Services.",
	}

	Project = &Kind{
		Group: configv1.GroupName, Name: "Project", Plural: "projects", Key: cluster,
		about: "What requested projects start with.",
		spec: fields{
			"projectRequestTemplate": object("A template whose objects are added to each requested project.", fields{
				"name": text("Its name in the namespace " + ConfigNamespace + "."),
			}),
		},
	}

	ClusterVersion = &Kind{
		Group: configv1.GroupName, Name: "ClusterVersion", Plural: "clusterversions", Key: client.ObjectKey{Name: "version"},
		about: "Reports the platform's version, and the versions that it has run.",
		spec:  fields{"clusterID": text("Tells this cluster from others.")},
		columns: []column{
			{Name: "Version", Type: "string", JSONPath: ".status.desired.version"},
			conditionColumn("Available", "Available", "status"),
			conditionColumn("Progressing", "Progressing", "status"),
			conditionColumn("Since", "Progressing", "lastTransitionTime"),
			conditionColumn("Status", "Progressing", "message"),
		},
	}

	ClusterOperator = &Kind{
		Group: configv1.GroupName, Name: "ClusterOperator", Plural: "clusteroperators", shortNames: []string{"co"},
		about:   "Reports the health of one part of the platform.",
		columns: healthColumns(column{Name: "Version", Type: "string", JSONPath: `.status.versions[?(@.name=="operator")].version`}),
	}
)
