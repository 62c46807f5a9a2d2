package main

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"
)

const defaultRenderTimeout = 30 * time.Second

// oneArgument accepts exactly one argument, and says what it is when it is missing.
func oneArgument(what string) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		if len(args) == 0 || args[0] == "" {
			return fmt.Errorf("give %s", what)
		}
		return noArguments(nil, args[1:])
	}
}

func noArguments(_ *cobra.Command, args []string) error {
	if len(args) > 0 {
		return fmt.Errorf("unexpected argument %q", args[0])
	}
	return nil
}

func syncName(command *cobra.Command, args []string) error {
	if err := oneArgument("the NAME of a Sync")(command, args); err != nil {
		return err
	}
	if namespace, name, found := strings.Cut(args[0], "/"); found && namespace != "" && name != "" {
		return fmt.Errorf("%q is not a Sync's name: give its namespace with -n", args[0])
	}
	if len(validation.IsDNS1123Subdomain(args[0])) > 0 {
		return fmt.Errorf("%q is not a Sync's name: use lower-case letters, digits, '-' and '.'", args[0])
	}
	return nil
}

// choice is a flag that takes one of a few words.
type choice struct {
	value   *string
	allowed []string
}

func (c choice) String() string { return *c.value }
func (c choice) Type() string   { return strings.Join(c.allowed, "|") }

func (c choice) Set(value string) error {
	if !slices.Contains(c.allowed, value) {
		return fmt.Errorf("use %s", strings.Join(c.allowed, " or "))
	}
	*c.value = value
	return nil
}

// outputFlag adds -o, whose default is the first format.
func outputFlag(command *cobra.Command, format *string, formats ...string) {
	*format = formats[0]
	command.Flags().VarP(choice{format, formats}, "output", "o", "the output format")
	_ = command.RegisterFlagCompletionFunc("output", cobra.FixedCompletions(formats, cobra.ShellCompDirectiveNoFileComp))
}

// period is a flag that takes a duration above zero.
type period time.Duration

func (d *period) String() string { return time.Duration(*d).String() }
func (d *period) Type() string   { return "duration" }

func (d *period) Set(text string) error {
	value, err := time.ParseDuration(text)
	if err != nil || value <= 0 {
		return fmt.Errorf("give a duration above zero, such as %s", d)
	}
	*d = period(value)
	return nil
}

func durationFlag(command *cobra.Command, value *time.Duration, name string, preset time.Duration, usage string) {
	*value = preset
	command.Flags().Var((*period)(value), name, usage)
}

func renderTimeoutFlag(command *cobra.Command, value *time.Duration) {
	durationFlag(command, value, "render-timeout", defaultRenderTimeout, "how long a render may take")
}

func timeoutFlag(command *cobra.Command, value *time.Duration) {
	durationFlag(command, value, "timeout", 10*time.Minute, "how long to wait")
}

// assignments is the repeatable flag --set. A comma in a value is part of the value.
type assignments []string

func (a *assignments) String() string { return strings.Join(*a, " ") }
func (a *assignments) Type() string   { return "[DIR:]NAME=VALUE" }

func (a *assignments) Set(text string) error {
	if name, _, found := strings.Cut(text, "="); !found || name == "" {
		return fmt.Errorf("write it as %s", a.Type())
	}
	*a = append(*a, text)
	return nil
}

func setFlag(command *cobra.Command, values *[]string) {
	command.Flags().Var((*assignments)(values), "set", "give a variable its value; may be repeated")
}
