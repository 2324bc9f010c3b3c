package netpolicy

import (
	"cmp"
	"encoding/binary"
	"math"
	"net/netip"
	"slices"

	networkingv1 "k8s.io/api/networking/v1"
)

// Range is a span of IPv4 addresses or of ports, with both its ends.
type Range struct{ First, Last uint32 }

var everyAddress, everyPort = Range{0, math.MaxUint32}, Range{0, math.MaxUint16}

// Contains reports whether n is in the range.
func (r Range) Contains(n uint32) bool { return r.First <= n && n <= r.Last }

// Number returns an IPv4 address as it is in a Range.
func Number(addr netip.Addr) uint32 { return binary.BigEndian.Uint32(addr.AsSlice()) }

func single(n uint32) Range { return Range{n, n} }

// merge returns the fewest ranges that cover the same, in order. It reuses their slice.
func merge(ranges []Range) []Range {
	slices.SortFunc(ranges, func(a, b Range) int { return cmp.Compare(a.First, b.First) })

	merged := ranges[:0]
	for _, r := range ranges {
		if last := len(merged) - 1; last >= 0 && uint64(r.First) <= uint64(merged[last].Last)+1 {
			merged[last].Last = max(merged[last].Last, r.Last)
		} else {
			merged = append(merged, r)
		}
	}
	return merged
}

// blockRanges returns a block without its exceptions. One that is IPv6, or cannot be read, holds nothing.
func blockRanges(block *networkingv1.IPBlock) (ranges []Range) {
	whole, ok := cidrRange(block.CIDR)
	if !ok {
		return nil
	}
	var holes []Range
	for _, cidr := range block.Except {
		hole, ok := cidrRange(cidr)
		if !ok {
			return nil
		}
		holes = append(holes, hole)
	}

	next := uint64(whole.First)
	for _, hole := range merge(holes) { // The API keeps them inside the block.
		if uint64(hole.First) > next {
			ranges = append(ranges, Range{uint32(next), hole.First - 1})
		}
		next = uint64(hole.Last) + 1
	}
	if next <= uint64(whole.Last) {
		ranges = append(ranges, Range{uint32(next), whole.Last})
	}
	return ranges
}

func cidrRange(cidr string) (Range, bool) {
	prefix, err := netip.ParsePrefix(cidr)
	if err != nil || !prefix.Addr().Is4() {
		return Range{}, false
	}

	first := Number(prefix.Masked().Addr())
	return Range{first, first | uint32(math.MaxUint32)>>prefix.Bits()}, true
}
