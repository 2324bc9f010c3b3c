// Package gitsource fetches a commit and its submodules, and writes them as a tar archive.
//
// Nothing is checked out, so no file or link that a repository names is ever made beside the credentials.
package gitsource

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/go-git/go-billy/v5/osfs"
	"github.com/go-git/go-git/v5"
	"github.com/go-git/go-git/v5/config"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/cache"
	"github.com/go-git/go-git/v5/plumbing/object"
	"github.com/go-git/go-git/v5/storage/filesystem"

	"github.com/slipway-project/slipway/internal/domain/buildjob"
)

const (
	// wanted is the local name of the ref that was asked for.
	wanted = "refs/slipway/wanted"
	// gitDate is how git prints dates.
	gitDate = "Mon Jan 2 15:04:05 2006 -0700"
)

// A Checkout is a commit whose objects are on disk.
type Checkout struct {
	commit *object.Commit
	// submodules are by their paths.
	submodules map[string]*Checkout
}

// Fetch gets a source into new folders under dir.
func Fetch(ctx context.Context, dir string, source buildjob.Git) (*Checkout, error) {
	access, err := newAccess(dir, source)
	if err != nil {
		return nil, err
	}

	commit, err := access.fetch(ctx, source.URI, source.Ref, source.Commit)
	if err != nil {
		return nil, err
	}
	return access.withSubmodules(ctx, source.URI, commit, 0)
}

// Revision describes the commit.
func (c *Checkout) Revision() buildjob.Revision {
	subject, _, _ := strings.Cut(c.commit.Message, "\n")
	return buildjob.Revision{
		Commit: c.commit.Hash.String(), Message: fmt.Sprintf("%.200s", subject), Date: c.commit.Author.When.Format(gitDate),
		Author: person(c.commit.Author), Committer: person(c.commit.Committer),
	}
}

func person(s object.Signature) buildjob.Person {
	return buildjob.Person{Name: fmt.Sprintf("%.100s", s.Name), Email: fmt.Sprintf("%.100s", s.Email)}
}

// fetch gets commit or, if that is empty, what ref names. Only then is the history left out.
func (a *access) fetch(ctx context.Context, uri, ref, commit string) (*object.Commit, error) {
	options, err := a.options(uri)
	if err != nil {
		return nil, err
	}
	repository, err := a.newRepository()
	if err != nil {
		return nil, err
	}

	remote := git.NewRemote(repository.Storer, &config.RemoteConfig{Name: git.DefaultRemoteName, URLs: []string{options.RemoteURL}})
	offered, err := remote.ListContext(ctx, &git.ListOptions{
		Auth: options.Auth, CABundle: options.CABundle, InsecureSkipTLS: options.InsecureSkipTLS, ProxyOptions: options.ProxyOptions,
	})
	if err != nil {
		return nil, err
	}

	name, revision := fullName(offered, ref), cmp.Or(commit, ref)
	if name != "" {
		options.RefSpecs = []config.RefSpec{config.RefSpec("+" + name + ":" + wanted)}
	}
	switch {
	case name != "" && commit == "":
		options.Depth, revision = 1, wanted
	case revision == "":
		return nil, errors.New("the repository has no default branch; name one in source.git.ref")
	default:
		options.RefSpecs = append(options.RefSpecs, "+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*")
	}
	if err := remote.FetchContext(ctx, options); err != nil && !errors.Is(err, git.NoErrAlreadyUpToDate) {
		return nil, err
	}

	hash, err := repository.ResolveRevision(plumbing.Revision(revision))
	if err != nil {
		return nil, fmt.Errorf("the repository has no branch, tag or commit %q", cmp.Or(commit, ref))
	}
	return repository.CommitObject(*hash)
}

func (a *access) newRepository() (*git.Repository, error) {
	dir, err := os.MkdirTemp(a.dir, "git")
	if err != nil {
		return nil, err
	}

	streamLargeFiles := filesystem.Options{LargeObjectThreshold: 1 << 20, KeepDescriptors: true}
	return git.Init(filesystem.NewStorageWithOptions(osfs.New(dir), cache.NewObjectLRU(16*cache.MiByte), streamLargeFiles), nil)
}

// fullName returns the name under which a repository offers ref, or "".
func fullName(offered []*plumbing.Reference, ref string) string {
	for _, prefix := range []string{"", "refs/heads/", "refs/tags/", "refs/"} {
		name := plumbing.ReferenceName(prefix + cmp.Or(ref, "HEAD"))
		if slices.ContainsFunc(offered, func(r *plumbing.Reference) bool { return r.Name() == name }) {
			return name.String()
		}
	}
	return ""
}
