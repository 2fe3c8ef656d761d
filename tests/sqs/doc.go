// Package sqs tests the SQS endpoint of real nodes with unmodified AWS clients: the Go
// and JavaScript SDKs, which speak the JSON protocol, and Debian's boto3 and AWS CLI,
// which speak the query protocol.
//
// Every client has a loopback endpoint and fixed credentials, and reads no AWS
// configuration of the machine's.
//
// It is not for import outside Flotilla, and may change in any release.
package sqs
