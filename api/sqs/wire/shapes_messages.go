package wire

// Attribute is the value of a message's attribute.
type Attribute struct {
	StringValue Text   `json:",omitempty"`
	BinaryValue []byte `json:",omitempty"`
	DataType    Text
}

// Outgoing is a message to be sent.
type Outgoing struct {
	MessageBody             Text
	DelaySeconds            *int
	MessageAttributes       map[string]Attribute `query:"MessageAttribute"`
	MessageSystemAttributes map[string]Attribute `query:"MessageSystemAttribute"`
	GroupID                 *string              `json:"MessageGroupId" query:"MessageGroupId"`
	DeduplicationID         *string              `json:"MessageDeduplicationId" query:"MessageDeduplicationId"`
}

// SendMessage is that action's request.
type SendMessage struct {
	Queue
	Outgoing
}

// SendMessageResult answers SendMessage.
type SendMessageResult struct {
	MessageID                    string `json:"MessageId" query:"MessageId"`
	MD5OfMessageBody             string
	MD5OfMessageAttributes       string `json:",omitempty"`
	MD5OfMessageSystemAttributes string `json:",omitempty"`
	SequenceNumber               string `json:",omitempty"`
}

// ReceiveMessage is that action's request.
type ReceiveMessage struct {
	Queue
	AttributeNames              []string `query:"AttributeName"`
	MessageSystemAttributeNames []string `query:"MessageSystemAttributeName"`
	MessageAttributeNames       []string `query:"MessageAttributeName"`
	MaxNumberOfMessages         *int
	VisibilityTimeout           *int
	WaitTimeSeconds             *int
	AttemptID                   string `json:"ReceiveRequestAttemptId" query:"ReceiveRequestAttemptId"`
}

// ReceiveMessageResult answers ReceiveMessage.
type ReceiveMessageResult struct {
	Messages []Message `json:",omitempty" query:"Message"`
}

// Message is one that was received.
type Message struct {
	MessageID              string `json:"MessageId" query:"MessageId"`
	ReceiptHandle          string
	MD5OfBody              string
	Body                   string
	Attributes             map[string]string    `json:",omitempty" query:"Attribute"`
	MD5OfMessageAttributes string               `json:",omitempty"`
	MessageAttributes      map[string]Attribute `json:",omitempty" query:"MessageAttribute"`
}

// Settle is the request of DeleteMessage, and of ChangeMessageVisibility.
type Settle struct {
	Queue
	ReceiptHandle     string
	VisibilityTimeout *int
}

// Entry is in every entry of a batch, and of its result.
type Entry struct {
	ID string `json:"Id" query:"Id"`
}

// EntryID lets one function check the entries of every kind of batch.
func (e Entry) EntryID() string { return e.ID }

// FailedEntry says why an entry of a batch failed.
type FailedEntry struct {
	Entry
	SenderFault bool
	Code        string
	Message     string
}

// SendMessageBatch is that action's request.
type SendMessageBatch struct {
	Queue
	Entries []SendEntry `query:"SendMessageBatchRequestEntry"`
}

// SendEntry is an entry of SendMessageBatch.
type SendEntry struct {
	Entry
	Outgoing
}

// SendMessageBatchResult answers SendMessageBatch.
type SendMessageBatchResult struct {
	Successful []SentEntry   `query:"SendMessageBatchResultEntry"`
	Failed     []FailedEntry `query:"BatchResultErrorEntry"`
}

// SentEntry answers a SendEntry.
type SentEntry struct {
	Entry
	SendMessageResult
}

// SettleEntry is an entry of DeleteMessageBatch, or of ChangeMessageVisibilityBatch.
type SettleEntry struct {
	Entry
	ReceiptHandle string
	// VisibilityTimeout has no absent value, since some SDKs leave out a zero.
	VisibilityTimeout int
}

// DeleteMessageBatch is that action's request.
type DeleteMessageBatch struct {
	Queue
	Entries []SettleEntry `query:"DeleteMessageBatchRequestEntry"`
}

// DeleteMessageBatchResult answers DeleteMessageBatch.
type DeleteMessageBatchResult struct {
	Successful []Entry       `query:"DeleteMessageBatchResultEntry"`
	Failed     []FailedEntry `query:"BatchResultErrorEntry"`
}

// ChangeMessageVisibilityBatch is that action's request.
type ChangeMessageVisibilityBatch struct {
	Queue
	Entries []SettleEntry `query:"ChangeMessageVisibilityBatchRequestEntry"`
}

// ChangeMessageVisibilityBatchResult answers ChangeMessageVisibilityBatch.
type ChangeMessageVisibilityBatchResult struct {
	Successful []Entry       `query:"ChangeMessageVisibilityBatchResultEntry"`
	Failed     []FailedEntry `query:"BatchResultErrorEntry"`
}
