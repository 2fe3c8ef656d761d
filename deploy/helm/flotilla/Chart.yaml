apiVersion: v2
name: flotilla
description: A clustered message broker for NATS JetStream, MelonMQ and SQS clients
type: application
version: 0.1.0
appVersion: 0.1.0
