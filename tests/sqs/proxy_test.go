package sqs

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/flotillamq/flotilla/tests/harness"
)

// proxyTo returns a reverse proxy that is not yet started. It keeps the Host header,
// which signatures cover.
func proxyTo(t *testing.T, n *harness.Node) *httptest.Server {
	proxy := httptest.NewUnstartedServer(&httputil.ReverseProxy{
		Transport: direct.Transport,
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(&url.URL{Scheme: "http", Host: n.SQSAddr})
			r.SetXForwarded()
			r.Out.Host = r.In.Host
		},
		// A worker that stops hangs up on its long poll, which is nothing to log.
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
	})
	t.Cleanup(proxy.Close)
	return proxy
}

// https://github.com/softwaremill/elasticmq/issues/18
func TestAQueuesURLFollowsTheCaller(t *testing.T) {
	t.Parallel()
	who := newTenant(t, cluster.Nodes[0])
	for _, start := range []func(*httptest.Server){(*httptest.Server).Start, (*httptest.Server).StartTLS} {
		proxy := proxyTo(t, cluster.Nodes[0])
		start(proxy)
		q := connect(t, proxy.URL, who, func(o *sqs.Options) { o.HTTPClient = proxy.Client() }).create()
		equal(t, "URL", *q.url, proxy.URL+"/"+who.ID+"/"+q.name)
		for _, n := range cluster.Nodes {
			q.via(connect(t, n.SQSURL(), who)).send("", n.Name)
			q.expect(n.Name)
		}
	}
}
