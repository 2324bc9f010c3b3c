package users

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	cmdutil "k8s.io/kubectl/pkg/cmd/util"

	"github.com/slipway-project/slipway/internal/feature/auth/login"
)

// NewLogin returns `login`.
func NewLogin(f cmdutil.Factory, streams genericiooptions.IOStreams) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "login [SERVER]",
		Short: "Log in, and keep the token in the kubeconfig",
		Example: `  # To the current cluster; asks for the password
  slipway login -u developer

  # To another, with a token
  slipway login https://127.0.0.1:6443 --certificate-authority ca.crt --token "$TOKEN"`,
		Args: cobra.MaximumNArgs(1),
	}
	user := cmd.Flags().StringP("username", "u", "", "the user's name")
	password := cmd.Flags().StringP("password", "p", "", "the password; without it, you are asked")
	fromStdin := cmd.Flags().Bool("password-stdin", false, "read the password from standard input")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		token := cmdutil.GetFlagString(cmd, "token")
		if (token == "") == (*user == "") {
			return errors.New("give either -u NAME or --token")
		}
		access := f.ToRawKubeConfigLoader().ConfigAccess()
		kubeconfig, err := access.GetStartingConfig()
		if err != nil {
			return err
		}
		name, cluster, err := chooseCluster(cmd, kubeconfig, args)
		if err != nil {
			return err
		}
		config, err := clientcmd.NewDefaultClientConfig(clientcmdapi.Config{}, &clientcmd.ConfigOverrides{ClusterInfo: *cluster}).ClientConfig()
		if err != nil {
			return err
		}
		if token == "" && *password == "" {
			if *password, err = readPassword(cmd, *fromStdin); err != nil {
				return err
			}
		}
		if token == "" {
			if token, err = requestToken(cmd.Context(), config, *user, *password); err != nil {
				return err
			}
		}
		config.BearerToken = token
		if *user, err = whoami(cmd.Context(), config); err != nil {
			return err
		}
		saveLogin(kubeconfig, name, cluster, *user, token)
		if err := clientcmd.ModifyConfig(access, *kubeconfig, true); err != nil {
			return err
		}
		fmt.Fprintf(streams.Out, "Logged in to %s as %s.\n`slipway projects` lists your projects, and `slipway new-project NAME` makes one.\n", cluster.Server, *user)
		return nil
	}
	return cmd
}

// chooseCluster returns the entry, old or new, for the server that the command line means.
func chooseCluster(cmd *cobra.Command, kubeconfig *clientcmdapi.Config, args []string) (string, *clientcmdapi.Cluster, error) {
	server := cmdutil.GetFlagString(cmd, "server")
	if len(args) == 1 {
		server = args[0]
	}
	if current := kubeconfig.Contexts[kubeconfig.CurrentContext]; server == "" && current != nil && kubeconfig.Clusters[current.Cluster] != nil {
		server = kubeconfig.Clusters[current.Cluster].Server
	}
	if !strings.Contains(server, "://") {
		server = "https://" + server
	}
	address, err := url.Parse(strings.TrimRight(server, "/"))
	if err != nil || address.Scheme != "https" || address.Host == "" {
		return "", nil, errors.New("name the cluster's API, as https://HOST:PORT")
	}
	cluster := &clientcmdapi.Cluster{Server: address.String()}
	for _, known := range kubeconfig.Clusters {
		if known.Server == cluster.Server {
			cluster = known.DeepCopy()
		}
	}
	if authority, insecure := cmdutil.GetFlagString(cmd, "certificate-authority"), cmdutil.GetFlagBool(cmd, "insecure-skip-tls-verify"); authority != "" || insecure {
		cluster.CertificateAuthorityData, cluster.InsecureSkipTLSVerify = nil, insecure
		if cluster.CertificateAuthority, err = clientcmdapi.MakeAbs(authority, ""); err != nil {
			return "", nil, err
		}
	}
	return strings.ReplaceAll(address.Host, ".", "-"), cluster, nil
}

// saveLogin names its entries as oc does, so that the two share them.
func saveLogin(kubeconfig *clientcmdapi.Config, clusterName string, cluster *clientcmdapi.Cluster, user, token string) {
	entry, contextName := user+"/"+clusterName, "/"+clusterName+"/"+user
	kubeconfig.Clusters[clusterName] = cluster
	kubeconfig.AuthInfos[entry] = &clientcmdapi.AuthInfo{Token: token}
	if kubeconfig.Contexts[contextName] == nil {
		kubeconfig.Contexts[contextName] = &clientcmdapi.Context{Cluster: clusterName, AuthInfo: entry}
	}
	kubeconfig.CurrentContext = contextName
}

// requestToken answers the Basic challenge of the OAuth server that the API names.
func requestToken(ctx context.Context, config *rest.Config, user, password string) (string, error) {
	transport, err := rest.TransportFor(config)
	if err != nil {
		return "", err
	}
	get := func(address string, prepare func(*http.Request)) (*http.Response, []byte, error) {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
		if err != nil {
			return nil, nil, err
		}
		prepare(request)
		response, err := transport.RoundTrip(request)
		if err != nil {
			return nil, nil, fmt.Errorf("reaching %s: %w", request.URL.Host, err)
		}
		body, err := io.ReadAll(io.LimitReader(response.Body, 1<<16))
		return response, body, errors.Join(err, response.Body.Close())
	}

	_, body, err := get(config.Host+"/.well-known/oauth-authorization-server", func(*http.Request) {})
	if err != nil {
		return "", err
	}
	var metadata login.Metadata
	if json.Unmarshal(body, &metadata) != nil || !strings.HasPrefix(metadata.AuthorizationEndpoint, "https://") {
		return "", errors.New("this cluster takes no passwords; log in with --token")
	}
	response, body, err := get(metadata.AuthorizationEndpoint+"?response_type=token&client_id="+login.ChallengingClient, func(request *http.Request) {
		request.SetBasicAuth(user, password)
		request.Header.Set("X-CSRF-Token", "1")
	})
	if err != nil {
		return "", err
	}
	_, fragment, _ := strings.Cut(response.Header.Get("Location"), "#")
	if answer, _ := url.ParseQuery(fragment); answer.Has("access_token") {
		return answer.Get("access_token"), nil
	}
	return "", fmt.Errorf("login failed: %s", strings.TrimSpace(string(body)))
}
