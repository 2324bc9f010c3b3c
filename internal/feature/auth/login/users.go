package login

import (
	"context"
	"strings"

	userv1 "github.com/openshift/api/user/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/registry/rest"

	"github.com/slipway-project/slipway/internal/kube/apiserver"
)

// users is a read-only view of the accounts. The name ~ is the caller.
type users struct {
	apiserver.Virtual[*userv1.User]
	rest.TableConvertor

	logins *Service
}

var userTable = apiserver.Table(apiserver.Column[*userv1.User]{
	Name: "Groups", Description: "The groups that the user is in.", Value: func(u *userv1.User) any { return strings.Join(u.Groups, ", ") },
})

func (*users) NewList() runtime.Object { return &userv1.UserList{} }

func (u *users) Get(ctx context.Context, name string, _ *metav1.GetOptions) (runtime.Object, error) {
	if caller, ok := request.UserFrom(ctx); ok && name == "~" {
		return userNamed(caller.GetName(), caller.GetGroups()...), nil
	}
	accounts, err := u.logins.accounts.Read(ctx)
	if err != nil {
		return nil, err
	}
	if _, exists := accounts[name]; !exists {
		return nil, apierrors.NewNotFound(userv1.Resource("users"), name)
	}

	groupsOf, err := u.logins.membership(ctx)
	if err != nil {
		return nil, err
	}
	return userNamed(name, groupsOf(name)...), nil
}

func (u *users) List(ctx context.Context, options *internalversion.ListOptions) (runtime.Object, error) {
	accounts, err := u.logins.accounts.Read(ctx)
	if err != nil {
		return nil, err
	}
	groupsOf, err := u.logins.membership(ctx)
	if err != nil {
		return nil, err
	}

	list := &userv1.UserList{}
	for _, name := range accounts.Names() {
		if (options.LabelSelector == nil || options.LabelSelector.Matches(labels.Set{})) &&
			(options.FieldSelector == nil || options.FieldSelector.Matches(fields.Set{metav1.ObjectNameField: name})) {
			list.Items = append(list.Items, *userNamed(name, groupsOf(name)...))
		}
	}
	return list, nil
}

func userNamed(name string, groups ...string) *userv1.User {
	return &userv1.User{ObjectMeta: metav1.ObjectMeta{Name: name}, Groups: groups}
}
