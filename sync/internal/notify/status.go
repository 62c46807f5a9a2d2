package notify

import (
	"cmp"
	"encoding/json"
	"errors"
	"net/url"
	"strings"
)

// The longest descriptions that the two services accept.
const (
	githubLimit = 140
	gitlabLimit = 255
)

func githubStatus(to Receiver, e Event) (message, error) {
	repo, err := repositoryOf(to, e)
	if err != nil {
		return message{}, err
	}
	root := repo.scheme + "://" + repo.host + "/api/v3"
	if repo.host == "github.com" || strings.HasSuffix(repo.host, ".ghe.com") {
		root = "https://api." + repo.host
	}
	body, err := json.Marshal(map[string]string{
		"state": state(e, "failure"), "context": "moor/" + e.Sync, "description": description(e, githubLimit),
	})
	return message{
		address: root + "/repos/" + (&url.URL{Path: repo.path}).EscapedPath() + "/statuses/" + url.PathEscape(e.Commit),
		headers: map[string]string{"Authorization": "Bearer " + to.value("token"), "Accept": "application/vnd.github+json"},
		body:    body,
	}, err
}

func gitlabStatus(to Receiver, e Event) (message, error) {
	repo, err := repositoryOf(to, e)
	if err != nil {
		return message{}, err
	}
	body, err := json.Marshal(map[string]string{
		"state": state(e, "failed"), "name": "moor/" + e.Sync, "description": description(e, gitlabLimit),
	})
	return message{
		address: repo.scheme + "://" + repo.host + "/api/v4/projects/" + url.PathEscape(repo.path) + "/statuses/" + url.PathEscape(e.Commit),
		headers: map[string]string{"Private-Token": to.value("token")},
		body:    body,
	}, err
}

func state(e Event, failed string) string {
	switch e.Kind {
	case Failure:
		return failed
	case Hold:
		return "pending"
	}
	return "success"
}

// description is one line, without the characters of four bytes that GitHub refuses.
func description(e Event, limit int) string {
	words := strings.FieldsFunc(cmp.Or(e.Message, summaries[e.Kind]), func(r rune) bool { return r <= ' ' || r > 0xFFFF })
	return plain(strings.Join(words, " "), limit)
}

// repository is where a service's web side keeps a repository.
type repository struct{ scheme, host, path string }

// repositoryOf takes what the Secret's address says, and the rest from the Sync's URL.
func repositoryOf(to Receiver, e Event) (repository, error) {
	repo, err := parseRepository(cmp.Or(to.value("address"), e.URL))
	if err == nil && repo.path == "" {
		var source repository
		source, err = parseRepository(e.URL)
		repo.path = source.path
	}
	if err != nil || repo.path == "" {
		return repository{}, errors.New(`the Sync's URL names no hosted repository: put one in the Secret's "address"`)
	}
	return repo, nil
}

// webHosts are the names under which the public services are reached for other purposes.
var webHosts = map[string]string{
	"ssh.github.com": "github.com", "www.github.com": "github.com", "api.github.com": "github.com",
	"altssh.gitlab.com": "gitlab.com",
}

func parseRepository(address string) (repository, error) {
	if host, path, isShort := strings.Cut(address, ":"); isShort && !strings.Contains(address, "://") {
		address = "ssh://" + host + "/" + path
	}
	u, err := url.Parse(address)
	if err != nil || u.Host == "" {
		return repository{}, errors.New("not a URL")
	}
	repo := repository{u.Scheme, strings.ToLower(u.Host), strings.TrimSuffix(strings.Trim(u.Path, "/"), ".git")}
	if !isWebAddress(address) {
		repo.scheme, repo.host = "https", strings.ToLower(u.Hostname())
	}
	repo.host = cmp.Or(webHosts[repo.host], repo.host)
	return repo, nil
}
