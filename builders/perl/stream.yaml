# By these annotations, `oc new-app`, `slipway deploy` and the console know the stream as a builder for Perl.
apiVersion: image.openshift.io/v1
kind: ImageStream
metadata: {name: perl, namespace: openshift}
spec:
  tags:
  - name: latest
    annotations:
      openshift.io/display-name: Perl
      description: Builds and serves a PSGI app (app.psgi) or a CGI script (index.pl).
      tags: builder,perl
      supports: perl
