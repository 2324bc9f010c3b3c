package metadata

import (
	"cmp"
	"encoding/json"
	"runtime"
	"slices"

	ociv1 "github.com/opencontainers/image-spec/specs-go/v1"
	"github.com/openshift/api/image/docker10"
	imagev1 "github.com/openshift/api/image/v1"
)

// MaxNesting bounds how many lists are followed to reach an image.
const MaxNesting = 4

// Entries returns the manifests that m lists.
func (m *Manifest) Entries() (entries []imagev1.ImageManifest) {
	for _, entry := range m.Manifests {
		platform := cmp.Or(entry.Platform, &ociv1.Platform{})
		entries = append(entries, imagev1.ImageManifest{
			Digest: entry.Digest.String(), MediaType: entry.MediaType, ManifestSize: entry.Size,
			Architecture: platform.Architecture, OS: platform.OS, Variant: platform.Variant,
		})
	}
	return entries
}

// A Platform chooses among the entries of a list. What it leaves empty is as the cluster's own.
type Platform struct{ OS, Architecture string }

// Choose returns the digest of the entry for p, or else for the cluster's platform, or else of the first image.
func (p Platform) Choose(entries []imagev1.ImageManifest) string {
	own := Platform{"linux", runtime.GOARCH}
	for _, wanted := range []Platform{{cmp.Or(p.OS, own.OS), cmp.Or(p.Architecture, own.Architecture)}, own} {
		for _, entry := range entries {
			if entry.OS == wanted.OS && entry.Architecture == wanted.Architecture {
				return entry.Digest
			}
		}
	}

	// BuildKit lists its attestations under the platform "unknown".
	first := slices.IndexFunc(entries, func(entry imagev1.ImageManifest) bool { return entry.OS != "unknown" })
	return entries[max(first, 0)].Digest
}

// Summarize gives a list the configuration of the entry that the cluster would run, so that clients
// find its ports, volumes and labels. Find returns an Image by its name, or an empty one.
func Summarize(list *imagev1.Image, find func(name string) (*imagev1.Image, error)) error {
	chosen := list
	for depth := 0; len(chosen.DockerImageManifests) > 0 && depth < MaxNesting; depth++ {
		var err error
		if chosen, err = find(Platform{}.Choose(chosen.DockerImageManifests)); err != nil {
			return err
		}
	}
	if chosen == list || len(chosen.DockerImageMetadata.Raw) == 0 {
		return nil
	}

	var summary docker10.DockerImage
	if err := json.Unmarshal(chosen.DockerImageMetadata.Raw, &summary); err != nil {
		return err
	}
	summary.ID = list.Name

	raw, err := json.Marshal(&summary)
	list.DockerImageMetadata.Raw, list.DockerImageMetadata.Object = raw, nil
	return err
}
