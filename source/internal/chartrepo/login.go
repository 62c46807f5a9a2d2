package chartrepo

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"

	"moor.dev/moor/source/internal/transport"
)

// authenticator reads a registry's login from a Secret, and never from the machine's own keychain.
func authenticator(registry name.Registry, secret map[string][]byte) (authn.Authenticator, error) {
	text := transport.Text(secret, ".dockerconfigjson")
	if text == "" {
		login := authn.AuthConfig{
			Username: transport.Text(secret, "username"), Password: transport.Text(secret, "password"),
			RegistryToken: transport.Text(secret, "bearerToken"),
		}
		if login == (authn.AuthConfig{}) {
			return authn.Anonymous, nil
		}
		return authn.FromConfig(login), nil
	}
	var config struct{ Auths map[string]authn.AuthConfig }
	if json.Unmarshal([]byte(text), &config) != nil {
		return nil, errors.New("the Secret's .dockerconfigjson is not a Docker configuration")
	}
	for _, server := range slices.Sorted(maps.Keys(config.Auths)) {
		if hostOf(server) == hostOf(registry.RegistryStr()) {
			return authn.FromConfig(config.Auths[server]), nil
		}
	}
	return nil, fmt.Errorf("the Secret's .dockerconfigjson has no entry for %s", registry.RegistryStr())
}

// hostOf reads the ways in which a Docker configuration names a server. Docker Hub has three names.
func hostOf(server string) string {
	if _, rest, hasScheme := strings.Cut(server, "://"); hasScheme {
		server = rest
	}
	host, _, _ := strings.Cut(strings.ToLower(server), "/")
	if host == "docker.io" || host == "registry-1.docker.io" {
		return name.DefaultRegistry
	}
	return host
}
