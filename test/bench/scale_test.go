//go:build linux

package bench

import (
	"fmt"
	"regexp"
	"strconv"
	"testing"
	"time"

	appsv1 "github.com/openshift/api/apps/v1"
	"github.com/openshift/library-go/pkg/apps/appsutil"

	"github.com/slipway-project/slipway/test/testcluster"
)

// cost is what it takes to fill a new cluster.
type cost struct {
	// perObject is in milliseconds, and growth is what the platform's memory gains for each object, in KiB.
	perObject, growth float64
	idleWrites        int
}

func BenchmarkScale(b *testing.B) {
	tenth, whole := fill(b, 500, 100), fill(b, 5000, 1000)
	var times, memory pairs
	times.add(whole.perObject, tenth.perObject)
	times.report(b, "at scale, time per object", "ms", "at most 1.5x")
	memory.add(whole.growth, tenth.growth)
	memory.report(b, "at scale, memory per object", "KiB", "at most 1x")
	b.ReportMetric(float64(whole.idleWrites), "idle-writes")
	table = append(table, fmt.Sprintf("at scale, writes when idle\t\t\tnone\t%d\t%d\n", whole.idleWrites, tenth.idleWrites))
}

func fill(b *testing.B, instances, configs int) (spent cost) {
	c := testcluster.Start(b, testcluster.Options{})
	shop(b, c)
	namespace, platform, objects := c.Namespace(b), pidOf(b, c, "platform"), float64(2*instances+configs)
	time.Sleep(idleTime)
	empty, unwritten := memoryOf(platform, "Anonymous"), writes(b, c)

	spent.perObject = seconds(func() {
		provision(b, c, namespace, instances)
		bind(b, c, namespace, instances)
		wait := watchUntil(b, c, &appsv1.DeploymentConfigList{}, namespace, configs, func(dc *appsv1.DeploymentConfig) bool {
			progress := appsutil.GetDeploymentCondition(dc.Status, appsv1.DeploymentProgressing)
			return progress != nil && progress.Reason == appsutil.NewRcAvailableReason
		})
		inParallel(b, configs, func(name string) error {
			return c.Client.Create(b.Context(), config(namespace, name, "localhost/app:1", 0))
		})
		wait()
	}) * 1000 / objects

	time.Sleep(idleTime / 2) // The last events are still on their way.
	settled := writes(b, c)
	if float64(settled-unwritten) < objects {
		b.Fatalf("making %v objects was counted as %d writes", objects, settled-unwritten)
	}
	time.Sleep(2 * idleTime)
	spent.idleWrites = writes(b, c) - settled
	spent.growth = (memoryOf(platform, "Anonymous") - empty) * 1024 / objects
	_, err := c.Run("down", "--purge")
	must(b, err)
	return spent
}

var (
	writeCounter = regexp.MustCompile(`(?m)^apiserver_request_total\{.*resource="(\w+)",scope.*verb="(?:POST|PUT|PATCH|APPLY|DELETE\w*)".*\} (\S+)$`)
	// Leases are heartbeats, and reviews store nothing.
	notWrites = regexp.MustCompile(`^leases$|reviews$`)
)

// writes returns how many requests to write kube-apiserver has had, whether or not they changed anything.
func writes(b *testing.B, c *testcluster.Cluster) (total int) {
	for _, counter := range writeCounter.FindAllStringSubmatch(c.Session(b).Slipway("get", "--raw", "/metrics"), -1) {
		if count, _ := strconv.ParseFloat(counter[2], 64); !notWrites.MatchString(counter[1]) {
			total += int(count)
		}
	}
	return total
}
