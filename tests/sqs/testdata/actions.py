"""Every action through boto3, but the move tasks, which Debian 12's does not know.

Arguments: the endpoint, and the tenant's account id. The tenant has no queues yet.
"""

import json
import sys
import time

import boto3
from botocore.awsrequest import AWSRequest
from botocore.config import Config
from botocore.exceptions import ClientError
from botocore.httpsession import URLLib3Session

ENDPOINT, ACCOUNT = sys.argv[1:]
HOSTILE = " &quot;&amp; <![CDATA[ ]]> </Body> \"' \r\n\r\t+%20 \U0001f6a2 "
MISSING = "AWS.SimpleQueueService.NonExistentQueue"

sqs = boto3.client("sqs", endpoint_url=ENDPOINT, config=Config(signature_version="v4", retries={"max_attempts": 0}))


def equal(got, want):
    assert got == want, f"got {got!r}, want {want!r}"


def refused(code, action, **parameters):
    try:
        action(**parameters)
    except ClientError as error:
        equal(error.response["Error"]["Code"], code)
        equal(error.response["Error"]["Type"], "Sender")
    else:
        raise AssertionError(f"no {code}")


def create(name, **attributes):
    return sqs.create_queue(QueueName=name, Attributes={"VisibilityTimeout": "600", **attributes})["QueueUrl"]


def attribute(url, name):
    return sqs.get_queue_attributes(QueueUrl=url, AttributeNames=[name]).get("Attributes", {}).get(name)


def receive(url, **parameters):
    defaults = {"WaitTimeSeconds": 20, "MaxNumberOfMessages": 10, "AttributeNames": ["All"], "MessageAttributeNames": ["All"]}
    return sqs.receive_message(QueueUrl=url, **{**defaults, **parameters}).get("Messages")


def queues():
    assert "QueueUrls" not in sqs.list_queues()
    refused(MISSING, sqs.get_queue_url, QueueName="a")
    url = sqs.create_queue(QueueName="a", Attributes={"DelaySeconds": "3"}, tags={"k": "<v>", "gone": "soon"})["QueueUrl"]
    equal(url, f"{ENDPOINT}/{ACCOUNT}/a")
    equal(sqs.get_queue_url(QueueName="a")["QueueUrl"], url)
    refused("QueueAlreadyExists", sqs.create_queue, QueueName="a", Attributes={"DelaySeconds": "4"})
    other = create("b")
    pages = sqs.get_paginator("list_queues").paginate(PaginationConfig={"PageSize": 1})
    equal([u for page in pages for u in page.get("QueueUrls", [])], [url, other])

    sqs.set_queue_attributes(QueueUrl=url, Attributes={"DelaySeconds": "0"})
    equal(attribute(url, "DelaySeconds"), "0")
    sqs.tag_queue(QueueUrl=url, Tags={"more": "&"})
    sqs.untag_queue(QueueUrl=url, TagKeys=["gone"])
    equal(sqs.list_queue_tags(QueueUrl=url)["Tags"], {"k": "<v>", "more": "&"})
    sqs.add_permission(QueueUrl=url, Label="l", AWSAccountIds=["111122223333"], Actions=["SendMessage", "DeleteMessage"])
    equal(len(json.loads(attribute(url, "Policy"))["Statement"][0]["Action"]), 2)
    sqs.remove_permission(QueueUrl=url, Label="l")
    equal(attribute(url, "Policy"), None)

    sqs.send_message(QueueUrl=url, MessageBody="m")
    sqs.purge_queue(QueueUrl=url)
    equal(receive(url, WaitTimeSeconds=0), None)
    sqs.delete_queue(QueueUrl=url)
    refused(MISSING, sqs.send_message, QueueUrl=url, MessageBody="m")


def messages():
    url = create("messages")
    own = {"text": {"DataType": "String.x", "StringValue": HOSTILE}, "blob": {"DataType": "Binary", "BinaryValue": b"\0\xff"}}
    trace = {"AWSTraceHeader": {"DataType": "String", "StringValue": "Root=1-5759e988-bd862e3fe1be46a994272793"}}
    sent = sqs.send_message(QueueUrl=url, MessageBody=HOSTILE, MessageAttributes=own, MessageSystemAttributes=trace)
    refused("InvalidMessageContents", sqs.send_message, QueueUrl=url, MessageBody="\0")
    [m] = receive(url)
    equal((m["Body"], m["MessageAttributes"], m["MessageId"]), (HOSTILE, own, sent["MessageId"]))
    equal((m["MD5OfBody"], m["MD5OfMessageAttributes"]), (sent["MD5OfMessageBody"], sent["MD5OfMessageAttributes"]))
    equal(m["Attributes"]["AWSTraceHeader"], trace["AWSTraceHeader"]["StringValue"])
    sqs.change_message_visibility(QueueUrl=url, ReceiptHandle=m["ReceiptHandle"], VisibilityTimeout=0)
    [m] = receive(url)
    sqs.delete_message(QueueUrl=url, ReceiptHandle=m["ReceiptHandle"])
    refused("ReceiptHandleIsInvalid", sqs.delete_message, QueueUrl=url, ReceiptHandle="junk")

    link = sqs.generate_presigned_url("send_message", {"QueueUrl": url, "MessageBody": "pre signed+"}, HttpMethod="GET")
    equal(URLLib3Session().send(AWSRequest("GET", link).prepare()).status_code, 200)
    equal([m["Body"] for m in receive(url)], ["pre signed+"])


def explicit_zeros():
    """The Go SDK cannot send these."""
    url = create("zeros", ReceiveMessageWaitTimeSeconds="20", DelaySeconds="900")
    start = time.monotonic()
    equal(receive(url, WaitTimeSeconds=0), None)
    assert time.monotonic() - start < 20, "it took the queue's wait"
    sqs.send_message(QueueUrl=url, MessageBody="m", DelaySeconds=0)
    for count in "123":
        equal(receive(url, VisibilityTimeout=0)[0]["Attributes"]["ApproximateReceiveCount"], count)


def batches():
    url = create("batches.fifo", FifoQueue="true")
    bodies = [str(i) for i in range(9)] + ["\0"]
    entries = [{"Id": f"e{i}", "MessageBody": b, "MessageGroupId": "g", "MessageDeduplicationId": str(i)} for i, b in enumerate(bodies)]
    sent = sqs.send_message_batch(QueueUrl=url, Entries=entries)
    equal([(f["Id"], f["Code"], f["SenderFault"]) for f in sent["Failed"]], [("e9", "InvalidMessageContents", True)])
    refused("AWS.SimpleQueueService.EmptyBatchRequest", sqs.send_message_batch, QueueUrl=url, Entries=[])

    def handles(**more):
        got = receive(url)
        equal([m["Body"] for m in got], bodies[:9])
        equal([m["Attributes"]["SequenceNumber"] for m in got], [s["SequenceNumber"] for s in sent["Successful"]])
        return [{"Id": m["Body"], "ReceiptHandle": m["ReceiptHandle"], **more} for m in got]

    equal(len(sqs.change_message_visibility_batch(QueueUrl=url, Entries=handles(VisibilityTimeout=0))["Successful"]), 9)
    deleted = sqs.delete_message_batch(QueueUrl=url, Entries=handles() + [{"Id": "junk", "ReceiptHandle": "junk"}])
    equal((len(deleted["Successful"]), [f["Id"] for f in deleted["Failed"]]), (9, ["junk"]))


def dead_letter_sources():
    dead = create("dead")
    policy = {"deadLetterTargetArn": attribute(dead, "QueueArn"), "maxReceiveCount": "1"}
    url = create("source", RedrivePolicy=json.dumps(policy))
    equal(sqs.list_dead_letter_source_queues(QueueUrl=dead)["queueUrls"], [url])
    sqs.send_message(QueueUrl=url, MessageBody="m")
    receive(url, VisibilityTimeout=0)
    equal(receive(url, WaitTimeSeconds=0), None)
    equal(receive(dead)[0]["Body"], "m")


for scenario in queues, messages, explicit_zeros, batches, dead_letter_sources:
    scenario()
