// A sqs-consumer worker whose one task fails once. Its arguments are the endpoint and a new queue's name.

import assert from 'node:assert/strict'
import { once } from 'node:events'

import { QueueDoesNotExist, SQS } from '@aws-sdk/client-sqs'
import { Consumer } from 'sqs-consumer'

const [endpoint, name] = process.argv.slice(2)
const sqs = new SQS({ endpoint, maxAttempts: 1 })

await assert.rejects(sqs.getQueueUrl({ QueueName: name }), (error) => {
  assert.ok(error instanceof QueueDoesNotExist, error)
  assert.equal(error.Code, 'AWS.SimpleQueueService.NonExistentQueue')
  return true
})

const { QueueUrl } = await sqs.createQueue({ QueueName: name, Attributes: { VisibilityTimeout: '600' } })
assert.ok(QueueUrl.startsWith(`${endpoint}/`), QueueUrl)

const seen = []
const consumer = Consumer.create({
  sqs,
  queueUrl: QueueUrl,
  messageSystemAttributeNames: ['ApproximateReceiveCount'],
  messageAttributeNames: ['All'],
  terminateVisibilityTimeout: true,
  async handleMessage(message) {
    const count = message.Attributes.ApproximateReceiveCount
    seen.push([message.Body, [...message.MessageAttributes.blob.BinaryValue], count])
    if (count === '1') throw new Error('try again')
    return message
  },
})
// This rejects if the consumer reports an error of SQS's.
const processed = once(consumer, 'message_processed')
consumer.start()

const body = '&quot; \r\n 🚢'
await sqs.sendMessage({
  QueueUrl,
  MessageBody: body,
  MessageAttributes: { blob: { DataType: 'Binary', BinaryValue: Uint8Array.of(0, 255) } },
})
await processed
consumer.stop({ abort: true })
assert.deepEqual(seen, [
  [body, [0, 255], '1'],
  [body, [0, 255], '2'],
])

const counts = ['ApproximateNumberOfMessages', 'ApproximateNumberOfMessagesNotVisible']
const { Attributes } = await sqs.getQueueAttributes({ QueueUrl, AttributeNames: counts })
assert.deepEqual(Object.values(Attributes), ['0', '0'])
sqs.destroy()
