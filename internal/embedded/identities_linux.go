package embedded

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"io/fs"
	"log"
	"os"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/slipway-project/slipway/internal/embedded/datadir"
	"github.com/slipway-project/slipway/internal/embedded/pki"
	"github.com/slipway-project/slipway/internal/kube/atomicfile"
)

// The cluster's authority signs certificates for anyone whose request is
// approved, so etcd and the aggregation layer each trust another.
const (
	clusterCA    = "ca"
	etcdCA       = "etcd-ca"
	frontProxyCA = "front-proxy-ca"

	serviceAccountKey = "service-accounts"
	encryptionFile    = "pki/encryption.yaml"
)

var (
	localHosts = []string{"localhost", "127.0.0.1"}

	adminID     = pki.Identity{Name: "admin", Authority: clusterCA, User: "system:admin", Groups: []string{"system:masters"}}
	etcdID      = pki.Identity{Name: "etcd", Authority: etcdCA, User: "etcd", Hosts: localHosts}
	apiserverID = pki.Identity{Name: "kube-apiserver", Authority: clusterCA, User: "system:kube-apiserver", Hosts: append([]string{
		"kubernetes", "kubernetes.default", "kubernetes.default.svc", "kubernetes.default.svc.cluster.local",
		nodeIP.String(), apiServiceIP.String(),
	}, localHosts...)}
	etcdClientID  = pki.Identity{Name: "etcd-client", Authority: etcdCA, User: "system:kube-apiserver"}
	frontProxyID  = pki.Identity{Name: "front-proxy", Authority: frontProxyCA, User: "front-proxy"}
	controllersID = pki.Identity{Name: "kube-controller-manager", Authority: clusterCA, User: "system:kube-controller-manager", Hosts: localHosts}
	schedulerID   = pki.Identity{Name: "kube-scheduler", Authority: clusterCA, User: "system:kube-scheduler", Hosts: localHosts}
	kubeletID     = pki.Identity{Name: "kubelet", Authority: clusterCA, User: "system:node:" + nodeName, Groups: []string{"system:nodes"}, Hosts: []string{nodeName, nodeIP.String()}}
	kubeProxyID   = pki.Identity{Name: "kube-proxy", Authority: clusterCA, User: "system:kube-proxy"}
	dnsID         = pki.Identity{Name: "coredns", Authority: clusterCA, User: "system:coredns"}
	volumesID     = pki.Identity{Name: "local-disk", Authority: clusterCA, User: "system:slipway:local-disk"}
	platformID    = pki.Identity{Name: "platform", Authority: clusterCA, User: "system:slipway:platform", Hosts: append([]string{
		"*.slipway-system.svc",
		"image-registry.openshift-image-registry.svc", "image-registry.openshift-image-registry.svc.cluster.local",
		"docker-registry.default.svc", "docker-registry.default.svc.cluster.local",
	}, localHosts...)}
	// The router faces everyone, so its key proves no identity.
	routerID = pki.Identity{Name: "router", Authority: clusterCA, User: "router", Hosts: []string{"*." + appsDomain}, ServerOnly: true}

	identities = []pki.Identity{
		adminID, etcdID, apiserverID, etcdClientID, frontProxyID, controllersID, schedulerID,
		kubeletID, kubeProxyID, dnsID, volumesID, platformID, routerID, routerClientID,
	}
)

// Paths of an identity's files, as components see them.
func (c *cluster) certOf(id pki.Identity) string { return c.path("pki", id.Name, pki.CertFile) }
func (c *cluster) keyOf(id pki.Identity) string  { return c.path("pki", id.Name, pki.KeyFile) }
func (c *cluster) caOf(id pki.Identity) string   { return c.path("pki", id.Name, pki.CAFile) }

func (c *cluster) kubeconfigOf(id pki.Identity) string { return c.path("pki", id.Name, "kubeconfig") }

func (c *cluster) certificates() pki.Store {
	return pki.Store{Dir: c.Dir.Path("pki"), Lifetime: c.CertificateLifetime}
}

// writeCredentials makes every key, certificate and kubeconfig of the cluster.
func (c *cluster) writeCredentials() error {
	if _, err := c.certificates().Ensure(time.Now(), c.withListenAddress(identities)); err != nil {
		return err
	}
	if err := c.certificates().EnsureKey(serviceAccountKey); err != nil {
		return err
	}
	for _, id := range identities {
		if id.Authority != clusterCA || id.ServerOnly {
			continue
		}
		config := clientcmdapi.NewConfig()
		setContext(config, id.Name,
			&clientcmdapi.Cluster{Server: c.ports.localURL(apiPort), CertificateAuthority: c.caOf(id)},
			&clientcmdapi.AuthInfo{ClientCertificate: c.certOf(id), ClientKey: c.keyOf(id)})
		if err := writeKubeconfig(c.Dir.Path("pki", id.Name, "kubeconfig"), config); err != nil {
			return err
		}
	}
	return errors.Join(c.writeEncryptionKey(), c.writeUserKubeconfig())
}

func (c *cluster) writeEncryptionKey() error {
	if _, err := os.Stat(c.Dir.Path(encryptionFile)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if _, err := os.Stat(c.Dir.Path("etcd")); err == nil {
		return errors.New(c.Dir.Path(encryptionFile) + " is missing, and the stored Secrets cannot be read without it; restore it from a backup")
	}
	key := make([]byte, 32)
	_, _ = rand.Read(key)
	return c.render("encryption.yaml", encryptionFile, base64.StdEncoding.EncodeToString(key))
}

// writeUserKubeconfig refreshes the administrator's entries, and keeps the
// contexts that commands such as `oc project` have added.
func (c *cluster) writeUserKubeconfig() error {
	config, err := clientcmd.LoadFromFile(c.Dir.Kubeconfig())
	if err != nil {
		config = clientcmdapi.NewConfig()
	}
	files := c.restConfig(adminID)
	if err := rest.LoadTLSFiles(files); err != nil {
		return err
	}
	cluster := &clientcmdapi.Cluster{Server: "https://" + c.ports.published(apiPort), CertificateAuthorityData: files.CAData}
	user := &clientcmdapi.AuthInfo{ClientCertificateData: files.CertData, ClientKeyData: files.KeyData}
	const name = datadir.AdminContext
	if old := config.Clusters[name]; old != nil {
		for other, entry := range config.Clusters {
			if entry.Server == old.Server {
				config.Clusters[other] = cluster
			}
		}
	}
	for other, entry := range config.AuthInfos {
		if string(entry.ClientKeyData) == string(user.ClientKeyData) {
			config.AuthInfos[other] = user
		}
	}
	setContext(config, name, cluster, user)
	if err := writeKubeconfig(c.Dir.Kubeconfig(), config); err != nil {
		return err
	}
	return datadir.GiveToUser(c.Dir.Kubeconfig())
}

func setContext(config *clientcmdapi.Config, name string, cluster *clientcmdapi.Cluster, user *clientcmdapi.AuthInfo) {
	config.Clusters[name], config.AuthInfos[name] = cluster, user
	if config.Contexts[name] == nil {
		config.Contexts[name] = &clientcmdapi.Context{Cluster: name, AuthInfo: name}
	}
	if config.CurrentContext == "" {
		config.CurrentContext = name
	}
}

func writeKubeconfig(path string, config *clientcmdapi.Config) error {
	content, err := clientcmd.Write(*config)
	if err != nil {
		return err
	}
	return atomicfile.Write(path, content)
}

// restConfig is how the supervisor itself reaches the API as id.
func (c *cluster) restConfig(id pki.Identity) *rest.Config {
	return &rest.Config{
		Host: c.ports.localURL(apiPort),
		Dial: c.dial,
		QPS:  -1,
		TLSClientConfig: rest.TLSClientConfig{
			CertFile: c.Dir.Path("pki", id.Name, pki.CertFile),
			KeyFile:  c.Dir.Path("pki", id.Name, pki.KeyFile),
			CAFile:   c.Dir.Path("pki", id.Name, pki.CAFile),
		},
	}
}

// renewCertificates reissues what is due. Components differ in whether and when
// they reread their files, so all are restarted; pods keep running.
func (c *cluster) renewCertificates(ctx context.Context) error {
	renewed, err := c.certificates().Ensure(time.Now(), c.withListenAddress(identities))
	if !renewed {
		return err
	}
	log.Print("certificates renewed; restarting the components")
	return errors.Join(err, c.writeUserKubeconfig(), c.components.Restart(ctx))
}
