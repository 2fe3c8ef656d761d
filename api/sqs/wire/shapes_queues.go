package wire

// Empty is the result of the actions that have none.
type Empty struct{}

// Queue names a queue. It is the request of the actions that need no more, and the
// result of CreateQueue and GetQueueUrl.
type Queue struct {
	QueueURL string `json:"QueueUrl" query:"QueueUrl"`
}

// Page asks for part of a list.
type Page struct {
	MaxResults *int
	NextToken  string
}

// CreateQueue is that action's request.
type CreateQueue struct {
	QueueName  string
	Attributes map[string]string `query:"Attribute"`
	Tags       map[string]string `json:"tags" query:"Tag,Key"`
}

// GetQueueURL is that action's request.
type GetQueueURL struct {
	QueueName string
	Owner     string `json:"QueueOwnerAWSAccountId" query:"QueueOwnerAWSAccountId"`
}

// ListQueues is that action's request.
type ListQueues struct {
	Page
	QueueNamePrefix string
}

// ListQueuesResult answers ListQueues.
type ListQueuesResult struct {
	QueueURLs []string `json:"QueueUrls,omitempty" query:"QueueUrl"`
	NextToken string   `json:",omitempty"`
}

// GetQueueAttributes is that action's request.
type GetQueueAttributes struct {
	Queue
	AttributeNames []string `query:"AttributeName"`
}

// GetQueueAttributesResult answers GetQueueAttributes.
type GetQueueAttributesResult struct {
	Attributes map[string]string `json:",omitempty" query:"Attribute"`
}

// SetQueueAttributes is that action's request.
type SetQueueAttributes struct {
	Queue
	Attributes map[string]string `query:"Attribute"`
}

// TagQueue is that action's request.
type TagQueue struct {
	Queue
	Tags map[string]string `query:"Tag,Key"`
}

// UntagQueue is that action's request.
type UntagQueue struct {
	Queue
	TagKeys []string `query:"TagKey"`
}

// ListQueueTagsResult answers ListQueueTags.
type ListQueueTagsResult struct {
	Tags map[string]string `json:",omitempty" query:"Tag,Key"`
}

// AddPermission is that action's request.
type AddPermission struct {
	Queue
	Label    string
	Accounts []string `json:"AWSAccountIds" query:"AWSAccountId"`
	Actions  []string `query:"ActionName"`
}

// RemovePermission is that action's request.
type RemovePermission struct {
	Queue
	Label string
}

// ListDeadLetterSourceQueues is that action's request.
type ListDeadLetterSourceQueues struct {
	Queue
	Page
}

// ListDeadLetterSourceQueuesResult answers ListDeadLetterSourceQueues.
type ListDeadLetterSourceQueuesResult struct {
	QueueURLs []string `json:"queueUrls" query:"QueueUrl"`
	NextToken string   `json:",omitempty"`
}

// StartMessageMoveTask is that action's request.
type StartMessageMoveTask struct {
	SourceArn                    string
	DestinationArn               string `json:",omitempty"`
	MaxNumberOfMessagesPerSecond *int   `json:",omitempty"`
}

// Task is the result of StartMessageMoveTask, and the request of CancelMessageMoveTask.
type Task struct {
	TaskHandle string `json:",omitempty"`
}

// Progress is the result of CancelMessageMoveTask.
type Progress struct {
	ApproximateNumberOfMessagesMoved uint64
}

// ListMessageMoveTasks is that action's request.
type ListMessageMoveTasks struct {
	SourceArn  string
	MaxResults *int
}

// ListMessageMoveTasksResult answers ListMessageMoveTasks.
type ListMessageMoveTasksResult struct {
	Results []MoveTask `query:"ListMessageMoveTasksResultEntry"`
}

// MoveTask is one of a queue's recent tasks.
type MoveTask struct {
	Task
	StartMessageMoveTask
	Progress
	Status                            string
	ApproximateNumberOfMessagesToMove uint64
	FailureReason                     string `json:",omitempty"`
	StartedTimestamp                  int64
}
