package main

import (
	"context"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
)

// completionTimeout keeps a shell from hanging on a cluster that does not answer.
const completionTimeout = 3 * time.Second

var completionScripts = map[string]func(*cobra.Command, io.Writer) error{
	"bash":       func(root *cobra.Command, w io.Writer) error { return root.GenBashCompletionV2(w, true) },
	"fish":       func(root *cobra.Command, w io.Writer) error { return root.GenFishCompletion(w, true) },
	"powershell": (*cobra.Command).GenPowerShellCompletionWithDesc,
	"zsh":        (*cobra.Command).GenZshCompletion,
}

func (p *program) completionCommand() *cobra.Command {
	shells := slices.Sorted(maps.Keys(completionScripts))
	wanted := "one of " + strings.Join(shells, ", ")
	return &cobra.Command{
		Use:   "completion SHELL",
		Short: "Print a shell's script to complete commands, flags and Sync names",
		Example: `  source <(moor completion bash)
  moor completion fish > ~/.config/fish/completions/moor.fish`,
		Args:      oneArgument("the SHELL, " + wanted),
		ValidArgs: shells,
		RunE: func(command *cobra.Command, args []string) error {
			script, known := completionScripts[args[0]]
			if !known {
				return misusef("%q is not %s", args[0], wanted)
			}
			return script(command.Root(), p.out)
		},
	}
}

func (p *program) completeSyncName(command *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	c, err := p.connect()
	if err != nil || len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	ctx, cancel := context.WithTimeout(command.Context(), completionTimeout)
	defer cancel()
	records, _, _ := c.list(ctx) // there is nowhere to show an error, and nothing to offer
	var names []string
	for _, sync := range records {
		if strings.HasPrefix(sync.Name, typed) {
			names = append(names, sync.Name)
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}
