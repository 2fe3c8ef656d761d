package devcluster

import (
	"fmt"
	"regexp"
	"strings"
	"text/tabwriter"
)

const thingsToTry = `
The console is at http://%[2]s/

Try this in another terminal. "make tools" puts the nats CLI in .tools.

  export NATS_URL=%[1]s
  nats stream add ORDERS --subjects 'orders.>' --replicas 3 --defaults
  nats pub orders.new hello --jetstream
  nats consumer add ORDERS worker --pull --defaults
  nats consumer next ORDERS worker
  curl http://%[2]s/v1/streams/ORDERS

Or use a queue:

  curl http://%[2]s/queues/declare -d '{"name":"jobs","durable":true}'
  curl http://%[2]s/queues/jobs/publish -d '{"message":"hello"}'
  curl http://%[2]s/queues/jobs/consume

Or an AWS client:

  export AWS_ACCESS_KEY_ID=any AWS_SECRET_ACCESS_KEY=any AWS_DEFAULT_REGION=us-east-1
  aws --endpoint-url http://%[5]s sqs create-queue --queue-name tasks

Then kill a node, and publish again. %[3]s

  kill -9 %[4]d

Press Ctrl-C to stop the cluster.
`

func (c *cluster) welcome() string {
	var text strings.Builder
	text.WriteString("The cluster is ready.\n\n")
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "  NODE\tPID\tNATS\tQUEUES\tHTTP\tSQS\tCLUSTER\tLOG")
	var urls []string
	for _, n := range c.nodes {
		url := "nats://" + n.natsAddr
		urls = append(urls, url)
		fmt.Fprintf(table, "  %s\t%d\t%s\tmelon://%s\thttp://%s\thttp://%s\t%s\t%s\n", n.name, n.pid.Load(), url, n.queueAddr, n.httpAddr, n.sqsAddr, n.clusterAddr, n.logPath)
	}
	table.Flush()

	afterwards := "It stays down until you start it."
	if c.RestartAfter > 0 {
		afterwards = fmt.Sprintf("It is started again after %s.", c.RestartAfter)
	}
	fmt.Fprintf(&text, thingsToTry, strings.Join(urls, ","), c.nodes[0].httpAddr, afterwards, c.nodes[size-1].pid.Load(), c.nodes[0].sqsAddr)
	return text.String()
}

var plainWord = regexp.MustCompile(`^[\w./:,-]+$`)

// shellCommand returns a command as it can be pasted into a shell.
func shellCommand(program string, arguments []string) string {
	words := append([]string{program}, arguments...)
	for i, word := range words {
		if !plainWord.MatchString(word) {
			words[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(words, " ")
}
