package platform

// Parts returns the parts that run on any cluster, in the order in which they are set up.
func Parts() []Part {
	return []Part{
		// Who may do what.
		loginPart(),
		authorizationPart(),
		projectsPart(),
		securityPart(),
		dialerPart(),

		// Applications.
		appsPart(),
		imagesPart(),
		cachedPullsPart(),
		buildsPart(),
		routesPart(),
		templatesPart(),
		serviceCAPart(),

		// Services.
		catalogPart(),
		bundleBrokerPart(),
		templateBrokerPart(),
		samplesPart(),

		// What presents and operates the parts above.
		consolePart(),
		operatorsPart(),
	}
}

// embeddedParts stand in for what other clusters bring themselves.
func embeddedParts() []Part { return []Part{metricsPart()} }
