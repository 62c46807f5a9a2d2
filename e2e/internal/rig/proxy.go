package rig

import (
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// Proxy stands between moor and the API server, to record its requests or disturb them.
type Proxy struct {
	// Kubeconfig leads through the proxy.
	Kubeconfig string

	server      *httptest.Server
	upstream    atomic.Pointer[httputil.ReverseProxy]
	mu          sync.Mutex
	requests    []Request
	interceptor Interceptor
}

// Request is what the proxy remembers of one.
type Request struct {
	Method, Path  string
	Watch, DryRun bool
	// As is the impersonated user, if any.
	As string
}

// Writes reports whether the request may change something.
func (r Request) Writes() bool { return r.Method != http.MethodGet && !r.DryRun }

// Lease reports whether the request is part of leader election, which never rests.
func (r Request) Lease() bool { return strings.Contains(r.Path, "/leases") }

// An Interceptor decides a request's fate. Calling forward sends it on, and writes the reply to the given writer.
type Interceptor func(w http.ResponseWriter, request Request, forward func(http.ResponseWriter))

// Drop, in an Interceptor, breaks off the request with no reply.
func Drop() { panic(http.ErrAbortHandler) }

// StartProxy starts a proxy for the cluster. Requests keep their own credentials.
func StartProxy(t T, cluster *Cluster) *Proxy {
	t.Helper()
	p := &Proxy{}
	p.upstream.Store(reverseProxy(t, rest.AnonymousClientConfig(cluster.Config)))
	p.server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		query, upstream := r.URL.Query(), p.upstream.Load()
		request := Request{Method: r.Method, Path: r.URL.Path, As: r.Header.Get("Impersonate-User"),
			Watch: query.Get("watch") == "true", DryRun: query.Has("dryRun")}
		if intercept := p.record(request); intercept != nil {
			intercept(w, request, func(w http.ResponseWriter) { upstream.ServeHTTP(w, r) })
			return
		}
		upstream.ServeHTTP(w, r)
	}))
	p.server.EnableHTTP2 = true
	p.server.Config.ErrorLog = silent
	p.server.StartTLS()
	t.Cleanup(func() {
		p.Disconnect()
		p.server.Close()
	})
	p.Kubeconfig = cluster.KubeconfigWith(t, func(c *clientcmdapi.Cluster, _ *clientcmdapi.AuthInfo) {
		c.Server = p.server.URL
		c.CertificateAuthorityData = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: p.server.Certificate().Raw})
	})
	return p
}

var silent = log.New(io.Discard, "", 0)

func reverseProxy(t T, config *rest.Config) *httputil.ReverseProxy {
	t.Helper()
	target, err := url.Parse(config.Host)
	Check(t, err)
	transport, err := rest.TransportFor(config)
	Check(t, err)
	return &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(target)
			if config.BearerToken != "" {
				r.Out.Header.Del("Authorization")
			}
		},
		Transport:     transport,
		FlushInterval: -1,
		ErrorLog:      silent,
		ErrorHandler:  func(http.ResponseWriter, *http.Request, error) { Drop() },
	}
}

// SwitchTo puts another cluster behind the proxy's address, and breaks every open connection. All
// requests then have the rights of that cluster's administrator.
func (p *Proxy) SwitchTo(t T, cluster *Cluster) {
	t.Helper()
	p.upstream.Store(reverseProxy(t, cluster.Config))
	p.Disconnect()
}

func (p *Proxy) record(request Request) Interceptor {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.requests = append(p.requests, request)
	return p.interceptor
}

// Intercept passes each later request to the interceptor; nil lets all through again.
func (p *Proxy) Intercept(interceptor Interceptor) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.interceptor = interceptor
}

// Disconnect breaks every open connection, and so every watch.
func (p *Proxy) Disconnect() { p.server.CloseClientConnections() }

// Take returns the requests since the last call, but for leader election's.
func (p *Proxy) Take() []Request {
	p.mu.Lock()
	defer p.mu.Unlock()
	taken := p.requests
	p.requests = nil
	return slices.DeleteFunc(taken, Request.Lease)
}

// TakeWithoutWatches is Take for the requests that a daemon at rest does not make.
func (p *Proxy) TakeWithoutWatches() []Request {
	return slices.DeleteFunc(p.Take(), func(r Request) bool { return r.Watch })
}
