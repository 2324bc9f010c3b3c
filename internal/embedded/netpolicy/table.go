package netpolicy

import (
	"context"
	"fmt"
	"net/netip"

	"sigs.k8s.io/knftables"
)

// maxBatch bounds a transaction's estimated bytes. In a user namespace nft cannot enlarge its
// socket's buffer of 208 KiB, and a transaction that does not fit is refused.
const maxBatch = 96 << 10

// table is ours in the node's nftables. It is made at first need, so a cluster with no policies pays nothing.
type table struct {
	// inNode calls a function on a thread that is in the node.
	inNode func(func() error) error

	nft knftables.Interface
	// chains and elements are in the kernel. A chain is false until it has all its rules.
	chains   map[string]bool
	elements map[element]string

	// The transaction that is being put together, and what to note once it has been applied.
	tx      *knftables.Transaction
	size    int
	applied []func()
	err     error
}

// apply changes the kernel's table to want. That may take several transactions, but each pod
// goes from its old chain to its complete new one in a single step.
func (t *table) apply(want contents) error {
	if t.nft == nil && len(want.elements) == 0 {
		return nil
	}
	if err := t.open(); err != nil {
		return err
	}

	t.addChains(want)
	t.setElements(want)
	t.commit()

	for name := range t.chains {
		if want.chains[name] == nil {
			t.queue(0, func() { delete(t.chains, name) }).Delete(&knftables.Chain{Name: name})
		}
	}
	t.commit()

	err := t.err
	t.err = nil
	return err
}

func (t *table) open() error {
	if t.nft != nil {
		return nil
	}

	return t.inNode(func() error {
		nft, err := knftables.New(knftables.IPv4Family, "slipway")
		if err != nil {
			return err
		}
		tx := nft.NewTransaction()
		addFixed(tx)
		if err := nft.Run(context.Background(), tx); err != nil {
			return fmt.Errorf("making the nftables table: %w", err)
		}

		t.nft, t.tx, t.chains, t.elements = nft, nft.NewTransaction(), map[string]bool{}, map[element]string{}
		return nil
	})
}

func (t *table) addChains(want contents) {
	for name, rules := range want.chains {
		if t.chains[name] {
			continue
		}

		tx := t.queue(0, func() { t.chains[name] = false })
		tx.Add(&knftables.Chain{Name: name})
		tx.Flush(&knftables.Chain{Name: name})
		for i, rule := range rules {
			t.queue(len(rule), func() { t.chains[name] = i == len(rules)-1 }).Add(&knftables.Rule{Chain: name, Rule: rule})
		}
	}
}

func (t *table) setElements(want contents) {
	for e, verdict := range want.elements {
		current, present := t.elements[e]
		if present && current == verdict {
			continue
		}

		tx := t.queue(0, func() { t.elements[e] = verdict })
		if present {
			tx.Delete(e.object(current))
		}
		tx.Add(e.object(verdict))
	}

	for e, verdict := range t.elements {
		if _, wanted := want.elements[e]; !wanted {
			t.queue(0, func() { delete(t.elements, e) }).Delete(e.object(verdict))
		}
	}
}

func (e element) object(verdict string) *knftables.Element {
	if verdict == "" {
		return &knftables.Element{Set: e.of, Key: []string{e.key}}
	}
	return &knftables.Element{Map: e.of, Key: []string{e.key}, Value: []string{verdict}}
}

// queue returns a transaction with room for one more step, whose text has the given length.
func (t *table) queue(length int, applied func()) *knftables.Transaction {
	size := 512 + 20*length
	if t.size+size > maxBatch {
		t.commit()
	}

	t.size += size
	t.applied = append(t.applied, applied)
	return t.tx
}

// commit drops all that follows a failure. nft is never interrupted, so it is always known what the kernel holds.
func (t *table) commit() {
	tx, applied := t.tx, t.applied
	t.tx, t.size, t.applied = t.nft.NewTransaction(), 0, nil
	if t.err != nil || len(applied) == 0 {
		return
	}

	if err := t.inNode(func() error { return t.nft.Run(context.Background(), tx) }); err != nil {
		t.err = fmt.Errorf("changing nftables: %.500s", err.Error()) // nft quotes its whole input.
		return
	}
	for _, note := range applied {
		note()
	}
}

// wanted returns the held addresses that have had traffic lately.
func (t *table) wanted(ctx context.Context) (addresses []netip.Addr, err error) {
	if t.nft == nil {
		return nil, nil
	}

	var elements []*knftables.Element
	err = t.inNode(func() (err error) {
		elements, err = t.nft.ListElements(ctx, "set", wantedSet)
		return err
	})
	for _, e := range elements {
		if address, err := netip.ParseAddr(e.Key[0]); err == nil {
			addresses = append(addresses, address)
		}
	}
	return addresses, err
}
