package main

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"maps"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"moor.dev/moor/api"
)

type createOptions struct {
	source                                      api.Source
	targetNamespace, sshKeyFile, knownHostsFile string
	export                                      bool
}

func (p *program) createCommand() *cobra.Command {
	var options createOptions
	command := &cobra.Command{
		Use:   "create NAME --url URL",
		Short: "Make a Sync, for the daemon to follow",
		Long: `Make a Sync, for the daemon to follow.

--ssh-key-file also makes the Secret NAME-git, of that key and of the host's keys in your
known_hosts file. moor never trusts a host that it meets for the first time.`,
		Example: `  moor create shop --url https://git.example.com/shop.git --ref main --path clusters/prod
  moor create shop --url git@git.example.com:shop.git --ssh-key-file deploy-key
  moor create shop --url https://git.example.com/shop.git --export > sync.yaml`,
		Args:              syncName,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, args []string) error {
			return p.create(command.Context(), args[0], options)
		},
	}
	flags := command.Flags()
	flags.StringVar(&options.source.URL, "url", "", "the Git repository")
	flags.StringVar(&options.source.Ref, "ref", "", "a branch, tag, commit or semver:RANGE (default: the remote's HEAD)")
	flags.StringVar(&options.source.Path, "path", "", "the directory or file to render (default: the root)")
	flags.StringVar(&options.source.SecretRef, "secret-ref", "", "a Secret of credentials, beside the Sync")
	flags.StringVar(&options.sshKeyFile, "ssh-key-file", "", "a private SSH key, to make that Secret of")
	flags.StringVar(&options.knownHostsFile, "known-hosts-file", "", "where the host's keys are (default ~/.ssh/known_hosts)")
	flags.StringVar(&options.targetNamespace, "target-namespace", "", "the namespace of objects that name none")
	flags.BoolVar(&options.export, "export", false, "print YAML, and leave the cluster alone")
	return command
}

func (o createOptions) check(namespace string) error {
	switch {
	case o.source.URL == "":
		return misusef("give the repository with --url")
	case o.source.SecretRef != "" && o.sshKeyFile != "":
		return misusef("give --secret-ref or --ssh-key-file, not both")
	case o.knownHostsFile != "" && o.sshKeyFile == "":
		return misusef("--known-hosts-file goes with --ssh-key-file")
	}
	return cmp.Or(checkNamespace("-n", namespace), checkNamespace("--target-namespace", o.targetNamespace))
}

func (p *program) create(ctx context.Context, name string, options createOptions) error {
	if err := options.check(p.namespace()); err != nil {
		return err
	}
	options.source.URL = absoluteURL(options.source.URL, ".")
	if withoutPassword(options.source.URL) != options.source.URL {
		p.log.line(yellow, "warning: whoever can read the Sync can read the credentials in its URL; prefer --secret-ref")
	}
	var secret fields
	if options.sshKeyFile != "" {
		data, err := sshCredentials(options.source.URL, options.sshKeyFile, options.knownHostsFile)
		if err != nil {
			return err
		}
		options.source.SecretRef = name + "-git"
		secret = newSecret(p.namespace(), options.source.SecretRef, data)
	}
	sync := newSync(p.namespace(), name, specOf(options.source, options.targetNamespace))
	switch {
	case options.export && secret != nil:
		p.log.line(yellow, "warning: the Secret holds your private key; do not commit it unencrypted")
		return p.out.yaml([]fields{secret, sync})
	case options.export:
		return p.out.yaml([]fields{sync})
	}
	c, err := p.connect()
	if err != nil {
		return err
	}
	created, err := c.createWithSecret(ctx, sync, secret)
	if apierrors.IsAlreadyExists(err) {
		return fmt.Errorf("%w in namespace %s: choose another name, or change or delete that one", err, c.namespace)
	} else if err != nil {
		return err
	}
	p.out.line(plain, "Created %s. To follow it: %s --wait", name, created.command("status"))
	p.noteAbsentDaemon(ctx, c, created)
	return nil
}

// createWithSecret tries the Sync first, so that a refused one leaves no Secret behind.
func (c *cluster) createWithSecret(ctx context.Context, sync, secret fields) (record, error) {
	if secret != nil {
		if _, err := c.create(ctx, sync, metav1.DryRunAll); err != nil {
			return record{}, err
		}
		secrets := c.client.Resource(corev1.SchemeGroupVersion.WithResource("secrets")).Namespace(c.namespace)
		if _, err := secrets.Create(ctx, &unstructured.Unstructured{Object: secret}, metav1.CreateOptions{FieldManager: api.CommandManager}); err != nil {
			return record{}, c.advise(err)
		}
	}
	return c.create(ctx, sync)
}

// specOf leaves out what is empty, so that it takes its default or, in a patch, stays as it is.
func specOf(from api.Source, targetNamespace string) fields {
	isEmpty := func(_ string, value any) bool { return value == "" }
	source := fields{"url": from.URL, "ref": from.Ref, "path": from.Path, "secretRef": from.SecretRef}
	maps.DeleteFunc(source, isEmpty)
	spec := fields{"source": source, "namespace": targetNamespace}
	maps.DeleteFunc(spec, isEmpty)
	return spec
}

func newSecret(namespace, name string, data map[string][]byte) fields {
	encoded := fields{}
	for key, value := range data {
		encoded[key] = base64.StdEncoding.EncodeToString(value)
	}
	return fields{"apiVersion": "v1", "kind": "Secret", "metadata": fields{"name": name, "namespace": namespace}, "data": encoded}
}
