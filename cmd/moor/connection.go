package main

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"moor.dev/moor/api"
)

// connection holds kubectl's connection flags.
type connection struct {
	kubeconfig string
	overrides  clientcmd.ConfigOverrides
}

func (c *connection) bind(flags *pflag.FlagSet) {
	names := clientcmd.RecommendedConfigOverrideFlags("")
	names.ClusterOverrideFlags.APIServer.ShortName = "s"
	names.CurrentContext.Description = "the kubeconfig context to use"
	names.ContextOverrideFlags.Namespace.Description = "the namespace of the Sync, or of moor itself (default " + api.HomeNamespace + ")"
	clientcmd.BindOverrideFlags(&c.overrides, flags, names)
	// Twenty rarely used flags would bury each command's own in its help.
	flags.VisitAll(func(flag *pflag.Flag) {
		flag.Hidden = flag.Name != clientcmd.FlagNamespace && flag.Name != clientcmd.FlagContext
	})
	flags.StringVar(&c.kubeconfig, "kubeconfig", "", "the kubeconfig file to use")
}

func (c *connection) namespace() string {
	return cmp.Or(c.overrides.Context.Namespace, api.HomeNamespace)
}

func checkNamespace(flag, name string) error {
	if name != "" && len(validation.IsDNS1123Label(name)) > 0 {
		return misusef("%s %q is not a namespace's name: use lower-case letters, digits and '-'", flag, name)
	}
	return nil
}

func (c *connection) connect() (*cluster, error) {
	if err := checkNamespace("-n", c.namespace()); err != nil {
		return nil, err
	}
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = c.kubeconfig
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &c.overrides).ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, errors.New("no cluster is configured: set KUBECONFIG, or pass --kubeconfig or --context")
	} else if err != nil {
		return nil, fmt.Errorf("the kubeconfig cannot be used: %s; check KUBECONFIG, --kubeconfig and --context", oneLine(err.Error()))
	}
	config.UserAgent = "moor/" + buildVersion()
	config.WarningHandler = rest.NoWarnings{}
	unthrottled := rest.CopyConfig(config)
	unthrottled.QPS = -1
	client, err := dynamic.NewForConfig(unthrottled)
	if err != nil {
		return nil, fmt.Errorf("the kubeconfig cannot be used: %w", err)
	}
	return &cluster{config: config, client: client, namespace: c.namespace()}, nil
}
