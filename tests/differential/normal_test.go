package differential

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

// madeUp matches the fields of which only the presence and the type can agree.
var madeUp = regexp.MustCompile(`(^|\.)(` + strings.Join([]string{
	`cluster\.(name|raft_group|leader)`,
	`replicas\.\d+\.(name|peer|active|current)`,
	`(mirror|sources\.\d+)\.active`,
	`alternates\.\d+\.(name|cluster)`, // in any order
	`pause_remaining`,
	`api\.(total|errors)`,
}, "|") + `)$`)

// fleeting matches the fields that come and go with the timing of a request.
var fleeting = regexp.MustCompile(`(^|\.)(cluster\.leader_since|replicas\.\d+\.(lag|pending)|api\.inflight)$`)

// encoded matches the fields that hold a stored message's bytes.
var encoded = regexp.MustCompile(`(?:^|\.)message\.(hdrs|data)$`)

var (
	timestamps = regexp.MustCompile(`\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?Z`)
	ackTimes   = regexp.MustCompile(`(\$JS\.ACK(?:\.[^. ]+){5})\.\d{19}\.`)
	inboxes    = regexp.MustCompile(`_INBOX(\.\w+)+`)
	origins    = regexp.MustCompile(`(Nats-Stream-Source: (?:[^ ]+ ){5})\w+`)
	controls   = regexp.MustCompile(`(\$JS\.FC\.[^.]+\.[^.]+)\.[\w.-]+`)
)

// normalText hides what is made up in a string. A time that is far from now was
// given by the scenario, and one that is not in UTC is a mistake: both stay.
func normalText(text string) string {
	text = timestamps.ReplaceAllStringFunc(text, func(stamp string) string {
		if at, err := time.Parse(time.RFC3339, stamp); err == nil && time.Since(at).Abs() < 48*time.Hour {
			return "<time>"
		}
		return stamp
	})
	text = ackTimes.ReplaceAllString(text, "$1.<time>.")
	text = origins.ReplaceAllString(text, "$1<id>")
	text = controls.ReplaceAllString(text, "$1.<id>")
	return inboxes.ReplaceAllString(text, "<inbox>")
}

// flatten returns the fields of a value's JSON.
func flatten(value any) fields {
	if flat, ok := value.(fields); ok {
		return flat
	}
	text, err := json.Marshal(value)
	if err != nil {
		panic(err) // a scenario recorded something that is not data
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	var tree any
	if err := decoder.Decode(&tree); err != nil {
		panic(err)
	}
	flat := fields{}
	flat.add("", tree)
	return flat
}

func (f fields) add(path string, value any) {
	below := func(key string) string { return strings.TrimPrefix(path+"."+key, ".") }
	switch v := value.(type) {
	case map[string]any:
		if len(v) == 0 {
			f[path] = "{}"
		} else if len(v) == 3 && v["err_code"] != nil {
			f.add(path, fmt.Sprintf("%v/%v %v", v["code"], v["err_code"], v["description"]))
			return
		}
		for key, member := range v {
			f.add(below(key), member)
		}
	case []any:
		if len(v) == 0 {
			f[path] = "[]"
		}
		for i, item := range v {
			f.add(below(strconv.Itoa(i)), item)
		}
	case string:
		f[path] = strconv.Quote(v)
	case nil:
		f[path] = "null"
	default:
		f[path] = fmt.Sprint(v)
	}
}

// text returns a field that is a string, or "".
func (f fields) text(path string) string {
	text, _ := strconv.Unquote(f[path])
	return text
}

// number returns a field that is a whole number, or 0.
func (f fields) number(path string) int {
	n, _ := strconv.Atoi(f[path])
	return n
}

// only returns the fields at and below some paths.
func (f fields) only(paths ...string) fields {
	kept := maps.Clone(f)
	maps.DeleteFunc(kept, func(path, _ string) bool {
		return !slices.ContainsFunc(paths, func(p string) bool { return strings.HasPrefix(path+".", p+".") })
	})
	return kept
}

// normal returns the fields as a record keeps them. hide is applied to every path and value.
func (f fields) normal(hide func(string) string) fields {
	result := fields{}
	for path, value := range f {
		switch {
		case fleeting.MatchString(path):
			continue
		case madeUp.MatchString(path):
			value = kindOf(value)
		case encoded.MatchString(path):
			value = decodeStored(path, f.text(path))
		}
		result[hide(path)] = normalText(hide(value))
	}
	return result
}

func kindOf(value string) string {
	switch value {
	case `""`, "null", "{}", "[]":
		return value
	case "true", "false":
		return "<boolean>"
	}
	if value[0] == '"' {
		return "<string>"
	}
	return "<number>"
}

// decodeStored sorts a header's lines, since clients write them in any order.
func decodeStored(path, text string) string {
	stored, err := base64.StdEncoding.DecodeString(text)
	if err != nil {
		return "not base64: " + text
	}
	lines := strings.Split(string(stored), "\r\n")
	if strings.HasSuffix(path, "hdrs") {
		slices.Sort(lines[1:max(1, len(lines)-2)])
	}
	return strconv.Quote(strings.Join(lines, "\r\n"))
}

func TestOnlyWhatIsMadeUpIsHidden(t *testing.T) {
	now := time.Now().UTC()
	local := now.In(time.FixedZone("", 3600)).Format(time.RFC3339)
	got := flatten(map[string]any{
		"ts": now, "first_ts": time.Time{}, "local": local, "name": "S", "big": uint64(1<<64 - 1), "streams": []int{},
		"reply":   fmt.Sprintf("$JS.ACK.S.c.1.2.3.%d.4", now.UnixNano()),
		"cluster": map[string]any{"leader": "n1", "name": ""},
		"error":   map[string]any{"code": 404, "err_code": 10059, "description": "stream not found"},
	}).normal(strings.Clone)
	want := fields{
		"ts": `"<time>"`, "first_ts": `"0001-01-01T00:00:00Z"`, "local": strconv.Quote(local), "name": `"S"`,
		"big": "18446744073709551615", "streams": "[]", "reply": `"$JS.ACK.S.c.1.2.3.<time>.4"`,
		"cluster.leader": "<string>", "cluster.name": `""`, "error": `"404/10059 stream not found"`,
	}
	if !maps.Equal(got, want) {
		t.Errorf("got %v\nwant %v", got, want)
	}
}
