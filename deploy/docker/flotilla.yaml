# The image's defaults. Every listener is beyond loopback, so the node does not
# start without a credential, such as FLOTILLA_ADMIN_TOKEN.
data_dir: /var/lib/flotilla/data
nats_addr: ":4222"
queue_addr: ":5672"
http_addr: ":9090"
sqs_addr: ":9324"
cluster_addr: ":6222"
