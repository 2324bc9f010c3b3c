package imagecmd

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/partial"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	imagev1 "github.com/openshift/api/image/v1"
	"github.com/spf13/cobra"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/retry"
	cmdutil "k8s.io/kubectl/pkg/cmd/util"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/cli/connect"
)

// NewPush makes `slipway image push`.
func NewPush(f cmdutil.Factory, io genericiooptions.IOStreams) *cobra.Command {
	var host string
	cmd := &cobra.Command{
		Use:     "push FILE [PROJECT/]NAME[:TAG]",
		Short:   "Push a docker or OCI archive to the integrated registry",
		Example: "  slipway image push web.tar demo/web:latest",
		Args:    cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			image, cleanUp, err := openArchive(args[0])
			if err != nil {
				return fmt.Errorf("reading %s: %w", args[0], err)
			}
			defer cleanUp()
			if err := Push(cmd.Context(), f, host, args[1], image); err != nil {
				return err
			}
			id, err := partial.Digest(image)
			fmt.Fprintf(io.Out, "Pushed %s (%s).\n", args[1], id)
			return err
		},
	}
	cmd.Flags().StringVar(&host, "registry", "", "the registry's HOST:PORT, if the cluster does not publish one")
	return cmd
}

// Push sends an image to [PROJECT/]NAME[:TAG] of the integrated registry. An empty host is the one that the cluster publishes.
func Push(ctx context.Context, f cmdutil.Factory, host, target string, image remote.Taggable) error {
	tag, options, err := reach(ctx, f, host, target, true)
	if err != nil {
		return err
	}
	// A plain namespace gives its builder a role only once it has a stream.
	if err := retry.OnError(brief, func(err error) bool { return strings.Contains(err.Error(), ":builder may not") },
		func() error { return remote.Push(tag, image, options...) }); err != nil {
		return fmt.Errorf("pushing to %s: %w", tag, err)
	}
	return nil
}

// Fetch returns the image at [PROJECT/]NAME[:TAG] of the integrated registry. Its layers are read on demand.
func Fetch(ctx context.Context, f cmdutil.Factory, host, target string) (v1.Image, error) {
	tag, options, err := reach(ctx, f, host, target, false)
	if err != nil {
		return nil, err
	}
	return remote.Image(tag, options...)
}

var brief = wait.Backoff{Steps: 8, Duration: 50 * time.Millisecond, Factor: 2}

// reach finds the registry's address in the stream's status, and credentials for it.
func reach(ctx context.Context, f cmdutil.Factory, host, target string, create bool) (tag name.Tag, options []remote.Option, err error) {
	c, err := connect.NewClient(f, streamKind)
	if err != nil {
		return tag, nil, err
	}
	key, tagName, err := streamTag(target, c.Namespace)
	if err != nil {
		return tag, nil, err
	}
	stream := &imagev1.ImageStream{ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name}}
	if err = c.Get(ctx, key, stream); create && apierrors.IsNotFound(err) {
		if err = c.Create(ctx, stream); apierrors.IsAlreadyExists(err) {
			err = c.Get(ctx, key, stream)
		}
	}
	if err != nil && (host == "" || !apierrors.IsForbidden(err)) { // The role system:image-pusher cannot read streams.
		return tag, nil, err
	}
	public, _, _ := strings.Cut(stream.Status.PublicDockerImageRepository, "/")
	if host = cmp.Or(host, public); host == "" {
		return tag, nil, errors.New("this cluster publishes no address for its registry; forward a local port to it, and pass that as --registry")
	}
	if tag, err = name.NewTag(host + "/" + key.String() + ":" + tagName); err != nil {
		return tag, nil, err
	}
	options, err = credentials(ctx, f, c, key)
	return tag, options, err
}

// credentials are the user's token, or for one who has none, a short-lived token of the project's builder.
func credentials(ctx context.Context, f cmdutil.Factory, c *connect.Client, stream client.ObjectKey) ([]remote.Option, error) {
	config, err := f.ToRESTConfig()
	if err == nil {
		config = rest.CopyConfig(config)
		err = rest.LoadTLSFiles(config)
	}
	if err != nil {
		return nil, err
	}
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(3600))}}
	token := config.BearerToken
	if token == "" || config.Impersonate.UserName != "" {
		builder := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: stream.Namespace, Name: "builder"}}
		if err := retry.OnError(brief, apierrors.IsNotFound, func() error { return c.SubResource("token").Create(ctx, builder, request) }); err != nil {
			return nil, fmt.Errorf("the registry takes tokens and you have none, so asking for the builder's: %w", err)
		}
		token = request.Status.Token
	}
	roots, err := x509.SystemCertPool()
	if err != nil {
		roots = x509.NewCertPool()
	}
	roots.AppendCertsFromPEM(config.CAData)
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: &tls.Config{RootCAs: roots, InsecureSkipVerify: config.Insecure}}
	return []remote.Option{remote.WithContext(ctx), remote.WithTransport(transport), remote.WithAuth(&authn.Basic{Username: "token", Password: token})}, nil
}
