package console

import (
	"cmp"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/console/form"
)

// A grant is one subject of one role binding.
type grant struct {
	rbacv1.Subject
	Role, Binding string
}

// Key identifies the grant in a form.
func (g grant) Key() string {
	return strings.Join([]string{g.Binding, g.Kind, g.Namespace, g.Name}, "/")
}

func (v *visit) grants() ([]grant, error) {
	var bindings rbacv1.RoleBindingList
	err := v.list(&bindings)

	var grants []grant
	for _, b := range bindings.Items {
		for _, subject := range b.Subjects {
			grants = append(grants, grant{subject, b.RoleRef.Name, b.Name})
		}
	}
	slices.SortFunc(grants, func(a, b grant) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Key(), b.Key())) })
	return grants, err
}

func memberForm() *form.Form {
	return form.Of(
		&form.Field{ID: "kind", Title: "Kind", Control: form.Select, Required: true, Value: rbacv1.UserKind, Choices: []form.Choice{
			{Key: rbacv1.UserKind, Label: "User"}, {Key: rbacv1.GroupKind, Label: "Group"}, {Key: rbacv1.ServiceAccountKind, Label: "Service account of this project"},
		}},
		&form.Field{ID: "member", Title: "Name", Control: form.Text, Required: true},
		&form.Field{
			ID: "role", Title: "Role", Control: form.Select, Required: true, Value: "view", Choices: form.Choices("view", "edit", "admin"),
			Help: "view reads all but Secrets, edit changes all but members, and admin does everything.",
		},
	)
}

func (v *visit) membersPage() error {
	grants, err := v.grants()
	if err != nil {
		return err
	}

	data := struct {
		// Members are people's grants, and System those that the platform needs.
		Members, System []grant
		Form            *form.Form
	}{Form: memberForm()}
	for _, g := range grants {
		if strings.HasPrefix(g.Binding, "system:") {
			data.System = append(data.System, g)
		} else {
			data.Members = append(data.Members, g)
		}
	}
	if v.r.PostForm.Has("member") {
		data.Form.Fill(v.r.PostForm)
	}
	return v.show("members", "Members", data)
}

func (v *visit) addMember() error {
	f := memberForm()
	if f.Fill(v.r.PostForm); !f.OK() {
		return badRequest("Nobody was added. Correct the fields that are marked.")
	}
	subject, role := rbacv1.Subject{Kind: f.Get("kind"), Name: f.Get("member"), APIGroup: rbacv1.GroupName}, f.Get("role")
	if subject.Kind == rbacv1.ServiceAccountKind {
		subject.APIGroup, subject.Namespace = "", v.project
	}

	grants, err := v.grants()
	if err != nil {
		return err
	}
	if slices.ContainsFunc(grants, func(g grant) bool { return g.Subject == subject && g.Role == role }) {
		return badRequest("%s has the role %s already.", subject.Name, role)
	}
	return v.grant(role, subject)
}

func (v *visit) grant(role string, subject rbacv1.Subject) error {
	return v.client.Create(v.ctx(), &rbacv1.RoleBinding{
		ObjectMeta: metav1.ObjectMeta{Namespace: v.project, GenerateName: strings.TrimPrefix(role, "system:") + "-"},
		RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: role},
		Subjects:   []rbacv1.Subject{subject},
	})
}

func (v *visit) removeMember() error {
	grants, err := v.grants()
	if err != nil {
		return err
	}
	i := slices.IndexFunc(grants, func(g grant) bool { return g.Key() == v.r.PostForm.Get("grant") })
	if i < 0 {
		return nil // Someone else was quicker.
	}
	gone := grants[i]
	if gone.Role == "admin" && !slices.ContainsFunc(grants, func(g grant) bool { return g.Role == "admin" && g != gone }) {
		return badRequest("%s is the project's only admin. Make someone else an admin first.", gone.Name)
	}

	var left *rbacv1.RoleBinding
	err = change(v, gone.Binding, &rbacv1.RoleBinding{}, func(b *rbacv1.RoleBinding) error {
		left, b.Subjects = b, slices.DeleteFunc(b.Subjects, func(s rbacv1.Subject) bool { return s == gone.Subject })
		return nil
	})
	if err != nil {
		return err
	}

	if len(left.Subjects) == 0 {
		// An empty binding grants nothing, so it may stay if it has just changed, or the visitor has just left.
		_ = v.client.Delete(v.ctx(), left, client.Preconditions{ResourceVersion: &left.ResourceVersion})
	}
	if gone.Kind == rbacv1.UserKind && gone.Name == v.user {
		return v.goTo("/")
	}
	return nil
}
