//go:build linux

package main

import (
	"context"
	"errors"
	"os"
	"time"

	"go.etcd.io/etcd/client/pkg/v3/transport"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/etcdutl/v3/snapshot"
	"go.uber.org/zap"
)

func saveEtcd() {
	if len(os.Args) != 6 {
		exitOn(errors.New("give etcd's URL, the authority, the certificate, the key and the file to write"))
	}
	secure, err := transport.TLSInfo{TrustedCAFile: os.Args[2], CertFile: os.Args[3], KeyFile: os.Args[4]}.ClientConfig()
	exitOn(err)
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Minute)
	defer cancel()
	_, err = snapshot.NewV3(zap.NewNop()).Save(ctx, clientv3.Config{Endpoints: os.Args[1:2], TLS: secure}, os.Args[5])
	exitOn(err)
}

func restoreEtcd() {
	if len(os.Args) != 5 {
		exitOn(errors.New("give the snapshot, the folder to make, the member's name and its peer URL"))
	}
	name, peer := os.Args[3], os.Args[4]
	exitOn(snapshot.NewV3(zap.NewNop()).Restore(snapshot.RestoreConfig{
		SnapshotPath: os.Args[1], OutputDataDir: os.Args[2], Name: name, PeerURLs: []string{peer}, InitialCluster: name + "=" + peer,
		// A client that outlives the old cluster must list again, not wait for revisions that it has seen.
		RevisionBump: 1e9, MarkCompacted: true,
	}))
}
