package main

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"moor.dev/moor/deploy"
)

type installOptions struct {
	deploy.Options
	export, wait bool
	timeout      time.Duration
}

func (p *program) installCommand() *cobra.Command {
	var options installOptions
	command := &cobra.Command{
		Use:   "install",
		Short: "Install or upgrade the daemon in the cluster",
		Example: `  moor install --image registry.example.com/moor:1.0 --wait
  moor install --image registry.example.com/moor:1.0 --export > clusters/prod/moor.install.yaml`,
		Args:              noArguments,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(command *cobra.Command, _ []string) error { return p.install(command.Context(), options) },
	}
	command.Flags().StringVar(&options.Image, "image", "", "the daemon's image (default: the name that \"make image\" gives its tarball)")
	command.Flags().BoolVar(&options.export, "export", false, "print YAML, and leave the cluster alone")
	command.Flags().BoolVar(&options.wait, "wait", false, "wait until the daemon is ready")
	timeoutFlag(command, &options.timeout)
	return command
}

func (p *program) install(ctx context.Context, options installOptions) error {
	options.Namespace = p.namespace()
	if options.export && options.wait {
		return misusef("give --export or --wait, not both")
	} else if options.export {
		return p.exportInstallation(options.Options)
	}
	c, err := p.connect()
	if err != nil {
		return err
	}
	if err := deploy.Install(ctx, c.client, options.Options, func(object string) { p.log.line(plain, "applied %s", object) }); err != nil {
		return c.advise(err)
	}
	if options.wait {
		limited, cancel := context.WithTimeout(ctx, options.timeout)
		defer cancel()
		p.log.line(plain, "Waiting for the daemon to be ready.")
		if err := deploy.AwaitRollout(limited, c.client, c.namespace); err != nil && limited.Err() != nil {
			return fmt.Errorf("the daemon is not ready after %s: see `kubectl describe pods -n %s -l app.kubernetes.io/name=moor`", options.timeout, c.namespace)
		} else if err != nil {
			return c.advise(err)
		}
	}
	p.out.line(plain, "moor is installed in namespace %s. Next: moor create NAME --url URL", c.namespace)
	return nil
}

func (p *program) exportInstallation(options deploy.Options) error {
	if err := checkNamespace("-n", options.Namespace); err != nil {
		return err
	}
	objects, err := deploy.Objects(options)
	if err != nil {
		return err
	}
	documents := make([]fields, len(objects))
	for i, object := range objects {
		documents[i] = object.Object
	}
	return p.out.yaml(documents)
}
