package sqs

import "testing"

// https://github.com/localstack/localstack/issues/12278
func TestAnExpiredHandleDeletesOnlyOnAStandardQueue(t *testing.T) {
	t.Parallel()
	brief := attributes{"VisibilityTimeout": "1"}
	standard, ordered := dial(t, 0).create(brief), dial(t, 1).create(brief, fifo)
	standard.send("g", "m")
	ordered.send("g", "m")
	fromStandard, fromOrdered := standard.expect("m")[0], ordered.expect("m")[0]
	standard.holds(1, 0, 0)
	ordered.holds(1, 0, 0)

	refused(t, "on a FIFO queue", ordered.tryDelete(fromOrdered.ReceiptHandle), 400, invalidValue)
	ordered.expect("m")

	refused(t, "hiding beyond 12 hours from the receive", standard.tryHide(fromStandard.ReceiptHandle, 43200), 400, invalidValue)
	equal(t, "hiding on a standard queue", standard.tryHide(fromStandard.ReceiptHandle, 1), nil)
	standard.holds(1, 0, 0)
	standard.delete(fromStandard)
	standard.holds(0, 0, 0)
	equal(t, "deleting again", standard.tryDelete(fromStandard.ReceiptHandle), nil)
	refused(t, "hiding what is deleted", standard.tryHide(fromStandard.ReceiptHandle, 5), 400, invalidValue)
}

func TestAHandleWorksOnEveryNodeButOnlyAsItWasIssued(t *testing.T) {
	t.Parallel()
	q, other := dial(t, 0).create(), dial(t, 0).create()
	q.send("", "m")
	other.send("", "m")
	m := q.expect("m")[0]
	handle := *m.ReceiptHandle
	wrong := []string{"junk", handle[:len(handle)/2], handle + handle, *other.expect("m")[0].ReceiptHandle}
	for i := range len(handle) {
		changed := []byte(handle)
		if changed[i] = 'A'; handle[i] == 'A' {
			changed[i] = 'B'
		}
		wrong = append(wrong, string(changed))
	}
	for _, w := range wrong {
		refused(t, "deleting with "+w, q.tryDelete(&w), 404, badHandle)
		refused(t, "hiding with "+w, q.tryHide(&w, 0), 404, badHandle)
	}
	q.holds(0, 1, 0)
	q.via(dial(t, 1)).hide(300, m)
	q.via(dial(t, 2)).delete(m)
	q.holds(0, 0, 0)
}
