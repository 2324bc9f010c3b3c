package records

import (
	"context"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/storage"
)

// recordQuery holds the part of a predicate that the cluster can apply to records.
func recordQuery(at location, p storage.SelectionPredicate) metav1.ListOptions {
	var opts metav1.ListOptions
	if p.Label != nil {
		opts.LabelSelector = p.Label.String()
	}
	name := at.name
	if name == "" && p.Field != nil {
		name, _ = p.Field.RequiresExactMatch(metav1.ObjectNameField)
	}
	if name != "" {
		opts.FieldSelector = fields.OneTermEqualSelector(metav1.ObjectNameField, recordName(name)).String()
	}
	return opts
}

// list returns the objects that match. A page is shorter than its limit if a field selector thinned it.
func (s *Storage) list(ctx context.Context, at location, opts storage.ListOptions) ([]runtime.Object, metav1.ListMeta, error) {
	query := recordQuery(at, opts.Predicate)
	query.ResourceVersion, query.ResourceVersionMatch = opts.ResourceVersion, opts.ResourceVersionMatch
	query.Limit, query.Continue = opts.Predicate.Limit, opts.Predicate.Continue
	var page recordList
	if err := s.call(ctx, s.selecting(at.namespace, &query), location{}, nil, &page); err != nil {
		return nil, metav1.ListMeta{}, err
	}
	items := make([]runtime.Object, 0, len(page.Items))
	for i := range page.Items {
		obj := s.decode(&page.Items[i])
		matches, err := opts.Predicate.Matches(obj)
		if err != nil {
			return nil, metav1.ListMeta{}, err
		}
		if matches {
			items = append(items, obj)
		}
	}
	if !opts.Predicate.Empty() {
		page.RemainingItemCount = nil
	}
	return items, page.ListMeta, nil
}

// GetList implements storage.Interface.
func (s *Storage) GetList(ctx context.Context, key string, opts storage.ListOptions, out runtime.Object) error {
	items, page, err := s.list(ctx, s.locate(key), opts)
	if err != nil {
		return err
	}
	list, err := meta.ListAccessor(out)
	if err != nil {
		return err
	}
	list.SetResourceVersion(page.ResourceVersion)
	list.SetContinue(page.Continue)
	list.SetRemainingItemCount(page.RemainingItemCount)
	return meta.SetList(out, items)
}
