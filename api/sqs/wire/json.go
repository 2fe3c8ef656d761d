package wire

import (
	"bytes"
	"encoding/json"
	"errors"
	"net/http"
	"strings"
)

const (
	// targetHeader names the action in the JSON protocol.
	targetHeader = "X-Amz-Target"
	targetPrefix = "AmazonSQS."
)

// jsonProtocol is AWS's JSON 1.0.
type jsonProtocol struct{}

func (jsonProtocol) Parse(r *http.Request, body []byte) (string, func(any) error, error) {
	target := r.Header.Get(targetHeader)
	action, ok := strings.CutPrefix(target, targetPrefix)
	switch {
	case target == "":
		return "", nil, MissingAction.Errorf("The request must have the header %s.", targetHeader)
	case !ok:
		return "", nil, InvalidAction.Errorf("The target %.100q is not valid for this endpoint.", target)
	case hasTooManyValues(body):
		return "", nil, errTooManyParameters
	}
	return action, func(shape any) error { return decodeJSON(body, shape) }, nil
}

// hasTooManyValues finds a request such as [{},{},…], which decoding would swell fortyfold.
func hasTooManyValues(body []byte) bool {
	if bytes.Count(body, []byte{','}) < maxParameters {
		return false
	}
	commas, quoted := 0, false
	for i := 0; i < len(body); i++ {
		switch c := body[i]; {
		case c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case c == ',' && !quoted:
			commas++
		}
	}
	return commas >= maxParameters
}

func decodeJSON(body []byte, shape any) error {
	if len(body) == 0 {
		return nil
	}
	err := json.Unmarshal(body, shape)
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && mismatch.Field != "" {
		name := mismatch.Field[strings.LastIndexByte(mismatch.Field, '.')+1:]
		return InvalidParameterValue.Errorf("The parameter %.100s cannot be %.40s.", name, mismatch.Value)
	} else if ok {
		return MalformedInput.Errorf("The request must be a JSON object.")
	} else if err != nil {
		return MalformedInput.Errorf("The request is not valid JSON, or has binary that is not base64: %v.", err)
	}
	return nil
}

func (jsonProtocol) Result(header http.Header, _, _ string, result any) []byte {
	return encodeJSON(header, result)
}

func (jsonProtocol) Failure(header http.Header, _ string, failure *Error) []byte {
	// SDKs take the code that their users see from here.
	header.Set("X-Amzn-Query-Error", failure.Code+";"+failure.party())
	return encodeJSON(header, map[string]string{"__type": failure.Type, "message": failure.Message})
}

func encodeJSON(header http.Header, value any) []byte {
	header.Set("Content-Type", "application/x-amz-json-1.0")
	var body bytes.Buffer
	encoder := json.NewEncoder(&body)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // every shape can be encoded
	return bytes.TrimSuffix(body.Bytes(), []byte{'\n'})
}
