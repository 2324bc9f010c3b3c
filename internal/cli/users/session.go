package users

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	authenticationv1 "k8s.io/api/authentication/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	cmdutil "k8s.io/kubectl/pkg/cmd/util"

	"github.com/slipway-project/slipway/internal/feature/auth/login"
)

var errNoToken = errors.New("the current context has no token; `slipway login` gets one")

func whoami(ctx context.Context, config *rest.Config) (string, error) {
	kube, err := kubernetes.NewForConfig(config)
	if err != nil {
		return "", err
	}
	review, err := kube.AuthenticationV1().SelfSubjectReviews().Create(ctx, &authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{})
	if err != nil {
		return "", err
	}
	return review.Status.UserInfo.Username, nil
}

// NewWhoami returns `whoami`.
func NewWhoami(f cmdutil.Factory, streams genericiooptions.IOStreams) *cobra.Command {
	cmd := &cobra.Command{Use: "whoami", Short: "Show who the cluster takes you for", Example: "  slipway whoami\n  slipway whoami -t", Args: cobra.NoArgs}
	showToken := cmd.Flags().BoolP("show-token", "t", false, "print the token instead")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		config, err := f.ToRESTConfig()
		if err != nil {
			return err
		}
		answer := config.BearerToken
		if !*showToken {
			answer, err = whoami(cmd.Context(), config)
		} else if answer == "" {
			err = errNoToken
		}
		if err == nil {
			fmt.Fprintln(streams.Out, answer)
		}
		return err
	}
	return cmd
}

// NewLogout returns `logout`.
func NewLogout(f cmdutil.Factory, streams genericiooptions.IOStreams) *cobra.Command {
	return &cobra.Command{
		Use: "logout", Short: "End your token, and remove it from the kubeconfig", Example: "  slipway logout", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			config, err := f.ToRESTConfig()
			if err != nil {
				return err
			}
			if config.BearerToken == "" {
				return errNoToken
			}
			if err := revoke(cmd.Context(), config); err != nil {
				return err
			}
			access := f.ToRawKubeConfigLoader().ConfigAccess()
			kubeconfig, err := access.GetStartingConfig()
			if err != nil {
				return err
			}
			for _, user := range kubeconfig.AuthInfos {
				if user.Token == config.BearerToken {
					user.Token = ""
				}
			}
			if err := clientcmd.ModifyConfig(access, *kubeconfig, true); err != nil {
				return err
			}
			fmt.Fprintf(streams.Out, "Logged out of %s.\n", config.Host)
			return nil
		},
	}
}

// revoke ends a token that a login gave. Others, such as a service account's, cannot be ended from here.
func revoke(ctx context.Context, config *rest.Config) error {
	name, ours := login.TokenName(config.BearerToken)
	if !ours {
		return nil
	}
	kube, err := kubernetes.NewForConfig(config)
	if err != nil {
		return err
	}
	err = kube.RESTClient().Delete().AbsPath("/apis/oauth.openshift.io/v1/oauthaccesstokens", name).Do(ctx).Error()
	if apierrors.IsNotFound(err) || apierrors.IsUnauthorized(err) {
		return nil
	}
	return err
}
