package platform

// Parts returns all of the platform's parts, in the order in which they are set up.
func Parts() []Part {
	return []Part{
		// Who may do what.
		loginPart(),
		authorizationPart(),
		projectsPart(),
		dialerPart(),

		// Applications.
		appsPart(),
		imagesPart(),
		routesPart(),
		templatesPart(),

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
