package sqs

import (
	"cmp"
	"context"
	"net"
	"net/http"
	"net/url"
	"strings"

	"github.com/flotillamq/flotilla/api/rules"
	"github.com/flotillamq/flotilla/api/sqs/settings"
	"github.com/flotillamq/flotilla/api/sqs/wire"
	"github.com/flotillamq/flotilla/proto"
)

// baseURL believes a proxy's headers from anyone, since they only shape the reply to whoever sent them.
func (c *call) baseURL() string {
	if c.config.BaseURL != "" {
		return c.config.BaseURL
	}
	base := url.URL{Scheme: "http", Host: cmp.Or(forwarded(c.r, "Host"), c.r.Host)}
	if c.r.TLS != nil || strings.EqualFold(forwarded(c.r, "Proto"), "https") {
		base.Scheme = "https"
	}
	usual := map[string]string{"http": "80", "https": "443"}[base.Scheme]
	if port := forwarded(c.r, "Port"); port != "" && port != usual && base.Port() == "" {
		base.Host = net.JoinHostPort(base.Hostname(), port)
	}
	return base.String()
}

// forwarded returns what the first proxy saw, from X-Forwarded-* or else from Forwarded.
func forwarded(r *http.Request, what string) string {
	if first, _, _ := strings.Cut(r.Header.Get("X-Forwarded-"+what), ","); first != "" {
		return strings.TrimSpace(first)
	}
	first, _, _ := strings.Cut(r.Header.Get("Forwarded"), ",")
	for pair := range strings.SplitSeq(first, ";") {
		if name, value, _ := strings.Cut(strings.TrimSpace(pair), "="); strings.EqualFold(name, what) {
			return strings.Trim(value, `"`)
		}
	}
	return ""
}

// queueURLs is what precedes the name in the URL of each of the caller's queues.
func (c *call) queueURLs() string { return c.baseURL() + "/" + c.caller.AccountID + "/" }

func (c *call) owner() settings.Owner {
	return settings.Owner{Region: c.config.Region, Account: c.caller.AccountID}
}

// owns reports whether an account id stands for the caller. For the guest of an open cluster one
// that is nobody's does, since configurations written for emulators have made-up ids. That shows
// which ids are in use, so it is only for a guest who may list the tenants.
func (c *call) owns(account string) bool {
	return account == c.caller.AccountID || c.caller.Anonymous() && c.session.May(rules.Monitor) && !c.config.Cluster.HasAccountID(account)
}

// nameOf returns the name of the caller's queue that a URL, a bare name or else the
// request's path stands for. A URL's host does not count: any node takes any node's.
func (c *call) nameOf(queue wire.Queue) (string, error) {
	path := c.r.URL.Path
	if queue.QueueURL != "" {
		parsed, err := url.Parse(queue.QueueURL)
		if err != nil || parsed.Opaque != "" || strings.Trim(parsed.Path, "/") == "" {
			return "", wire.InvalidAddress.Errorf("The address %.300s is not valid for this endpoint.", queue.QueueURL)
		}
		path = parsed.Path
	}
	parts := strings.Split(strings.Trim(path, "/"), "/")
	switch last := len(parts) - 1; {
	case parts[last] == "":
		return "", wire.Missing("QueueUrl")
	case !settings.IsQueueName(parts[last]) || last > 0 && !c.owns(parts[last-1]):
		return "", errNoQueue
	default:
		return parts[last], nil
	}
}

// queue is for the actions on messages. It may be a moment behind a change made through another node.
func (c *call) queue(queue wire.Queue) (*proto.Assignment, error) {
	return c.lookUp(queue, c.session.LeasedQueue)
}

// currentQueue reflects every change that has been confirmed, through any node.
func (c *call) currentQueue(queue wire.Queue) (*proto.Assignment, error) {
	return c.lookUp(queue, c.session.CurrentLeasedQueue)
}

func (c *call) lookUp(queue wire.Queue, find func(context.Context, string) (*proto.Assignment, error)) (*proto.Assignment, error) {
	name, err := c.nameOf(queue)
	if err != nil {
		return nil, err
	}
	return find(c.ctx, name)
}

// queueAt returns the caller's queue that an ARN names, or fails with ResourceNotFound.
func (c *call) queueAt(parameter, arn string) (*proto.Assignment, error) {
	account, name, ok := settings.ParseARN(arn)
	switch {
	case arn == "":
		return nil, wire.Missing(parameter)
	case !ok:
		return nil, wire.Invalid(parameter, arn, "It must be the ARN of a queue")
	case c.owns(account):
		if queue, err := c.session.CurrentLeasedQueue(c.ctx, name); !isMissing(err) {
			return queue, err
		}
	}
	return nil, wire.ResourceNotFound.Errorf("The resource that you specified for the %s parameter doesn't exist.", parameter)
}

func queueName(queue *proto.Assignment) string { return proto.QueueName(queue.Config.Name) }
