openapi: 3.1.0
info:
  title: Flotilla operations API
  version: "1"
  description: >-
    Any node answers. A request returns when the change has happened, or says why not.
    Unknown fields and query parameters are refused, and a JSON body may have up to 1 MiB.
    Every route under /v1 or /debug logs in first, unless the cluster is open: 401 unauthenticated is for missing or
    wrong credentials, 403 forbidden for too few rights, and 429 rate_limited comes with Retry-After.
    An operation's x-action is what the credential's role must allow, as the audit log names it.
servers:
  - url: /
security: [{}, {Bearer: []}, {APIKey: []}, {Password: []}, {Certificate: []}]

paths:
  /livez:
    get:
      operationId: live
      security: []
      summary: Say that the process runs
      responses:
        "200":
          description: It does.
          content: {application/json: {schema: {$ref: "#/components/schemas/Probe"}}}
        default: {$ref: "#/components/responses/Failure"}
  /readyz:
    get:
      operationId: ready
      security: []
      summary: Say whether this node can serve
      responses:
        "200":
          description: It can.
          content: {application/json: {schema: {$ref: "#/components/schemas/Probe"}}}
        default: {$ref: "#/components/responses/Failure"}
  /v1/openapi.yaml:
    get:
      operationId: getOpenAPI
      x-action: inspect
      summary: Get this document
      responses:
        "200":
          description: The document.
          content: {application/yaml: {}}
        default: {$ref: "#/components/responses/Failure"}
  /v1/whoami:
    get:
      operationId: whoAmI
      x-action: inspect
      summary: Say who the client has logged in as
      responses:
        "200":
          description: Its tenant and rights.
          content: {application/json: {schema: {$ref: "#/components/schemas/Identity"}}}
        default: {$ref: "#/components/responses/Failure"}
  /v1/live:
    get:
      operationId: watchLive
      x-action: inspect
      summary: "Watch the nodes, and a tenant's traffic and lag, over a WebSocket"
      description: >-
        The subprotocol is flotilla.v1. A browser logs in by offering a second one: "authorization.", followed by the
        value of the Authorization header in base64url without padding. The client sends nothing but pongs.
        The close code is 1001 when the node stops, and 1008, with the error's code as the reason, when the login ends.
      parameters:
        - $ref: "#/components/parameters/Tenant"
        - $ref: "#/components/parameters/LagOf"
      responses:
        "101":
          description: "One text frame at once, and then one a second."
          content: {application/json: {schema: {$ref: "#/components/schemas/Live"}}}
        default: {$ref: "#/components/responses/Failure"}
  /v1/cluster:
    get:
      operationId: getCluster
      x-action: inspect
      summary: "List the nodes, as this one sees them"
      responses:
        "200":
          description: The cluster.
          content: {application/json: {schema: {$ref: "#/components/schemas/ClusterInfo"}}}
        default: {$ref: "#/components/responses/Failure"}
  /v1/cluster/stats:
    get:
      operationId: getStats
      x-action: cluster.monitor
      summary: Count what the cluster and each node hold
      responses:
        "200":
          description: The counts.
          content: {application/json: {schema: {$ref: "#/components/schemas/ClusterStats"}}}
        default: {$ref: "#/components/responses/Failure"}
  /v1/cluster/findings:
    get:
      operationId: getFindings
      x-action: cluster.monitor
      summary: "Find what is wrong, and how to mend it"
      responses:
        "200":
          description: "The findings, if any."
          content: {application/json: {schema: {$ref: "#/components/schemas/Findings"}}}
        default: {$ref: "#/components/responses/Failure"}
  /v1/cluster/stepdown:
    post:
      operationId: stepDownMeta
      x-action: cluster.stepdown
      summary: Hand the meta leadership over
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/StepDown"}}}
      responses:
        "200":
          description: The new leader.
          content: {application/json: {schema: {$ref: "#/components/schemas/Leader"}}}
        default: {$ref: "#/components/responses/Failure"}
  /v1/cluster/rebalance:
    post:
      operationId: rebalance
      x-action: cluster.rebalance
      summary: Even out leaders and replicas
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/Rebalance"}}}
      responses:
        "200":
          description: "The moves made, or those that would be."
          content: {application/json: {schema: {$ref: "#/components/schemas/Moves"}}}
        default: {$ref: "#/components/responses/Failure"}
  /v1/cluster/recover:
    post:
      operationId: recoverCluster
      x-action: cluster.recover
      summary: "Restart the meta group from one node, when its majority is gone for good"
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/RecoverCluster"}}}
      responses:
        "200":
          description: The survivor leads.
          content: {application/json: {schema: {$ref: "#/components/schemas/Leader"}}}
        default: {$ref: "#/components/responses/Failure"}
  /v1/cluster/upgrade:
    post:
      operationId: upgrade
      x-action: cluster.upgrade
      summary: Raise the cluster's version to that of this node's build; it cannot be lowered again
      responses:
        "200":
          description: The version that the cluster now runs at.
          content: {application/json: {schema: {$ref: "#/components/schemas/Version"}}}
        default: {$ref: "#/components/responses/Failure"}
  /v1/placement/plan:
    post:
      operationId: planPlacement
      x-action: cluster.monitor
      summary: Say where a new stream would go; it needs no name
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/StreamConfig"}}}
      responses:
        "200":
          description: "The plan, even if it is a refusal."
          content: {application/json: {schema: {$ref: "#/components/schemas/PlacementPlan"}}}
        default: {$ref: "#/components/responses/Failure"}
  /v1/nodes/{node}:
    parameters:
      - $ref: "#/components/parameters/Node"
    get:
      operationId: getNode
      x-action: cluster.monitor
      summary: Describe a node
      responses:
        "200":
          description: The node.
          content: {application/json: {schema: {$ref: "#/components/schemas/NodeStatus"}}}
        default: {$ref: "#/components/responses/Failure"}
    delete:
      operationId: removeNode
      x-action: node.remove
      summary: "Drain a node, wait, and remove it"
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: "#/components/schemas/Empty"}}}
        default: {$ref: "#/components/responses/Failure"}
  /v1/nodes/{node}/drain:
    parameters:
      - $ref: "#/components/parameters/Node"
    post:
      operationId: drain
      x-action: node.drain
      summary: Move everything off a node
      responses:
        "200":
          description: It holds nothing.
          content: {application/json: {schema: {$ref: "#/components/schemas/NodeStatus"}}}
        "202":
          description: "Replicas remain, and are being moved."
          content: {application/json: {schema: {$ref: "#/components/schemas/NodeStatus"}}}
        default: {$ref: "#/components/responses/Failure"}
  /v1/nodes/{node}/undrain:
    parameters:
      - $ref: "#/components/parameters/Node"
    post:
      operationId: undrain
      x-action: node.undrain
      summary: Let a node take replicas again
      responses:
        "200":
          description: The node.
          content: {application/json: {schema: {$ref: "#/components/schemas/NodeStatus"}}}
        default: {$ref: "#/components/responses/Failure"}
  /v1/tenants:
    get:
      operationId: listTenants
      x-action: cluster.monitor
      summary: List all tenants but the default one
      parameters:
        - $ref: "#/components/parameters/Search"
        - $ref: "#/components/parameters/Offset"
        - $ref: "#/components/parameters/PageLimit"
      responses:
        "200":
          description: "The tenants, by name."
          content: {application/json: {schema: {$ref: "#/components/schemas/Tenants"}}}
        default: {$ref: "#/components/responses/Failure"}
    post:
      operationId: createTenant
      x-action: tenant.create
      summary: Create a tenant with one access key
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/NewTenant"}}}
      responses:
        "200":
          description: The key. Its secret is not shown again.
          content: {application/json: {schema: {$ref: "#/components/schemas/Credentials"}}}
        default: {$ref: "#/components/responses/Failure"}
  /v1/tenants/{name}:
    parameters:
      - $ref: "#/components/parameters/TenantName"
    get:
      operationId: getTenant
      x-action: tenant.view
      summary: Describe a tenant
      responses:
        "200":
          description: The tenant.
          content: {application/json: {schema: {$ref: "#/components/schemas/Tenant"}}}
        default: {$ref: "#/components/responses/Failure"}
    patch:
      operationId: patchTenant
      x-action: tenant.update
      summary: "Change some of a tenant's limits, or what is audited"
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/TenantPatch"}}}
      responses:
        "200":
          description: The tenant.
          content: {application/json: {schema: {$ref: "#/components/schemas/Tenant"}}}
        default: {$ref: "#/components/responses/Failure"}
    delete:
      operationId: deleteTenant
      x-action: tenant.delete
      summary: Delete a tenant and its credentials
      parameters:
        - $ref: "#/components/parameters/Contents"
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: "#/components/schemas/Empty"}}}
        default: {$ref: "#/components/responses/Failure"}
  /v1/tenants/{name}/suspend:
    parameters:
      - $ref: "#/components/parameters/TenantName"
    post:
      operationId: suspendTenant
      x-action: tenant.suspend
      summary: "Drop and refuse a tenant's clients, and keep its data"
      responses:
        "200":
          description: The tenant.
          content: {application/json: {schema: {$ref: "#/components/schemas/Tenant"}}}
        default: {$ref: "#/components/responses/Failure"}
  /v1/tenants/{name}/resume:
    parameters:
      - $ref: "#/components/parameters/TenantName"
    post:
      operationId: resumeTenant
      x-action: tenant.resume
      summary: Let a suspended tenant's clients in again
      responses:
        "200":
          description: The tenant.
          content: {application/json: {schema: {$ref: "#/components/schemas/Tenant"}}}
        default: {$ref: "#/components/responses/Failure"}
  /v1/tenants/{name}/keys:
    parameters:
      - $ref: "#/components/parameters/TenantName"
    post:
      operationId: createKey
      x-action: credential.create
      summary: Give a tenant one more access key
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/NewAccessKey"}}}
      responses:
        "200":
          description: The key. Its secret is not shown again.
          content: {application/json: {schema: {$ref: "#/components/schemas/Credentials"}}}
        default: {$ref: "#/components/responses/Failure"}
  /v1/tenants/{name}/keys/{key}:
    parameters:
      - $ref: "#/components/parameters/TenantName"
      - $ref: "#/components/parameters/AccessKey"
    delete:
      operationId: revokeKey
      x-action: credential.revoke
      summary: Revoke an access key
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: "#/components/schemas/Empty"}}}
        default: {$ref: "#/components/responses/Failure"}
  /v1/tenants/{name}/credentials:
    parameters:
      - $ref: "#/components/parameters/TenantName"
    get:
      operationId: listCredentials
      x-action: credential.list
      summary: List the credentials that the cluster stores for a tenant
      responses:
        "200":
          description: "The credentials, without secrets."
          content: {application/json: {schema: {$ref: "#/components/schemas/CredentialList"}}}
        default: {$ref: "#/components/responses/Failure"}
    post:
      operationId: createCredential
      x-action: credential.create
      summary: "Create a credential; the cluster's first closes it, and must be an administrator's"
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/NewCredential"}}}
      responses:
        "200":
          description: The credential. Its secret is not shown again.
          content: {application/json: {schema: {$ref: "#/components/schemas/Credential"}}}
        default: {$ref: "#/components/responses/Failure"}
  /v1/tenants/{name}/credentials/{credential}:
    parameters:
      - $ref: "#/components/parameters/TenantName"
      - $ref: "#/components/parameters/CredentialName"
    delete:
      operationId: revokeCredential
      x-action: credential.revoke
      summary: "Revoke a credential, and close its connections"
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: "#/components/schemas/Empty"}}}
        default: {$ref: "#/components/responses/Failure"}
  /v1/tenants/{name}/usage:
    parameters:
      - $ref: "#/components/parameters/TenantName"
    get:
      operationId: getTenantUsage
      x-action: tenant.view
      summary: Report what a tenant has used
      parameters:
        - $ref: "#/components/parameters/FromDay"
        - $ref: "#/components/parameters/ToDay"
        - $ref: "#/components/parameters/Format"
      responses:
        "200":
          description: "The totals and the days, or in CSV a row for each day."
          content: {application/json: {schema: {$ref: "#/components/schemas/UsageOfTenant"}}, text/csv: {}}
        default: {$ref: "#/components/responses/Failure"}
  /v1/usage:
    get:
      operationId: getUsage
      x-action: cluster.monitor
      summary: "Report what all tenants have used, deleted ones too"
      parameters:
        - $ref: "#/components/parameters/FromDay"
        - $ref: "#/components/parameters/ToDay"
        - $ref: "#/components/parameters/Format"
      responses:
        "200":
          description: "The report, or in CSV a row for each tenant and day."
          content: {application/json: {schema: {$ref: "#/components/schemas/UsageReport"}}, text/csv: {}}
        default: {$ref: "#/components/responses/Failure"}
  /v1/audit:
    get:
      operationId: readAudit
      x-action: audit.read
      summary: Read the audit log
      parameters:
        - $ref: "#/components/parameters/AuditTenant"
        - $ref: "#/components/parameters/From"
        - $ref: "#/components/parameters/Since"
        - $ref: "#/components/parameters/AuditLimit"
      responses:
        "200":
          description: "The records, oldest first."
          content: {application/json: {schema: {$ref: "#/components/schemas/AuditPage"}}}
        default: {$ref: "#/components/responses/Failure"}
  /v1/streams:
    get:
      operationId: listStreams
      x-action: inspect
      summary: "List streams, those without a leader included"
      parameters:
        - $ref: "#/components/parameters/Tenant"
        - $ref: "#/components/parameters/Search"
        - $ref: "#/components/parameters/Offset"
        - $ref: "#/components/parameters/PageLimit"
      responses:
        "200":
          description: "The streams, by name."
          content: {application/json: {schema: {$ref: "#/components/schemas/Streams"}}}
        default: {$ref: "#/components/responses/Failure"}
    post:
      operationId: createStream
      x-action: stream.create
      summary: Create a stream
      parameters:
        - $ref: "#/components/parameters/Tenant"
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/StreamConfig"}}}
      responses:
        "201":
          description: "It was created, or an equal one exists."
          headers: {Flotilla-Leader: {$ref: "#/components/headers/Leader"}}
          content: {application/json: {schema: {$ref: "#/components/schemas/Stream"}}}
        default: {$ref: "#/components/responses/Failure"}
  /v1/streams/{stream}:
    parameters:
      - $ref: "#/components/parameters/Stream"
      - $ref: "#/components/parameters/Tenant"
      - $ref: "#/components/parameters/Redirect"
    get:
      operationId: getStream
      x-action: inspect
      summary: Describe a stream
      responses:
        "200":
          description: The stream.
          headers: {Flotilla-Leader: {$ref: "#/components/headers/Leader"}}
          content: {application/json: {schema: {$ref: "#/components/schemas/Stream"}}}
        "307": {$ref: "#/components/responses/Redirect"}
        default: {$ref: "#/components/responses/Failure"}
    patch:
      operationId: patchStream
      x-action: stream.update
      summary: Change or scale a stream
      parameters:
        - $ref: "#/components/parameters/Wait"
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/StreamPatch"}}}
      responses:
        "200":
          description: The members have settled.
          headers: {Flotilla-Leader: {$ref: "#/components/headers/Leader"}}
          content: {application/json: {schema: {$ref: "#/components/schemas/Stream"}}}
        "202":
          description: "With wait=false: the change is recorded."
          headers: {Flotilla-Leader: {$ref: "#/components/headers/Leader"}}
          content: {application/json: {schema: {$ref: "#/components/schemas/Stream"}}}
        "307": {$ref: "#/components/responses/Redirect"}
        default: {$ref: "#/components/responses/Failure"}
    delete:
      operationId: deleteStream
      x-action: stream.delete
      summary: "Delete a stream, its messages and its consumers"
      responses:
        "200":
          description: Done.
          headers: {Flotilla-Leader: {$ref: "#/components/headers/Leader"}}
          content: {application/json: {schema: {$ref: "#/components/schemas/Empty"}}}
        "307": {$ref: "#/components/responses/Redirect"}
        default: {$ref: "#/components/responses/Failure"}
  /v1/streams/{stream}/stepdown:
    parameters:
      - $ref: "#/components/parameters/Stream"
      - $ref: "#/components/parameters/Tenant"
      - $ref: "#/components/parameters/Redirect"
    post:
      operationId: stepDownStream
      x-action: stream.stepdown
      summary: Hand a stream's leadership over
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/StepDown"}}}
      responses:
        "200":
          description: The new leader.
          headers: {Flotilla-Leader: {$ref: "#/components/headers/Leader"}}
          content: {application/json: {schema: {$ref: "#/components/schemas/Leader"}}}
        "307": {$ref: "#/components/responses/Redirect"}
        default: {$ref: "#/components/responses/Failure"}
  /v1/streams/{stream}/verify:
    parameters:
      - $ref: "#/components/parameters/Stream"
      - $ref: "#/components/parameters/Tenant"
      - $ref: "#/components/parameters/Redirect"
    post:
      operationId: verify
      x-action: stream.verify
      summary: Compare the replicas at one log index
      responses:
        "200":
          description: "The hashes, equal or not."
          headers: {Flotilla-Leader: {$ref: "#/components/headers/Leader"}}
          content: {application/json: {schema: {$ref: "#/components/schemas/Verification"}}}
        "307": {$ref: "#/components/responses/Redirect"}
        default: {$ref: "#/components/responses/Failure"}
  /v1/streams/{stream}/move:
    parameters:
      - $ref: "#/components/parameters/Stream"
      - $ref: "#/components/parameters/Tenant"
      - $ref: "#/components/parameters/Redirect"
    post:
      operationId: move
      x-action: stream.move
      summary: Put a stream on exactly these nodes
      parameters:
        - $ref: "#/components/parameters/Wait"
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/Move"}}}
      responses:
        "200":
          description: The members have settled.
          headers: {Flotilla-Leader: {$ref: "#/components/headers/Leader"}}
          content: {application/json: {schema: {$ref: "#/components/schemas/Stream"}}}
        "202":
          description: "With wait=false: the change is recorded."
          headers: {Flotilla-Leader: {$ref: "#/components/headers/Leader"}}
          content: {application/json: {schema: {$ref: "#/components/schemas/Stream"}}}
        "307": {$ref: "#/components/responses/Redirect"}
        default: {$ref: "#/components/responses/Failure"}
  /v1/streams/{stream}/replace:
    parameters:
      - $ref: "#/components/parameters/Stream"
      - $ref: "#/components/parameters/Tenant"
      - $ref: "#/components/parameters/Redirect"
    post:
      operationId: replace
      x-action: stream.move
      summary: Move one replica to another node
      parameters:
        - $ref: "#/components/parameters/Wait"
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/Replace"}}}
      responses:
        "200":
          description: The members have settled.
          headers: {Flotilla-Leader: {$ref: "#/components/headers/Leader"}}
          content: {application/json: {schema: {$ref: "#/components/schemas/Stream"}}}
        "202":
          description: "With wait=false: the change is recorded."
          headers: {Flotilla-Leader: {$ref: "#/components/headers/Leader"}}
          content: {application/json: {schema: {$ref: "#/components/schemas/Stream"}}}
        "307": {$ref: "#/components/responses/Redirect"}
        default: {$ref: "#/components/responses/Failure"}
  /v1/streams/{stream}/recover:
    parameters:
      - $ref: "#/components/parameters/Stream"
      - $ref: "#/components/parameters/Tenant"
      - $ref: "#/components/parameters/Redirect"
    post:
      operationId: recoverStream
      x-action: stream.recover
      summary: "Restart a stream from one replica, when its majority is gone for good"
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/RecoverStream"}}}
      responses:
        "200":
          description: The stream answers again. What only the other replicas had is lost.
          headers: {Flotilla-Leader: {$ref: "#/components/headers/Leader"}}
          content: {application/json: {schema: {$ref: "#/components/schemas/Stream"}}}
        "307": {$ref: "#/components/responses/Redirect"}
        default: {$ref: "#/components/responses/Failure"}
  /v1/publish/{subject}:
    parameters:
      - $ref: "#/components/parameters/Subject"
      - $ref: "#/components/parameters/Tenant"
      - $ref: "#/components/parameters/Redirect"
    post:
      operationId: publish
      x-action: message.publish
      summary: "Store a message, and send it to core subscribers"
      description: >-
        Headers named Nats-* are stored, and mean what they do over NATS, but atomic batches are
        refused. Flotilla-Header-Name is stored as Name. A valid traceparent and its tracestate are stored
        unless the message has its own. No other header is. The body may have up to 8 MiB.
      requestBody:
        content: {"*/*": {}}
      responses:
        "200":
          description: It is on the disks of a majority.
          headers: {Flotilla-Leader: {$ref: "#/components/headers/Leader"}}
          content: {application/json: {schema: {$ref: "#/components/schemas/Published"}}}
        "307": {$ref: "#/components/responses/Redirect"}
        default: {$ref: "#/components/responses/Failure"}
  /v1/streams/{stream}/purge:
    parameters:
      - $ref: "#/components/parameters/Stream"
      - $ref: "#/components/parameters/Tenant"
      - $ref: "#/components/parameters/Redirect"
    post:
      operationId: purge
      x-action: stream.purge
      summary: Remove many messages
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/Purge"}}}
      responses:
        "200":
          description: Done.
          headers: {Flotilla-Leader: {$ref: "#/components/headers/Leader"}}
          content: {application/json: {schema: {$ref: "#/components/schemas/Purged"}}}
        "307": {$ref: "#/components/responses/Redirect"}
        default: {$ref: "#/components/responses/Failure"}
  /v1/streams/{stream}/messages:
    parameters:
      - $ref: "#/components/parameters/Stream"
      - $ref: "#/components/parameters/Tenant"
      - $ref: "#/components/parameters/Redirect"
    get:
      operationId: peek
      x-action: message.read
      summary: Read messages without a consumer
      parameters:
        - $ref: "#/components/parameters/From"
        - $ref: "#/components/parameters/Filter"
        - $ref: "#/components/parameters/Limit"
      responses:
        "200":
          description: Messages, up to the one that passes 4 MiB. Only an empty list means the end.
          headers: {Flotilla-Leader: {$ref: "#/components/headers/Leader"}}
          content: {application/json: {schema: {$ref: "#/components/schemas/Messages"}}}
        "307": {$ref: "#/components/responses/Redirect"}
        default: {$ref: "#/components/responses/Failure"}
  /v1/streams/{stream}/messages/{seq}:
    parameters:
      - $ref: "#/components/parameters/Stream"
      - $ref: "#/components/parameters/Seq"
      - $ref: "#/components/parameters/Tenant"
      - $ref: "#/components/parameters/Redirect"
    get:
      operationId: getMessage
      x-action: message.read
      summary: Read a message
      responses:
        "200":
          description: The message.
          headers: {Flotilla-Leader: {$ref: "#/components/headers/Leader"}}
          content: {application/json: {schema: {$ref: "#/components/schemas/Message"}}}
        "307": {$ref: "#/components/responses/Redirect"}
        default: {$ref: "#/components/responses/Failure"}
    delete:
      operationId: deleteMessage
      x-action: message.delete
      summary: Erase a message
      responses:
        "200":
          description: Done.
          headers: {Flotilla-Leader: {$ref: "#/components/headers/Leader"}}
          content: {application/json: {schema: {$ref: "#/components/schemas/Empty"}}}
        "307": {$ref: "#/components/responses/Redirect"}
        default: {$ref: "#/components/responses/Failure"}
  /v1/consumers:
    get:
      operationId: listDurableConsumers
      x-action: inspect
      summary: List the durable consumers of all streams
      description: A search looks in the stream's name and the consumer's, joined by a slash.
      parameters:
        - $ref: "#/components/parameters/Tenant"
        - $ref: "#/components/parameters/Search"
        - $ref: "#/components/parameters/Offset"
        - $ref: "#/components/parameters/PageLimit"
      responses:
        "200":
          description: "The consumers, by stream and then by name."
          content: {application/json: {schema: {$ref: "#/components/schemas/Consumers"}}}
        default: {$ref: "#/components/responses/Failure"}
  /v1/streams/{stream}/consumers:
    parameters:
      - $ref: "#/components/parameters/Stream"
      - $ref: "#/components/parameters/Tenant"
      - $ref: "#/components/parameters/Redirect"
    get:
      operationId: listConsumers
      x-action: inspect
      summary: List a stream's consumers
      parameters:
        - $ref: "#/components/parameters/Search"
        - $ref: "#/components/parameters/Offset"
        - $ref: "#/components/parameters/PageLimit"
      responses:
        "200":
          description: "The consumers, by name."
          headers: {Flotilla-Leader: {$ref: "#/components/headers/Leader"}}
          content: {application/json: {schema: {$ref: "#/components/schemas/Consumers"}}}
        "307": {$ref: "#/components/responses/Redirect"}
        default: {$ref: "#/components/responses/Failure"}
  /v1/streams/{stream}/consumers/{consumer}:
    parameters:
      - $ref: "#/components/parameters/Stream"
      - $ref: "#/components/parameters/Consumer"
      - $ref: "#/components/parameters/Tenant"
      - $ref: "#/components/parameters/Redirect"
    get:
      operationId: getConsumer
      x-action: inspect
      summary: Describe a consumer
      responses:
        "200":
          description: The consumer.
          headers: {Flotilla-Leader: {$ref: "#/components/headers/Leader"}}
          content: {application/json: {schema: {$ref: "#/components/schemas/Consumer"}}}
        "307": {$ref: "#/components/responses/Redirect"}
        default: {$ref: "#/components/responses/Failure"}
    put:
      operationId: putConsumer
      x-action: consumer.put
      summary: Create or update a durable consumer
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/ConsumerConfig"}}}
      responses:
        "200":
          description: It existed.
          headers: {Flotilla-Leader: {$ref: "#/components/headers/Leader"}}
          content: {application/json: {schema: {$ref: "#/components/schemas/Consumer"}}}
        "201":
          description: It was created.
          headers: {Flotilla-Leader: {$ref: "#/components/headers/Leader"}}
          content: {application/json: {schema: {$ref: "#/components/schemas/Consumer"}}}
        "307": {$ref: "#/components/responses/Redirect"}
        default: {$ref: "#/components/responses/Failure"}
    delete:
      operationId: deleteConsumer
      x-action: consumer.delete
      summary: Delete a consumer
      responses:
        "200":
          description: Done.
          headers: {Flotilla-Leader: {$ref: "#/components/headers/Leader"}}
          content: {application/json: {schema: {$ref: "#/components/schemas/Empty"}}}
        "307": {$ref: "#/components/responses/Redirect"}
        default: {$ref: "#/components/responses/Failure"}
  /v1/streams/{stream}/consumers/{consumer}/pause:
    parameters:
      - $ref: "#/components/parameters/Stream"
      - $ref: "#/components/parameters/Consumer"
      - $ref: "#/components/parameters/Tenant"
      - $ref: "#/components/parameters/Redirect"
    post:
      operationId: pauseConsumer
      x-action: consumer.pause
      summary: Hold a consumer's deliveries back
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/Pause"}}}
      responses:
        "200":
          description: The consumer.
          headers: {Flotilla-Leader: {$ref: "#/components/headers/Leader"}}
          content: {application/json: {schema: {$ref: "#/components/schemas/Consumer"}}}
        "307": {$ref: "#/components/responses/Redirect"}
        default: {$ref: "#/components/responses/Failure"}
  /v1/streams/{stream}/consumers/{consumer}/resume:
    parameters:
      - $ref: "#/components/parameters/Stream"
      - $ref: "#/components/parameters/Consumer"
      - $ref: "#/components/parameters/Tenant"
      - $ref: "#/components/parameters/Redirect"
    post:
      operationId: resumeConsumer
      x-action: consumer.pause
      summary: End a pause
      responses:
        "200":
          description: The consumer.
          headers: {Flotilla-Leader: {$ref: "#/components/headers/Leader"}}
          content: {application/json: {schema: {$ref: "#/components/schemas/Consumer"}}}
        "307": {$ref: "#/components/responses/Redirect"}
        default: {$ref: "#/components/responses/Failure"}
  /v1/streams/{stream}/consumers/{consumer}/unpin:
    parameters:
      - $ref: "#/components/parameters/Stream"
      - $ref: "#/components/parameters/Consumer"
      - $ref: "#/components/parameters/Tenant"
      - $ref: "#/components/parameters/Redirect"
    post:
      operationId: unpinConsumer
      x-action: consumer.unpin
      summary: Free a priority group for the next client that pulls
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/Unpin"}}}
      responses:
        "200":
          description: The consumer.
          headers: {Flotilla-Leader: {$ref: "#/components/headers/Leader"}}
          content: {application/json: {schema: {$ref: "#/components/schemas/Consumer"}}}
        "307": {$ref: "#/components/responses/Redirect"}
        default: {$ref: "#/components/responses/Failure"}
  /v1/streams/{stream}/consumers/{consumer}/pull:
    parameters:
      - $ref: "#/components/parameters/Stream"
      - $ref: "#/components/parameters/Consumer"
      - $ref: "#/components/parameters/Tenant"
      - $ref: "#/components/parameters/Redirect"
    post:
      operationId: pull
      x-action: message.consume
      summary: Take a consumer's next messages
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/Pull"}}}
      responses:
        "200":
          description: "Up to 16 MiB of messages, as soon as there are any; none if the wait ends first."
          headers: {Flotilla-Leader: {$ref: "#/components/headers/Leader"}}
          content: {application/json: {schema: {$ref: "#/components/schemas/Deliveries"}}}
        "307": {$ref: "#/components/responses/Redirect"}
        default: {$ref: "#/components/responses/Failure"}
  /v1/streams/{stream}/consumers/{consumer}/ack:
    parameters:
      - $ref: "#/components/parameters/Stream"
      - $ref: "#/components/parameters/Consumer"
      - $ref: "#/components/parameters/Tenant"
      - $ref: "#/components/parameters/Redirect"
    post:
      operationId: acknowledge
      x-action: message.settle
      summary: Give a verdict on deliveries
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/Ack"}}}
      responses:
        "200":
          description: Every verdict is committed.
          headers: {Flotilla-Leader: {$ref: "#/components/headers/Leader"}}
          content: {application/json: {schema: {$ref: "#/components/schemas/Empty"}}}
        "307": {$ref: "#/components/responses/Redirect"}
        default: {$ref: "#/components/responses/Failure"}
  /v1/dead-letters:
    parameters:
      - $ref: "#/components/parameters/Tenant"
    get:
      operationId: listDeadLetterRoutes
      x-action: inspect
      summary: List the durable consumers that have a dead-letter prefix
      responses:
        "200":
          description: By stream and name.
          content: {application/json: {schema: {$ref: "#/components/schemas/DeadLetterRoutes"}}}
        default: {$ref: "#/components/responses/Failure"}
  /v1/streams/{stream}/dead-letters:
    parameters:
      - $ref: "#/components/parameters/Stream"
      - $ref: "#/components/parameters/Tenant"
      - $ref: "#/components/parameters/Redirect"
    get:
      operationId: peekDeadLetters
      x-action: message.read
      summary: Read the dead letters that a stream holds
      parameters:
        - $ref: "#/components/parameters/From"
        - $ref: "#/components/parameters/Limit"
        - $ref: "#/components/parameters/DeadOrigin"
        - $ref: "#/components/parameters/DeadConsumer"
        - $ref: "#/components/parameters/DeadSubject"
      responses:
        "200":
          description: A page, which may be empty before the end.
          headers: {Flotilla-Leader: {$ref: "#/components/headers/Leader"}}
          content: {application/json: {schema: {$ref: "#/components/schemas/DeadLetters"}}}
        "307": {$ref: "#/components/responses/Redirect"}
        default: {$ref: "#/components/responses/Failure"}
  /v1/streams/{stream}/redrive:
    parameters:
      - $ref: "#/components/parameters/Stream"
      - $ref: "#/components/parameters/Tenant"
      - $ref: "#/components/parameters/Redirect"
    post:
      operationId: redrive
      x-action: message.redrive
      summary: Move dead letters back to the streams that they came from
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/Redrive"}}}
      responses:
        "200":
          description: They have arrived.
          headers: {Flotilla-Leader: {$ref: "#/components/headers/Leader"}}
          content: {application/json: {schema: {$ref: "#/components/schemas/Redriven"}}}
        "202":
          description: Some wait in the stream's outbox, and go on by themselves.
          headers: {Flotilla-Leader: {$ref: "#/components/headers/Leader"}}
          content: {application/json: {schema: {$ref: "#/components/schemas/Redriven"}}}
        "307": {$ref: "#/components/responses/Redirect"}
        default: {$ref: "#/components/responses/Failure"}
  /v1/queues:
    parameters:
      - $ref: "#/components/parameters/Tenant"
    get:
      operationId: listQueues
      x-action: inspect
      summary: "List queues, those without a leader included"
      parameters:
        - $ref: "#/components/parameters/Search"
        - $ref: "#/components/parameters/Offset"
        - $ref: "#/components/parameters/PageLimit"
      responses:
        "200":
          description: "The queues, by name."
          content: {application/json: {schema: {$ref: "#/components/schemas/Queues"}}}
        default: {$ref: "#/components/responses/Failure"}
    post:
      operationId: declareQueue
      x-action: queue.create
      summary: Declare a queue
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/QueueConfig"}}}
      responses:
        "200":
          description: "The queue that has the name. One that existed keeps its settings."
          headers: {Flotilla-Leader: {$ref: "#/components/headers/Leader"}}
          content: {application/json: {schema: {$ref: "#/components/schemas/Queue"}}}
        default: {$ref: "#/components/responses/Failure"}
  /v1/queues/{queue}:
    parameters:
      - $ref: "#/components/parameters/Queue"
      - $ref: "#/components/parameters/Tenant"
      - $ref: "#/components/parameters/Redirect"
    get:
      operationId: getQueue
      x-action: inspect
      summary: Describe a queue and its groups
      responses:
        "200":
          description: The queue.
          headers: {Flotilla-Leader: {$ref: "#/components/headers/Leader"}}
          content: {application/json: {schema: {$ref: "#/components/schemas/Queue"}}}
        "307": {$ref: "#/components/responses/Redirect"}
        default: {$ref: "#/components/responses/Failure"}
    delete:
      operationId: deleteQueue
      x-action: queue.delete
      summary: "Delete a queue, its messages and its groups"
      responses:
        "200":
          description: Done. Its bindings stay.
          headers: {Flotilla-Leader: {$ref: "#/components/headers/Leader"}}
          content: {application/json: {schema: {$ref: "#/components/schemas/Empty"}}}
        "307": {$ref: "#/components/responses/Redirect"}
        default: {$ref: "#/components/responses/Failure"}
  /v1/queues/{queue}/groups/{group}:
    parameters:
      - $ref: "#/components/parameters/Queue"
      - $ref: "#/components/parameters/Group"
      - $ref: "#/components/parameters/Tenant"
      - $ref: "#/components/parameters/Redirect"
    delete:
      operationId: deleteQueueGroup
      x-action: queue.delete
      summary: "Delete a group, with its copies of the messages or its positions"
      responses:
        "200":
          description: Done.
          headers: {Flotilla-Leader: {$ref: "#/components/headers/Leader"}}
          content: {application/json: {schema: {$ref: "#/components/schemas/Empty"}}}
        "307": {$ref: "#/components/responses/Redirect"}
        default: {$ref: "#/components/responses/Failure"}
  /v1/queues/{queue}/purge:
    parameters:
      - $ref: "#/components/parameters/Queue"
      - $ref: "#/components/parameters/Tenant"
      - $ref: "#/components/parameters/Redirect"
    post:
      operationId: purgeQueue
      x-action: queue.purge
      summary: "Delete one group's messages of a classic queue, or all of a stream queue"
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/QueuePurge"}}}
      responses:
        "200":
          description: Done.
          headers: {Flotilla-Leader: {$ref: "#/components/headers/Leader"}}
          content: {application/json: {schema: {$ref: "#/components/schemas/Purged"}}}
        "307": {$ref: "#/components/responses/Redirect"}
        default: {$ref: "#/components/responses/Failure"}
  /v1/queues/{queue}/send:
    parameters:
      - $ref: "#/components/parameters/Queue"
      - $ref: "#/components/parameters/Tenant"
      - $ref: "#/components/parameters/Redirect"
    post:
      operationId: sendToQueue
      x-action: message.publish
      summary: Send a message of up to 8 MiB to a queue that exists
      parameters:
        - $ref: "#/components/parameters/MessageID"
        - $ref: "#/components/parameters/TTL"
        - $ref: "#/components/parameters/Partition"
        - $ref: "#/components/parameters/PartitionKey"
      requestBody:
        content: {application/octet-stream: {}}
      responses:
        "200":
          description: It is stored.
          headers: {Flotilla-Leader: {$ref: "#/components/headers/Leader"}}
          content: {application/json: {schema: {$ref: "#/components/schemas/Sent"}}}
        "307": {$ref: "#/components/responses/Redirect"}
        default: {$ref: "#/components/responses/Failure"}
  /v1/queues/{queue}/receive:
    parameters:
      - $ref: "#/components/parameters/Queue"
      - $ref: "#/components/parameters/Tenant"
      - $ref: "#/components/parameters/Redirect"
    post:
      operationId: receiveFromQueue
      x-action: message.consume
      summary: "Take a message of a classic queue, and acknowledge it"
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/Receive"}}}
      responses:
        "200":
          description: One message or none. If the reply is lost, so is the message.
          headers: {Flotilla-Leader: {$ref: "#/components/headers/Leader"}}
          content: {application/json: {schema: {$ref: "#/components/schemas/Received"}}}
        "307": {$ref: "#/components/responses/Redirect"}
        default: {$ref: "#/components/responses/Failure"}
  /v1/exchanges:
    parameters:
      - $ref: "#/components/parameters/Tenant"
    get:
      operationId: listExchanges
      x-action: inspect
      summary: List exchanges
      parameters:
        - $ref: "#/components/parameters/Search"
        - $ref: "#/components/parameters/Offset"
        - $ref: "#/components/parameters/PageLimit"
      responses:
        "200":
          description: "The exchanges, by name."
          content: {application/json: {schema: {$ref: "#/components/schemas/Exchanges"}}}
        default: {$ref: "#/components/responses/Failure"}
    post:
      operationId: declareExchange
      x-action: exchange.declare
      summary: "Create an exchange, or change its type"
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/ExchangeConfig"}}}
      responses:
        "200":
          description: The exchange. One that existed keeps its bindings.
          content: {application/json: {schema: {$ref: "#/components/schemas/Exchange"}}}
        default: {$ref: "#/components/responses/Failure"}
  /v1/exchanges/{exchange}:
    parameters:
      - $ref: "#/components/parameters/Exchange"
      - $ref: "#/components/parameters/Tenant"
    get:
      operationId: getExchange
      x-action: inspect
      summary: Describe an exchange
      responses:
        "200":
          description: The exchange.
          content: {application/json: {schema: {$ref: "#/components/schemas/Exchange"}}}
        default: {$ref: "#/components/responses/Failure"}
    delete:
      operationId: deleteExchange
      x-action: exchange.delete
      summary: Delete an exchange and its bindings
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: "#/components/schemas/Empty"}}}
        default: {$ref: "#/components/responses/Failure"}
  /v1/exchanges/{exchange}/bind:
    parameters:
      - $ref: "#/components/parameters/Exchange"
      - $ref: "#/components/parameters/Tenant"
    post:
      operationId: bind
      x-action: exchange.bind
      summary: Add a binding
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/Binding"}}}
      responses:
        "200":
          description: The exchange has it.
          content: {application/json: {schema: {$ref: "#/components/schemas/Empty"}}}
        default: {$ref: "#/components/responses/Failure"}
  /v1/exchanges/{exchange}/unbind:
    parameters:
      - $ref: "#/components/parameters/Exchange"
      - $ref: "#/components/parameters/Tenant"
    post:
      operationId: unbind
      x-action: exchange.unbind
      summary: Remove a binding
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/Binding"}}}
      responses:
        "200":
          description: The exchange does not have it.
          content: {application/json: {schema: {$ref: "#/components/schemas/Empty"}}}
        default: {$ref: "#/components/responses/Failure"}
  /v1/exchanges/{exchange}/send:
    parameters:
      - $ref: "#/components/parameters/Exchange"
      - $ref: "#/components/parameters/Tenant"
    post:
      operationId: sendToExchange
      x-action: message.publish
      summary: Send a message of up to 8 MiB to the queues that its key is routed to
      parameters:
        - $ref: "#/components/parameters/RoutingKey"
        - $ref: "#/components/parameters/MessageID"
        - $ref: "#/components/parameters/TTL"
        - $ref: "#/components/parameters/Partition"
        - $ref: "#/components/parameters/PartitionKey"
      requestBody:
        content: {application/octet-stream: {}}
      responses:
        "200":
          description: "Each of them has stored it, if there are any."
          content: {application/json: {schema: {$ref: "#/components/schemas/Sent"}}}
        default: {$ref: "#/components/responses/Failure"}
  /v1/backup:
    get:
      operationId: backUpCluster
      x-action: cluster.backup
      summary: Back up every tenant's streams and exchanges
      responses:
        "200":
          description: The archive. A failure midway aborts the connection.
          content: {application/octet-stream: {}}
        default: {$ref: "#/components/responses/Failure"}
  /v1/streams/{stream}/backup:
    parameters:
      - $ref: "#/components/parameters/Stream"
      - $ref: "#/components/parameters/Tenant"
      - $ref: "#/components/parameters/Redirect"
    get:
      operationId: backUpStream
      x-action: stream.backup
      summary: Back up one stream
      responses:
        "200":
          description: The archive. A failure midway aborts the connection.
          headers: {Flotilla-Leader: {$ref: "#/components/headers/Leader"}}
          content: {application/octet-stream: {}}
        "307": {$ref: "#/components/responses/Redirect"}
        default: {$ref: "#/components/responses/Failure"}
  /v1/restore:
    post:
      operationId: restore
      x-action: stream.restore
      summary: "Restore an archive, into the streams' own tenants unless one is named, or the client has only its own"
      parameters:
        - $ref: "#/components/parameters/Tenant"
        - $ref: "#/components/parameters/Replicas"
        - $ref: "#/components/parameters/Only"
      requestBody:
        required: true
        content: {application/octet-stream: {}}
      responses:
        "200":
          description: What was put back.
          content: {application/json: {schema: {$ref: "#/components/schemas/Restored"}}}
        default: {$ref: "#/components/responses/Failure"}

  /v1/import:
    parameters:
      - $ref: "#/components/parameters/Tenant"
    post:
      operationId: importStep
      x-action: stream.import
      summary: Take one step in copying a stream from another system
      description: >-
        This is what "flotilla import" calls. The body is a proto.Import in CBOR, and may change between
        releases. Any step may be repeated, on any node. The copy takes no traffic until the last.
      requestBody:
        content: {application/cbor: {}}
      responses:
        "200":
          description: The copy after the step.
          content: {application/json: {schema: {$ref: "#/components/schemas/ImportState"}}}
        default: {$ref: "#/components/responses/Failure"}
  /debug/pprof/:
    get:
      operationId: listProfiles
      x-action: node.profile
      summary: Name the profiles
      responses:
        "200":
          description: One name a line.
          content: {"text/plain; charset=utf-8": {}}
        default: {$ref: "#/components/responses/Failure"}
  /debug/pprof/{profile}:
    get:
      operationId: getProfile
      x-action: node.profile
      summary: "Profile this node, for go tool pprof or go tool trace"
      parameters:
        - $ref: "#/components/parameters/Profile"
        - $ref: "#/components/parameters/Seconds"
        - $ref: "#/components/parameters/Debug"
      responses:
        "200":
          description: The profile.
          content: {application/octet-stream: {}, "text/plain; charset=utf-8": {}}
        default: {$ref: "#/components/responses/Failure"}

components:
  securitySchemes:
    Bearer: {type: http, scheme: bearer}
    APIKey: {type: apiKey, in: header, name: X-Api-Key}
    Password: {type: http, scheme: basic}
    Certificate: {type: mutualTLS}

  parameters:
    Node: {name: node, in: path, required: true, schema: {type: string}}
    TenantName: {name: name, in: path, required: true, schema: {type: string}, description: The default tenant is $G.}
    CredentialName: {name: credential, in: path, required: true, schema: {type: string}}
    AccessKey: {name: key, in: path, required: true, schema: {type: string}}
    Stream: {name: stream, in: path, required: true, schema: {type: string}}
    Consumer: {name: consumer, in: path, required: true, schema: {type: string}}
    Queue: {name: queue, in: path, required: true, schema: {type: string}}
    Group: {name: group, in: path, required: true, schema: {type: string}}
    Exchange: {name: exchange, in: path, required: true, schema: {type: string}}
    Subject: {name: subject, in: path, required: true, schema: {type: string}, description: Without wildcards.}
    Seq: {name: seq, in: path, required: true, schema: {type: integer, minimum: 1}}
    Tenant: {name: tenant, in: query, schema: {type: string}, description: "Defaults to the credential's own. Another is for an admin of the cluster."}
    Contents: {name: contents, in: query, schema: {type: boolean, default: false}, description: "Delete its streams, queues and exchanges too. Without it, it must have none."}
    FromDay: {name: from, in: query, schema: {type: string, format: date}, description: "The first day, in UTC. Defaults to the oldest that is kept."}
    ToDay: {name: to, in: query, schema: {type: string, format: date}, description: The last day. Defaults to today.}
    Format: {name: format, in: query, schema: {type: string, enum: [json, csv], default: json}}
    AuditTenant: {name: tenant, in: query, schema: {type: string}, description: Defaults to all that the credential may see. It may be a deleted one.}
    Since: {name: since, in: query, schema: {type: string}, description: "An RFC 3339 time, or a duration before now. It counts only without from."}
    AuditLimit: {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 100}}
    Search: {name: search, in: query, schema: {type: string}, description: "A part of the name, in any case. A queue's name finds its stream too."}
    Offset: {name: offset, in: query, schema: {type: integer, minimum: 0, default: 0}, description: How many of those found to skip.}
    PageLimit: {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 1000}, description: "Without it, all that are left."}
    LagOf: {name: stream, in: query, schema: {type: string}, description: Count the lag of this stream's consumers alone. Traffic is still the tenant's.}
    Profile: {name: profile, in: path, required: true, schema: {type: string, enum: [allocs, goroutine, heap, profile, threadcreate, trace]}}
    Seconds: {name: seconds, in: query, schema: {type: integer, minimum: 1, maximum: 120}, description: "How long to record profile (30 by default) or trace (1)."}
    Debug: {name: debug, in: query, schema: {type: integer, minimum: 0, maximum: 2, default: 0}, description: "Above 0, a snapshot as text."}
    Wait: {name: wait, in: query, schema: {type: boolean, default: true}, description: Whether to wait for the members to settle.}
    From: {name: from, in: query, schema: {type: integer, minimum: 0}, description: The least sequence.}
    Filter: {name: subject, in: query, schema: {type: string}, description: A subject pattern.}
    DeadOrigin: {name: origin, in: query, schema: {type: string}, description: The stream that they came from.}
    DeadConsumer: {name: consumer, in: query, schema: {type: string}, description: The consumer that gave up on them.}
    DeadSubject: {name: subject, in: query, schema: {type: string}, description: A pattern for their original subject.}
    Limit: {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 10}}
    Replicas: {name: replicas, in: query, schema: {type: integer, minimum: 0, maximum: 5}, description: "Every stream's. Without it, each keeps as many as fit."}
    Only: {name: stream, in: query, schema: {type: string}, description: Refuse an archive that holds anything but this stream.}
    RoutingKey: {name: key, in: query, schema: {type: string}, description: "Up to 1,024 bytes."}
    MessageID: {name: id, in: query, schema: {type: string, format: uuid}, description: Defaults to a new one.}
    TTL: {name: ttl, in: query, schema: {type: string}, description: A Go duration. Defaults to the queue's.}
    Partition: {name: partition, in: query, schema: {type: integer, minimum: 0}, description: "Of a stream queue, modulo their number."}
    PartitionKey: {name: partition_key, in: query, schema: {type: string}, description: "Picks the partition, unless one is given. Defaults to the id."}
    Redirect: {name: Flotilla-Redirect, in: header, schema: {type: boolean, default: false}, description: Ask for a 307 to the stream's leader.}

  headers:
    Leader: {schema: {type: string}, description: The node that leads the stream. Absent when there is none.}

  responses:
    Failure:
      description: Why not. After a 429, a 503 or a 507 nothing was done; after a 504 the change may have been made.
      content: {application/json: {schema: {$ref: "#/components/schemas/Failure"}}}
    Redirect:
      description: Another node leads the stream, and nothing was done.
      headers:
        Location: {schema: {type: string}}
        Flotilla-Leader: {$ref: "#/components/headers/Leader"}
      content: {application/json: {schema: {$ref: "#/components/schemas/Failure"}}}

  schemas:
    Duration:
      type: string
      description: A Go duration.
      examples: [30s, 1h30m]
    Failure:
      type: object
      required: [error]
      properties:
        error: {$ref: "#/components/schemas/Error"}
    Error:
      type: object
      required: [code, message]
      properties:
        code: {type: string, description: Permanent; for programs.}
        message: {type: string, description: For people.}
    Empty:
      type: object
    Probe:
      type: object
      required: [status]
      properties:
        status: {type: string, enum: [live, ready]}
    ClusterInfo:
      type: object
      required: [id, leader, nodes, version]
      properties:
        id: {type: string, description: Empty until the node has joined.}
        leader: {type: string, description: The meta leader; empty when there is none.}
        nodes: {type: array, items: {$ref: "#/components/schemas/NodeInfo"}}
        version: {type: integer, description: The semantics version that the cluster runs at.}
    NodeInfo:
      type: object
      required: [id, name, online, tags, addresses, voter, draining, healthy, free_bytes, replicas, shortages, superseded, version]
      properties:
        id: {type: string}
        name: {type: string}
        online: {type: boolean}
        tags: {type: array, items: {type: string}}
        addresses: {$ref: "#/components/schemas/Addresses"}
        voter: {type: boolean, description: In the meta group.}
        draining: {type: boolean}
        healthy: {type: boolean, description: "Online, with a working disk."}
        free_bytes: {type: integer, minimum: 0}
        replicas: {type: integer, description: "Assigned to it, those that are leaving included."}
        shortages: {type: array, items: {type: string, enum: [disk, memory, file_quota, memory_quota]}, description: What it has too little of to take publishes.}
        superseded: {type: boolean, description: A node with other data has taken its name.}
        version: {type: integer, description: The highest semantics version that its build supports.}
    Addresses:
      type: object
      description: A listener that is off has none.
      properties:
        nats: {type: string}
        queue: {type: string}
        http: {type: string}
        sqs: {type: string}
        admin: {type: string, description: Where the operator routes are.}
    NodeStatus:
      type: object
      required: [id, name, online, tags, addresses, voter, draining, healthy, free_bytes, replicas, shortages, superseded, version, leaders, bytes]
      properties:
        id: {type: string}
        name: {type: string}
        online: {type: boolean}
        tags: {type: array, items: {type: string}}
        addresses: {$ref: "#/components/schemas/Addresses"}
        voter: {type: boolean, description: In the meta group.}
        draining: {type: boolean}
        healthy: {type: boolean, description: "Online, with a working disk."}
        free_bytes: {type: integer, minimum: 0}
        replicas: {type: integer, description: "Assigned to it, those that are leaving included."}
        shortages: {type: array, items: {type: string, enum: [disk, memory, file_quota, memory_quota]}, description: What it has too little of to take publishes.}
        superseded: {type: boolean, description: A node with other data has taken its name.}
        version: {type: integer, description: The highest semantics version that its build supports.}
        leaders: {type: integer}
        bytes: {type: integer, minimum: 0}
        stuck: {type: array, items: {type: string}, description: Why each replica that cannot leave a draining node cannot.}
        encryption: {$ref: "#/components/schemas/Encryption"}
    Encryption:
      type: object
      description: How far a node's files are under its current key. It is absent if the node did not answer.
      required: [settled]
      properties:
        key: {type: string, description: The id of the key that it encrypts with. Absent while encryption is off.}
        old_keys: {type: array, items: {type: string}, description: The others that its files may still need.}
        plain: {type: boolean, description: "Some of its files may not be encrypted yet, though it has a key."}
        stale_secrets: {type: integer, description: The SQS secrets that are still under an earlier cluster key.}
        settled: {type: boolean, description: "None of that remains, so the node needs only its first keys."}
    ClusterStats:
      type: object
      description: Each stream is counted once.
      required: [streams, consumers, messages, bytes, nodes]
      properties:
        streams: {type: integer}
        consumers: {type: integer}
        messages: {type: integer, minimum: 0}
        bytes: {type: integer, minimum: 0}
        nodes: {type: array, items: {$ref: "#/components/schemas/NodeStatus"}}
    Findings:
      type: object
      required: [findings]
      properties:
        findings: {type: array, items: {$ref: "#/components/schemas/Finding"}}
    Finding:
      type: object
      required: [kind, critical, problem, remedy]
      properties:
        kind: {type: string}
        critical: {type: boolean, description: "Data is unavailable, or about to be."}
        problem: {type: string}
        remedy: {type: string, description: "A command, or else what to do."}
    StepDown:
      type: object
      properties:
        to: {type: string, description: A node's name. Defaults to any that can lead.}
    Leader:
      type: object
      required: [leader]
      properties:
        leader: {type: string}
    RecoverCluster:
      type: object
      required: [survivor]
      properties:
        survivor: {type: string, description: The node whose map of the cluster is kept.}
    RecoverStream:
      type: object
      properties:
        survivor: {type: string, description: "The node whose replica is kept. Without one, the error names the best."}
        force: {type: boolean, description: Go ahead although another replica has a better log.}
    Version:
      type: object
      required: [version]
      properties:
        version: {type: integer}
    Rebalance:
      type: object
      properties:
        dry_run: {type: boolean}
    Moves:
      type: object
      required: [moves]
      properties:
        moves: {type: array, items: {$ref: "#/components/schemas/RebalanceMove"}}
    RebalanceMove:
      type: object
      required: [kind, tenant, stream, from, to]
      properties:
        kind: {type: string, enum: [leader, replica]}
        tenant: {type: string}
        stream: {type: string}
        from: {type: string, description: Empty for a replica that was missing.}
        to: {type: string}
    PlacementPlan:
      type: object
      required: [nodes, verdicts]
      properties:
        nodes: {type: array, items: {type: string}, description: The leader first; empty if refused.}
        refusal: {type: string}
        verdicts: {type: array, items: {$ref: "#/components/schemas/NodeVerdict"}}
    NodeVerdict:
      type: object
      required: [node, chosen, reason]
      properties:
        node: {type: string}
        chosen: {type: boolean}
        reason: {type: string}
    StreamConfig:
      type: object
      description: A field that is absent or zero takes its default. A limit of zero is no limit.
      properties:
        name: {type: string, description: "1 to 255 bytes without spaces or any of . * > / \\"}
        subjects: {type: array, items: {type: string}, description: "Defaults to the name, unless there is a mirror or a source."}
        replicas: {type: integer, description: "From 1 to 5. Defaults to 3, or to the number of nodes if that is less."}
        retention: {type: string, enum: [limits, interest, workqueue], description: Defaults to limits.}
        max_messages: {type: integer, minimum: 0}
        max_bytes: {type: integer, minimum: 0}
        max_age: {$ref: "#/components/schemas/Duration"}
        max_message_size: {type: integer, minimum: 0, description: Header and body.}
        max_per_subject: {type: integer, minimum: 0}
        max_consumers: {type: integer}
        discard: {type: string, enum: [old, new], description: Which message goes when the stream is full. Defaults to old.}
        duplicate_window: {$ref: "#/components/schemas/Duration", description: "Defaults to 2m, or to max_age if that is less."}
        description: {type: string}
        tags: {type: array, items: {type: string}, description: A node needs all of them to hold a replica.}
        excluded_tags: {type: array, items: {type: string}, description: A node must have none of them.}
        spread_by: {type: string, description: "A tag's key, whose value must differ between replicas."}
        cluster: {type: string, description: "Admits only nodes tagged cluster:<it>."}
        compress: {type: boolean, description: Store new messages with S2.}
        first_seq: {type: integer, minimum: 0, description: The sequence of a new stream's first message.}
        sealed: {type: boolean, description: "Refuses every change to the messages, for good. Only a PATCH can set it."}
        deny_delete: {type: boolean, description: Cannot be lifted.}
        deny_purge: {type: boolean, description: Cannot be lifted.}
        allow_direct: {type: boolean, description: Answer NATS clients' direct gets.}
        allow_rollup: {type: boolean}
        allow_ttl: {type: boolean, description: Cannot be turned off.}
        allow_atomic: {type: boolean}
        allow_schedules: {type: boolean, description: "Needs allow_rollup, and cannot be turned off."}
        counters: {type: boolean, description: Cannot be changed.}
        marker_ttl: {$ref: "#/components/schemas/Duration", description: "How long a marker stands for a subject's expired messages. Needs allow_ttl and allow_rollup."}
        consumer_idle_limit: {$ref: "#/components/schemas/Duration", description: "The default, and the most, for a consumer's idle_limit."}
        consumer_max_ack_pending: {type: integer, description: "The default, and the most, for a consumer's max_ack_pending."}
        transform: {$ref: "#/components/schemas/Transform"}
        republish: {$ref: "#/components/schemas/Republish"}
        mirror: {$ref: "#/components/schemas/Source"}
        sources: {type: array, items: {$ref: "#/components/schemas/Source"}}
    StreamPatch:
      type: object
      description: The fields of a StreamConfig to change. One that is absent or null stays as it is.
      properties:
        name: {type: string, description: Cannot be changed.}
        subjects: {type: array, items: {type: string}}
        replicas: {type: integer}
        retention: {type: string, enum: [limits, interest, workqueue]}
        max_messages: {type: integer, minimum: 0}
        max_bytes: {type: integer, minimum: 0}
        max_age: {$ref: "#/components/schemas/Duration"}
        max_message_size: {type: integer, minimum: 0}
        max_per_subject: {type: integer, minimum: 0}
        max_consumers: {type: integer}
        discard: {type: string, enum: [old, new]}
        duplicate_window: {$ref: "#/components/schemas/Duration"}
        description: {type: string}
        tags: {type: array, items: {type: string}}
        excluded_tags: {type: array, items: {type: string}}
        spread_by: {type: string}
        cluster: {type: string}
        compress: {type: boolean}
        first_seq: {type: integer, minimum: 0}
        sealed: {type: boolean}
        deny_delete: {type: boolean}
        deny_purge: {type: boolean}
        allow_direct: {type: boolean}
        allow_rollup: {type: boolean}
        allow_ttl: {type: boolean}
        allow_atomic: {type: boolean}
        allow_schedules: {type: boolean}
        counters: {type: boolean}
        marker_ttl: {$ref: "#/components/schemas/Duration"}
        consumer_idle_limit: {$ref: "#/components/schemas/Duration"}
        consumer_max_ack_pending: {type: integer}
        transform: {$ref: "#/components/schemas/Transform"}
        republish: {$ref: "#/components/schemas/Republish"}
        mirror: {$ref: "#/components/schemas/Source"}
        sources: {type: array, items: {$ref: "#/components/schemas/Source"}}
    Transform:
      type: object
      description: Maps the subjects that match source, with the functions of NATS. In a PATCH, {} removes it.
      properties:
        source: {type: string, description: Defaults to every subject.}
        dest: {type: string}
    Republish:
      type: object
      description: Sends each stored message on as a core NATS message. In a PATCH, {} removes it.
      properties:
        source: {type: string, description: Defaults to every subject.}
        dest: {type: string}
        headers_only: {type: boolean}
    Source:
      type: object
      description: A stream to copy from. In a PATCH, a mirror of {} makes the stream an ordinary one.
      properties:
        stream: {type: string}
        start_seq: {type: integer, minimum: 0}
        start_time: {type: string, format: date-time}
        filter: {type: string}
        transforms: {type: array, items: {$ref: "#/components/schemas/Transform"}, description: In place of a filter.}
    SourceState:
      type: object
      required: [stream, seq, lag]
      properties:
        stream: {type: string}
        seq: {type: integer, minimum: 0, description: The last one copied.}
        lag: {type: integer, minimum: 0}
        problem: {type: string}
    Outbox:
      type: object
      description: The dead letters and redriven messages that wait to move to another stream.
      required: [letters]
      properties:
        letters: {type: integer}
        problem: {type: string}
        dropped: {type: integer, description: Letters whose messages a limit or a user removed while they waited.}
    Live:
      type: object
      description: It leaves out the work of a node that did not answer.
      required: [time, cluster, traffic, lag]
      properties:
        time: {type: string, format: date-time}
        cluster: {$ref: "#/components/schemas/ClusterInfo"}
        traffic:
          type: object
          description: "The tenant's since the frame before, for each second. The first frame has zeros."
          required: [messages_in, messages_out, bytes_in, bytes_out]
          properties:
            messages_in: {type: number}
            messages_out: {type: number}
            bytes_in: {type: number}
            bytes_out: {type: number}
            publish_p50_ms: {type: number, description: Absent if nothing was published.}
            publish_p99_ms: {type: number, description: Absent if nothing was published.}
        lag:
          type: object
          required: [total, unacked, consumers]
          properties:
            total: {type: integer, description: Messages that consumers have yet to be sent.}
            unacked: {type: integer}
            consumers:
              type: array
              description: "The 20 that are furthest behind, in that order."
              items:
                type: object
                required: [stream, consumer, lag, unacked]
                properties:
                  stream: {type: string}
                  consumer: {type: string}
                  lag: {type: integer}
                  unacked: {type: integer}
    Streams:
      type: object
      required: [streams, total]
      properties:
        total: {type: integer, description: "How many the search finds, on all pages."}
        streams: {type: array, items: {$ref: "#/components/schemas/Stream"}}
    Stream:
      type: object
      required: [name, leader, messages, bytes, first_seq, last_seq, consumers, moving, replicas, config]
      properties:
        name: {type: string}
        leader: {type: string, description: Empty if none answers; the counts are then unknown and zero.}
        messages: {type: integer, minimum: 0}
        bytes: {type: integer, minimum: 0}
        first_seq: {type: integer, minimum: 0}
        last_seq: {type: integer, minimum: 0}
        consumers: {type: integer}
        moving: {type: boolean, description: Its members are changing.}
        replicas: {type: array, items: {$ref: "#/components/schemas/Replica"}}
        config: {$ref: "#/components/schemas/StreamConfig"}
        restoring: {type: boolean, description: "A restore or an import has not finished, so it takes no traffic."}
        importing: {type: boolean, description: It is restoring because of an import.}
        delayed: {type: integer, minimum: 0, description: Messages that are not yet due.}
        outbox: {$ref: "#/components/schemas/Outbox"}
        sources: {type: array, items: {$ref: "#/components/schemas/SourceState"}, description: "The mirror's, or one for each source."}
        queue: {type: string, description: "The queue that it holds, if any."}
        queue_mode: {type: string, enum: [classic, stream]}
    Replica:
      type: object
      required: [node, leader, online, current, lag, joining, leaving]
      properties:
        node: {type: string}
        leader: {type: boolean}
        online: {type: boolean}
        current: {type: boolean}
        lag: {type: integer, minimum: 0, description: Log entries behind the leader.}
        joining: {type: boolean}
        leaving: {type: boolean}
    Verification:
      type: object
      required: [consistent, index, replicas]
      properties:
        consistent: {type: boolean, description: "Every replica answered, and all hashes are equal."}
        index: {type: integer, minimum: 0}
        replicas: {type: array, items: {$ref: "#/components/schemas/ReplicaHash"}}
    ReplicaHash:
      type: object
      required: [node, hash]
      properties:
        node: {type: string}
        hash: {type: string}
        error: {type: string, description: Why there is no hash.}
    Move:
      type: object
      required: [nodes]
      properties:
        nodes: {type: array, items: {type: string}}
    Replace:
      type: object
      required: [node]
      properties:
        node: {type: string}
        with: {type: string, description: Defaults to the node that fits best.}
    Purge:
      type: object
      description: "Without fields, it removes every message."
      properties:
        filter: {type: string, description: Only messages under this subject pattern.}
        before: {type: integer, minimum: 0, description: Only messages below this sequence.}
        keep: {type: integer, minimum: 0, description: Spare this many of the newest.}
    DeadLetterRoutes:
      type: object
      required: [consumers]
      properties:
        consumers: {type: array, items: {$ref: "#/components/schemas/DeadLetterRoute"}}
    DeadLetterRoute:
      type: object
      required: [stream, consumer, prefix, queues, waiting]
      properties:
        stream: {type: string}
        consumer: {type: string}
        prefix: {type: string}
        queues:
          type: array
          description: The streams that capture its dead letters.
          items:
            type: object
            required: [stream]
            properties:
              stream: {type: string}
              messages: {type: integer, minimum: 0, description: All that it holds. Absent if it did not answer.}
        waiting: {type: integer, minimum: 0, description: Letters that are still in the consumer's own stream.}
        problem: {type: string}
    DeadLetters:
      type: object
      required: [letters]
      properties:
        letters: {type: array, items: {$ref: "#/components/schemas/DeadLetter"}}
        next: {type: integer, minimum: 1, description: The next page's from. Absent at the end.}
    DeadLetter:
      type: object
      required: [seq, subject, time, headers, body, dead]
      properties:
        seq: {type: integer, minimum: 0}
        subject: {type: string}
        time: {type: string, format: date-time}
        headers: {type: object, additionalProperties: {type: array, items: {type: string}}}
        body: {type: string, contentEncoding: base64}
        not_before: {type: string, format: date-time, description: When a delayed message is due.}
        dead:
          type: object
          description: What its Flotilla-Dead headers say.
          required: [stream, consumer, seq, subject, deliveries, reason, time]
          properties:
            stream: {type: string}
            consumer: {type: string}
            seq: {type: integer, minimum: 0}
            subject: {type: string}
            deliveries: {type: integer, minimum: 0}
            reason: {type: string, description: "max_deliver, terminated or expired."}
            time: {type: string, format: date-time}
    Redrive:
      type: object
      description: Either seqs alone, or all with any of the other fields.
      properties:
        seqs: {type: array, items: {type: integer, minimum: 1}, description: Up to 1000 sequences in this stream.}
        all: {type: boolean, description: Take a page of the dead letters that the other fields select.}
        origin: {type: string, description: The stream that they came from.}
        consumer: {type: string, description: The consumer that gave up on them.}
        subject: {type: string, description: A pattern for their original subject.}
        from: {type: integer, minimum: 0, description: The least sequence.}
        up_to: {type: integer, minimum: 0, description: The greatest. Defaults to the stream's last.}
        limit: {type: integer, minimum: 0, maximum: 1000, description: Defaults to 1000.}
    Redriven:
      type: object
      required: [redriven, waiting]
      properties:
        redriven: {type: integer, minimum: 0}
        waiting: {type: integer, minimum: 0, description: Letters in the stream's outbox.}
        problem: {type: string, description: Why they wait.}
        next: {type: integer, minimum: 1, description: The next page's from. Absent at the end.}
        up_to: {type: integer, minimum: 1, description: "The next page's, so that a letter that dies again is not taken again."}
    Purged:
      type: object
      required: [purged]
      properties:
        purged: {type: integer, minimum: 0}
    Published:
      type: object
      required: [stream, seq, duplicate]
      properties:
        stream: {type: string}
        seq: {type: integer, minimum: 0, description: "Of the original, for a duplicate."}
        duplicate: {type: boolean}
        total: {type: string, description: "The counter's value, in decimal, after a Nats-Incr."}
    Messages:
      type: object
      required: [messages]
      properties:
        messages: {type: array, items: {$ref: "#/components/schemas/Message"}}
    Message:
      type: object
      required: [seq, subject, time, headers, body]
      properties:
        seq: {type: integer, minimum: 0}
        subject: {type: string}
        time: {type: string, format: date-time}
        headers: {type: object, additionalProperties: {type: array, items: {type: string}}}
        body: {type: string, contentEncoding: base64}
        not_before: {type: string, format: date-time, description: When a delayed message is due.}
    ConsumerConfig:
      type: object
      description: "In a request, a field that is zero takes its default. So does one that is absent or null, unless the consumer exists: then it stays as it is."
      properties:
        filters: {type: array, items: {type: string}}
        start: {type: string, enum: [all, last, new, sequence, time, last_per_subject], description: "Defaults to all, or to what start_seq or start_time implies."}
        start_seq: {type: integer, minimum: 0}
        start_time: {type: string, format: date-time}
        ack: {type: string, enum: [explicit, all, none], description: Defaults to explicit.}
        ack_wait: {$ref: "#/components/schemas/Duration", description: Defaults to 30s.}
        max_deliver: {type: integer, minimum: 0, description: Zero is no limit.}
        max_ack_pending: {type: integer, description: Defaults to 1000; -1 is no limit.}
        description: {type: string}
        backoff: {type: array, items: {$ref: "#/components/schemas/Duration"}, description: "Replaces ack_wait, delivery by delivery. The last repeats."}
        idle_limit: {$ref: "#/components/schemas/Duration", description: Removes the consumer after that long unused.}
        dead_letter: {type: string, description: A subject prefix that some stream captures.}
        order_by: {type: string, enum: ["", subject, header, key], description: Lets each key have one message out at a time. Cannot be changed.}
        order_header: {type: string, description: "The header that holds the key, for order_by header."}
        headers_only: {type: boolean}
        replay: {type: boolean, description: Send old messages at their original pace.}
        sample_rate: {type: string, description: "The share of acks to report, such as 30%."}
        priority: {type: string, enum: ["", overflow, pinned, ranked]}
        groups: {type: array, items: {type: string}, description: "With a priority, each pull must name one."}
        pin_ttl: {$ref: "#/components/schemas/Duration", description: How long a pinned client may go without a pull. Defaults to 2m.}
        deliver_to: {type: string, description: "Makes it a push consumer, which sends to this NATS subject. The rest goes only with that."}
        deliver_group: {type: string}
        flow_control: {type: boolean, description: Needs a heartbeat.}
        heartbeat: {$ref: "#/components/schemas/Duration"}
        rate_limit: {type: integer, minimum: 0, description: Bits a second.}
    Consumers:
      type: object
      required: [consumers, total]
      properties:
        total: {type: integer, description: "How many the search finds, on all pages."}
        consumers: {type: array, items: {$ref: "#/components/schemas/Consumer"}}
    Consumer:
      type: object
      required: [name, stream, pending, ack_pending, redelivered, waiting, delivered_seq, ack_floor_seq, config]
      properties:
        unavailable: {type: boolean, description: "Only in /v1/consumers. Its stream did not answer, and its counts are zero."}
        name: {type: string}
        stream: {type: string}
        pending: {type: integer, minimum: 0, description: Messages not yet delivered.}
        ack_pending: {type: integer}
        redelivered: {type: integer}
        waiting: {type: integer, description: Pulls.}
        delivered_seq: {type: integer, minimum: 0}
        ack_floor_seq: {type: integer, minimum: 0}
        last_delivery: {type: string, format: date-time}
        last_ack: {type: string, format: date-time}
        config: {$ref: "#/components/schemas/ConsumerConfig"}
        delayed: {type: integer, minimum: 0, description: Messages that are not in pending until they are due.}
        dead_letters: {type: integer, description: "Of ack_pending, those that wait in the stream's outbox."}
        paused_until: {type: string, format: date-time}
        pins: {type: array, items: {$ref: "#/components/schemas/Pin"}}
    Pin:
      type: object
      required: [group, id, since]
      properties:
        group: {type: string}
        id: {type: string}
        since: {type: string, format: date-time}
    Pause:
      type: object
      description: Exactly one of these.
      properties:
        until: {type: string, format: date-time}
        for: {$ref: "#/components/schemas/Duration"}
    Unpin:
      type: object
      required: [group]
      properties:
        group: {type: string}
    Pull:
      type: object
      properties:
        batch: {type: integer, description: From 1 to 1000. Defaults to 1.}
        wait: {$ref: "#/components/schemas/Duration", description: "For the first message, up to 5m. Defaults to no wait."}
        group: {type: string, description: One of the consumer's priority groups.}
        min_pending: {type: integer, minimum: 0, description: "With priority overflow, take nothing until this or the next is reached."}
        min_ack_pending: {type: integer, minimum: 0}
        pin: {type: string, description: "With priority pinned, the Nats-Pin-Id of the last delivery."}
        rank: {type: integer, description: "With priority ranked, from 0 to 9. The lowest is served first."}
    Deliveries:
      type: object
      required: [messages]
      properties:
        messages: {type: array, items: {$ref: "#/components/schemas/Delivery"}}
    Delivery:
      type: object
      required: [seq, subject, time, headers, body, deliveries, pending, consumer_seq]
      properties:
        seq: {type: integer, minimum: 0}
        subject: {type: string}
        time: {type: string, format: date-time}
        headers: {type: object, additionalProperties: {type: array, items: {type: string}}}
        body: {type: string, contentEncoding: base64}
        not_before: {type: string, format: date-time, description: When a delayed message is due.}
        deliveries: {type: integer, minimum: 0, description: "1 the first time."}
        pending: {type: integer, minimum: 0, description: Undelivered messages behind it.}
        consumer_seq: {type: integer, minimum: 0, description: Counts the consumer's deliveries.}
    Ack:
      type: object
      required: [seqs]
      properties:
        seqs: {type: array, items: {type: integer, minimum: 0}, description: "1 to 10000 stream sequences."}
        kind: {type: string, enum: [ack, nak, term, progress], description: Defaults to ack.}
        delay: {$ref: "#/components/schemas/Duration", description: Before a nak's redelivery.}
        reason: {type: string, description: "For a term's advisory, up to 1 KiB."}
        consumer_seqs: {type: array, items: {type: integer, minimum: 0}, description: "One for each of seqs. With them, ack all spares the delayed messages that went out later."}
    ImportState:
      type: object
      required: [stage, replicas, messages, last_seq]
      properties:
        stage: {type: string, enum: [absent, foreign, closed, open], description: A foreign copy is an unfinished one that does not match the original.}
        replicas: {type: integer}
        messages: {type: integer, minimum: 0}
        last_seq: {type: integer, minimum: 0}
    QueueConfig:
      type: object
      description: A setting of the other mode is refused. One that is left out takes the node's default.
      required: [name]
      properties:
        name: {type: string, description: "1 to 255 letters, digits, dots, hyphens and underscores, without two dots in a row."}
        mode: {type: string, enum: [classic, stream], description: "Defaults to stream if there are partitions, and else to classic."}
        replicas: {type: integer, minimum: 0, maximum: 5}
        durable: {type: boolean, description: Spares it from garbage collection. Every queue is on disk.}
        default_ttl: {$ref: "#/components/schemas/Duration"}
        exactly_once: {type: boolean, description: Store a message id once within dedup_window.}
        dedup_window: {$ref: "#/components/schemas/Duration"}
        dead_letter_queue: {type: string, description: Classic. It is created when a letter needs it.}
        max_deliveries: {type: integer, minimum: 0, description: Classic.}
        ack_timeout: {$ref: "#/components/schemas/Duration", description: Classic.}
        capacity: {type: integer, minimum: 0, description: Classic. Publishers are held back while any group has this many pending.}
        partitions: {type: integer, minimum: 0, maximum: 1024, description: Stream. Defaults to 1.}
        max_length: {type: integer, minimum: 0, description: "Stream; for each partition. Defaults to 100,000."}
        max_age: {$ref: "#/components/schemas/Duration", description: Stream.}
    Queues:
      type: object
      required: [queues, total]
      properties:
        total: {type: integer, description: "How many the search finds, on all pages."}
        queues: {type: array, items: {$ref: "#/components/schemas/Queue"}}
    Queue:
      type: object
      required: [name, stream, leader, messages, bytes, idle, groups, config]
      properties:
        name: {type: string}
        stream: {type: string, description: The stream that holds it.}
        leader: {type: string, description: Empty if none answers; the contents are then unknown and zero.}
        messages: {type: integer, minimum: 0, description: "Stored, for any group."}
        bytes: {type: integer, minimum: 0}
        idle: {$ref: "#/components/schemas/Duration"}
        sqs: {type: string, enum: [standard, fifo], description: Set for a queue that SQS clients see.}
        at_capacity: {type: boolean}
        outbox: {$ref: "#/components/schemas/Outbox"}
        groups: {type: array, items: {$ref: "#/components/schemas/QueueGroup"}}
        partitions: {type: array, items: {$ref: "#/components/schemas/QueuePartition"}}
        config: {$ref: "#/components/schemas/QueueConfig"}
    QueueGroup:
      type: object
      required: [name, members, pending]
      properties:
        name: {type: string, description: Empty for the subscribers of a classic queue that name none.}
        members: {type: integer}
        pending: {type: integer, minimum: 0, description: "Messages that wait for delivery; in a stream queue, stored offsets that are not committed."}
        delayed: {type: integer, minimum: 0, description: Messages that are not yet due.}
        in_flight: {type: integer, minimum: 0}
        exhausted: {type: integer, minimum: 0, description: "Out of deliveries, with no dead-letter queue to go to."}
        positions: {type: array, items: {$ref: "#/components/schemas/QueuePosition"}}
    QueuePosition:
      type: object
      required: [partition, offset]
      properties:
        partition: {type: integer}
        offset: {type: integer, minimum: 0, description: The one after the last that was committed.}
    QueuePartition:
      type: object
      required: [partition, first, next]
      properties:
        partition: {type: integer}
        first: {type: integer, minimum: 0, description: The offset of its oldest entry.}
        next: {type: integer, minimum: 0}
    QueuePurge:
      type: object
      properties:
        group: {type: string, description: Of a classic queue. Defaults to the subscribers that name none.}
    Sent:
      type: object
      required: [id, routed, duplicate]
      properties:
        id: {type: string, format: uuid}
        routed: {type: integer, description: The queues that it went to.}
        duplicate: {type: boolean, description: All of those had it already.}
        expired: {type: boolean, description: All of those have a TTL that ends as a message is stored.}
    Receive:
      type: object
      properties:
        group: {type: string, description: It must exist. Defaults to the subscribers that name none.}
        wait: {$ref: "#/components/schemas/Duration", description: Up to 5 minutes.}
    Received:
      type: object
      required: [messages]
      properties:
        messages: {type: array, items: {$ref: "#/components/schemas/QueueMessage"}}
    QueueMessage:
      type: object
      required: [id, time, body, deliveries, redelivered]
      properties:
        id: {type: string, format: uuid}
        time: {type: string, format: date-time}
        body: {type: string, contentEncoding: base64}
        deliveries: {type: integer, minimum: 1}
        redelivered: {type: boolean, description: True for a dead letter too.}
        traceparent: {type: string, description: "The W3C Trace Context header of that name, if the message was sent with a valid one."}
        tracestate: {type: string, description: Likewise.}
    ExchangeConfig:
      type: object
      required: [name]
      properties:
        name: {type: string, description: "As a queue's, but its case does not count."}
        type: {type: string, enum: [direct, fanout, topic], default: direct}
        durable: {type: boolean, description: Only kept to be read back. Every exchange lasts.}
    Exchanges:
      type: object
      required: [exchanges, total]
      properties:
        total: {type: integer, description: "How many the search finds, on all pages."}
        exchanges: {type: array, items: {$ref: "#/components/schemas/Exchange"}}
    Exchange:
      type: object
      required: [name, type, durable, bindings]
      properties:
        name: {type: string}
        type: {type: string, enum: [direct, fanout, topic]}
        durable: {type: boolean}
        bindings: {type: array, items: {$ref: "#/components/schemas/Binding"}}
    Binding:
      type: object
      required: [queue]
      properties:
        queue: {type: string, description: The first message creates it if it is missing.}
        key: {type: string, description: "Up to 1,024 bytes, whose case does not count. In a topic exchange, * matches one word and # any number."}
    NewTenant:
      type: object
      required: [name]
      properties:
        name: {type: string, pattern: "^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$"}
        limits: {$ref: "#/components/schemas/Limits"}
    TenantPatch:
      type: object
      properties:
        audit_data: {type: boolean}
        limits: {$ref: "#/components/schemas/Limits"}
    Limits:
      type: object
      description: "Over all nodes. Zero is no limit. In a patch, one that is left out stays as it is."
      properties:
        storage_bytes: {type: integer, minimum: 0, description: Of one replica of each stream and queue.}
        streams: {type: integer, minimum: 0, description: With queues.}
        consumers: {type: integer, minimum: 0}
        exchanges: {type: integer, minimum: 0}
        bindings: {type: integer, minimum: 0}
        connections: {type: integer, minimum: 0}
        rates: {$ref: "#/components/schemas/Rates"}
        connection_rates: {$ref: "#/components/schemas/Rates"}
    Rates:
      type: object
      description: Each second.
      properties:
        messages_in: {type: integer, minimum: 0}
        bytes_in: {type: integer, minimum: 0}
        messages_out: {type: integer, minimum: 0}
        bytes_out: {type: integer, minimum: 0}
    NewAccessKey:
      type: object
      description: Without a role, it is an operator's.
      properties:
        role: {$ref: "#/components/schemas/Role"}
    Credentials:
      type: object
      required: [name, account_id, access_key, secret_key]
      properties:
        name: {type: string, description: The tenant's.}
        account_id: {type: string}
        access_key: {type: string}
        secret_key: {type: string}
    Tenants:
      type: object
      required: [tenants, total]
      properties:
        total: {type: integer, description: "How many the search finds, on all pages."}
        tenants: {type: array, items: {$ref: "#/components/schemas/Tenant"}}
    Tenant:
      type: object
      required: [name, account_id, keys, suspended, audit_data, limits]
      properties:
        name: {type: string}
        account_id: {type: string, description: The 12 digits in its SQS queues' URLs and ARNs.}
        created: {type: string, format: date-time}
        keys: {type: array, items: {$ref: "#/components/schemas/AccessKey"}, description: "Oldest first, and shown only to an admin."}
        suspended: {type: boolean}
        audit_data: {type: boolean, description: The audit log records its publishes and reads too.}
        limits: {$ref: "#/components/schemas/Limits"}
    AccessKey:
      type: object
      required: [access_key, role, created]
      properties:
        access_key: {type: string}
        role: {$ref: "#/components/schemas/Role"}
        created: {type: string, format: date-time}
    Role:
      type: string
      description: Each includes those before it.
      enum: [read, app, operator, admin]
    CredentialKind:
      type: string
      enum: [token, password, nkey, certificate]
    Identity:
      type: object
      required: [tenant, account_id, role, cluster]
      properties:
        tenant: {type: string}
        account_id: {type: string}
        credential: {type: string, description: Absent for a guest.}
        kind: {$ref: "#/components/schemas/CredentialKind"}
        role: {$ref: "#/components/schemas/Role"}
        cluster: {type: boolean, description: The role extends to the nodes and all tenants.}
    NewCredential:
      type: object
      description: By default, a token.
      required: [name, role]
      properties:
        name: {type: string, pattern: "^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$"}
        kind: {$ref: "#/components/schemas/CredentialKind"}
        role: {$ref: "#/components/schemas/Role"}
        cluster: {type: boolean, description: Extend the role to the nodes and all tenants. Only in the default tenant.}
        permissions: {$ref: "#/components/schemas/Permissions"}
        password: {type: string, description: "8 to 1,024 bytes. Without it, one is made up."}
        identity: {type: string, description: "A name in a client certificate, or a public nkey. For an nkey without it, a pair is made."}
    Permissions:
      type: object
      description: They limit the subjects of a NATS client. No other protocol takes a credential that has them.
      properties:
        publish: {$ref: "#/components/schemas/SubjectRule"}
        subscribe: {$ref: "#/components/schemas/SubjectRule"}
        responses: {$ref: "#/components/schemas/Responses"}
    SubjectRule:
      type: object
      properties:
        allow: {type: array, items: {type: string}, description: "Without any, everything."}
        deny: {type: array, items: {type: string}}
    Responses:
      type: object
      description: "It may answer the requests that it receives, by default once within 2m. A negative value is no bound."
      properties:
        max: {type: integer, default: 1}
        within: {$ref: "#/components/schemas/Duration"}
    CredentialList:
      type: object
      required: [credentials]
      properties:
        credentials: {type: array, items: {$ref: "#/components/schemas/Credential"}, description: Oldest first.}
    Credential:
      type: object
      required: [name, tenant, kind, role, cluster]
      properties:
        name: {type: string}
        tenant: {type: string}
        kind: {$ref: "#/components/schemas/CredentialKind"}
        role: {$ref: "#/components/schemas/Role"}
        cluster: {type: boolean}
        permissions: {$ref: "#/components/schemas/Permissions"}
        user: {type: string, description: "The name to log in with, for a password."}
        identity: {type: string, description: "A certificate's name, or a public nkey."}
        created: {type: string, format: date-time}
        secret: {type: string, description: "A token, password or nkey seed that was made up. Only the reply to its creation has it."}
    AuditPage:
      type: object
      required: [records, next, more]
      properties:
        records: {type: array, items: {$ref: "#/components/schemas/AuditRecord"}}
        next: {type: integer, minimum: 0, description: The from that goes on after them.}
        more: {type: boolean, description: It has something now.}
    AuditRecord:
      type: object
      required: [time, node, action, outcome]
      properties:
        seq: {type: integer, minimum: 0}
        time: {type: string, format: date-time}
        node: {type: string}
        tenant: {type: string, description: The one that was acted on.}
        actor: {type: string, description: A credential of actor_tenant. Absent for a guest.}
        actor_tenant: {type: string}
        door: {type: string, description: "The protocol. Absent for the cluster's own acts."}
        remote: {type: string}
        action: {type: string}
        target: {type: string}
        outcome: {type: string, description: "ok, or the code of the error."}
        count: {type: integer, minimum: 0, description: Set if the record stands for more than one act.}
    UsageReport:
      type: object
      required: [from, to, tenants]
      properties:
        from: {type: string, format: date}
        to: {type: string, format: date}
        tenants: {type: array, items: {$ref: "#/components/schemas/TenantUsage"}, description: By name and account id.}
        silent_nodes: {type: array, items: {type: string}, description: "They did not answer, so their last seconds of traffic outside streams may be missing."}
    TenantUsage:
      type: object
      required: [tenant, account_id, messages_in, bytes_in, messages_out, bytes_out, incomplete, days]
      properties:
        tenant: {type: string}
        account_id: {type: string}
        deleted: {type: boolean}
        messages_in: {type: integer, minimum: 0}
        bytes_in: {type: integer, minimum: 0}
        messages_out: {type: integer, minimum: 0}
        bytes_out: {type: integer, minimum: 0}
        streams_created: {type: integer, minimum: 0, description: Without queues.}
        queues_created: {type: integer, minimum: 0}
        stored_bytes: {type: integer, minimum: 0, description: "Of one replica, at the end of the time or now."}
        stored_byte_seconds: {type: number}
        messages_removed: {type: integer, minimum: 0}
        lifetime_seconds: {type: number, description: "How long the removed messages had been stored, summed."}
        incomplete: {type: boolean, description: It is for some day.}
        silent_streams: {type: array, items: {type: string}, description: They did not answer. A later query may have their counts.}
        days: {type: array, items: {$ref: "#/components/schemas/DayUsage"}, description: "Oldest first, without those that have nothing to show."}
    UsageOfTenant:
      type: object
      required: [tenant, account_id, messages_in, bytes_in, messages_out, bytes_out, incomplete, days, from, to]
      properties:
        tenant: {type: string}
        account_id: {type: string}
        deleted: {type: boolean}
        messages_in: {type: integer, minimum: 0}
        bytes_in: {type: integer, minimum: 0}
        messages_out: {type: integer, minimum: 0}
        bytes_out: {type: integer, minimum: 0}
        streams_created: {type: integer, minimum: 0, description: Without queues.}
        queues_created: {type: integer, minimum: 0}
        stored_bytes: {type: integer, minimum: 0, description: "Of one replica, at the end of the time or now."}
        stored_byte_seconds: {type: number}
        messages_removed: {type: integer, minimum: 0}
        lifetime_seconds: {type: number, description: "How long the removed messages had been stored, summed."}
        incomplete: {type: boolean, description: It is for some day.}
        silent_streams: {type: array, items: {type: string}, description: They did not answer. A later query may have their counts.}
        days: {type: array, items: {$ref: "#/components/schemas/DayUsage"}, description: "Oldest first, without those that have nothing to show."}
        from: {type: string, format: date}
        to: {type: string, format: date}
        silent_nodes: {type: array, items: {type: string}, description: "They did not answer, so their last seconds of traffic outside streams may be missing."}
    DayUsage:
      type: object
      required: [day, messages_in, bytes_in, messages_out, bytes_out]
      properties:
        day: {type: string, format: date}
        messages_in: {type: integer, minimum: 0}
        bytes_in: {type: integer, minimum: 0}
        messages_out: {type: integer, minimum: 0}
        bytes_out: {type: integer, minimum: 0}
        streams_created: {type: integer, minimum: 0, description: Without queues.}
        queues_created: {type: integer, minimum: 0}
        stored_bytes: {type: integer, minimum: 0, description: "Of one replica, at the end of the time or now."}
        stored_byte_seconds: {type: number}
        messages_removed: {type: integer, minimum: 0}
        lifetime_seconds: {type: number, description: "How long the removed messages had been stored, summed."}
        incomplete: {type: boolean, description: "The figures may be too low: a stream did not answer, or its count was lost."}
    Restored:
      type: object
      required: [streams]
      properties:
        streams: {type: array, items: {$ref: "#/components/schemas/RestoredStream"}}
        exchanges: {type: array, items: {$ref: "#/components/schemas/RestoredExchange"}}
        tenants: {type: array, items: {$ref: "#/components/schemas/RestoredTenant"}}
    RestoredTenant:
      type: object
      required: [name, account_id, keys]
      properties:
        name: {type: string}
        account_id: {type: string}
        keys: {type: integer, description: How many the archive has. A tenant that existed keeps its own instead.}
    RestoredExchange:
      type: object
      required: [tenant, name, type, bindings]
      properties:
        tenant: {type: string}
        name: {type: string}
        type: {type: string, enum: [direct, fanout, topic]}
        bindings: {type: integer}
    RestoredStream:
      type: object
      required: [tenant, name, replicas, messages, consumers]
      properties:
        tenant: {type: string}
        name: {type: string}
        replicas: {type: integer}
        messages: {type: integer, minimum: 0}
        consumers: {type: integer}
