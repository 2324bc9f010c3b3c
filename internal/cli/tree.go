package cli

import (
	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericiooptions"
)

// Tree returns every command, for checking command lines without running them.
func Tree() *cobra.Command {
	root := newRoot()
	addClient(root, genericiooptions.NewTestIOStreamsDiscard())
	root.InitDefaultCompletionCmd()
	return root
}
