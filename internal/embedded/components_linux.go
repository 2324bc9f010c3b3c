package embedded

import "github.com/slipway-project/slipway/internal/embedded/supervisor"

// listComponents is what a cluster runs. Each starts as soon as those that it needs serve, and they stop from the bottom up.
func (c *cluster) listComponents() []*supervisor.Component {
	etcd := c.etcd()
	apiserver := c.apiserver(etcd)
	controllers := c.controllers(apiserver)
	list := []*supervisor.Component{etcd, apiserver}

	if !c.Bare {
		list = append(list, c.platform(), c.router())
		// The garbage collector and quota look for new APIs only every 30 s, so they
		// start after the platform's are served.
		controllers.Gate = c.probePlatform("discovery")
	}
	list = append(list, controllers)
	if c.NoNode {
		return list
	}

	containerd := c.containerd()
	images := c.nodeImages(containerd)
	objects := c.nodeObjects(apiserver)
	policy := c.networkPolicy(apiserver)
	disk, kubelet := c.localDisk(objects), c.kubelet(apiserver, images, policy)
	list = append(list, c.finishRestore(containerd, disk, kubelet)...)
	return append(list,
		c.scheduler(apiserver),
		containerd,
		images,
		objects,
		disk,
		policy,
		c.kubeProxy(apiserver),
		c.nodePorts(apiserver),
		c.coreDNS(objects),
		kubelet,
	)
}
